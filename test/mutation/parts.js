// The parts that get a mutation score: their source files, and the tests below test/ that their mutants meet.
import { readFileSync } from "node:fs";
import picomatch from "picomatch";

const [inbox, decision, journal] = JSON.parse(readFileSync(new URL("stryker.json", import.meta.url))).mutate;
const CORE = /^(mailbox|views|inbox|runtime|record|store|client)\/(?!odd-values)/;

/**
 * A file belongs to the first part that it matches. One that is `held` needs 95% whenever it is measured.
 * The first three are measured by default, and the others with `--mutate`.
 */
export const PARTS = [
  {
    name: "inbox",
    files: inbox,
    tests: /^(inbox\/|store\/secrets|schedules\/schedules|runtime\/(budgets\/(budgets|edges)|host\/answers))/,
    held: true,
  },
  {
    name: "the policy's decision",
    files: decision,
    tests: /^(policy\/(?!denies-hold)|inbox\/(approvals|remembering|terms))/,
    held: true,
  },
  {
    name: "journal",
    files: journal,
    tests:
      /^(runtime\/(journal|verbs\/(events|nested|retries|step|tools)|host\/(divergence|replay|restarts|strands|suspend))|store\/formats|testing\/replay-test|mutation\/)/,
    held: true,
  },
  { name: "mailbox", files: "src/mailbox/*", tests: CORE, held: true },
  {
    name: "steps",
    files: "src/runtime/**/{steps,retry-body,attempts,limiter,fan-out}.ts",
    tests: CORE,
    held: true,
  },
  { name: "budgets", files: "src/runtime/{budgets/*,kernel/parts/*-account.ts}", tests: CORE, held: true },
  { name: "mail", files: "src/runtime/**/{mail,mail-queue}.ts", tests: CORE, held: true },
  { name: "worker", files: "src/runtime/host/{worker/*,next-due.ts}", tests: CORE, held: true },
  { name: "the rest of policy", files: "src/policy/**", tests: /^policy\// },
  { name: "the rest", files: "src/**", tests: CORE },
].map((part, at) => ({ ...part, matches: picomatch(part.files), byDefault: at < 3 }));

export const partOf = (file) => PARTS.find(({ matches }) => matches(file));
