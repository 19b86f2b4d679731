// Prints each part's share of detected mutants from Stryker's report, and fails if a part that is held falls under 95%.
import { readFileSync } from "node:fs";
import picomatch from "picomatch";

const THRESHOLD = 95;
/** A file belongs to the first part that it matches. */
const PARTS = [
  { name: "mailbox", files: "mailbox/*", held: true },
  {
    name: "steps and retries",
    files: "runtime/**/{steps,retries,retry-body,attempts,limit,limiter,fan-out}.ts",
    held: true,
  },
  { name: "budgets", files: "runtime/{budgets/*,kernel/parts/*-account.ts}", held: true },
  { name: "journal", files: "runtime/journal/*", held: true },
  { name: "mail", files: "runtime/**/{mail,mail-queue}.ts", held: true },
  { name: "worker", files: "runtime/host/{worker/*,next-due.ts}", held: true },
  { name: "the rest of runtime", files: "runtime/**" },
  { name: "views", files: "views/**" },
  { name: "inbox", files: "inbox/**" },
  { name: "policy", files: "policy/**" },
];

const report = JSON.parse(readFileSync(process.argv[2] ?? "reports/mutation/mutation.json", "utf8"));
const partOf = (file) => PARTS.find(({ files }) => picomatch(`src/${files}`)(file));

for (const part of PARTS) {
  const mutants = Object.entries(report.files).flatMap(([file, each]) =>
    partOf(file) === part ? each.mutants : [],
  );
  const detected = mutants.filter(({ status }) => status === "Killed" || status === "Timeout").length;
  const score = (100 * detected) / mutants.length;
  // A part with no mutants fails too, so that moving its files does not end the check.
  const fails = part.held && !(score >= THRESHOLD);
  if (fails) process.exitCode = 1;
  const figure = mutants.length > 0 ? `${score.toFixed(1)}% of ${mutants.length}` : "no mutants";
  console.log(
    `${part.name}: ${figure}${fails ? `, but it needs ${THRESHOLD}%. See reports/mutation/mutation.html.` : ""}`,
  );
}
