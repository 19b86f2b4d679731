import type { AnswerResult } from "../../inbox/types.ts";
import type { Answer, InboxRequest } from "../../mailbox/request-schema.ts";
import { messageOf } from "../../util/errors.ts";
import { parseTypedJson } from "../../util/typed-json.ts";
import { userName } from "../../util/user-name.ts";
import { fateOf } from "../../views/format.ts";
import { formatExecution, grantsOf } from "../../views/grants.ts";
import { readChoice } from "../../views/reply.ts";
import { asEdited } from "../../views/terms.ts";
import { describeTerms } from "../../views/terms-text.ts";
import { type AttachFlags, readAttachments, storeAttachments } from "../input/attach-flag.ts";
import type { CommonFlags } from "../input/flags.ts";
import { hint, note, printJson, printText, shellQuote, usage } from "../output/print.ts";
import { handleOf } from "../workspace/ids.ts";
import { inWorkspace, type Workspace } from "../workspace/workspace.ts";
import { requestOf } from "./inbox.ts";

interface AnswerFlags extends CommonFlags, AttachFlags {
  readonly message?: string;
}

/** The answer with the files of `--attach`, which are not stored for an answer that is late or does not fit. */
async function withFiles(
  { client }: Workspace,
  request: InboxRequest,
  given: Answer,
  flags: AttachFlags,
): Promise<Answer> {
  const uploads = await readAttachments(flags);
  if (uploads.length === 0 || request.status !== "pending") return given;
  const { readAnswer } = await import("../../inbox/answers.ts");
  readAnswer(asEdited(request), given, { valueBytes: Infinity, nesting: 1000 });
  return { ...given, attachments: await storeAttachments(client.session(request.session), uploads) };
}

function settle(
  given: string,
  flags: AnswerFlags,
  answerTo: (request: InboxRequest) => Answer,
): Promise<number> {
  return inWorkspace(flags, async (workspace) => {
    const request = await requestOf(workspace, given);
    const whole = await withFiles(workspace, request, answerTo(request), flags);
    const result: AnswerResult = await workspace.client.inbox.answer(request.id, whole, {
      by: userName(flags),
    });
    if (flags.json) printJson(result);
    else if (result.ok) {
      const blocked = result.request.execution?.status === "not_run" ? formatExecution(result.request) : "";
      const lines = [
        `${request.id} ${fateOf(result.request)}`,
        ...describeTerms(result.request, Date.now()),
        ...grantsOf(result.request),
        blocked,
      ];
      printText(lines.filter(Boolean).join("\n  "));
    }
    if (!result.ok) note(`sealbox: ${result.message}`);
    const asker = handleOf({ session: request.session, agent: request.ancestors[0] ?? request.agent_id });
    hint(
      result.ok && result.request.status !== "pending" && request.agent_id !== "root"
        ? `sealbox wait ${shellQuote(asker)}`
        : `sealbox inbox${result.ok ? "" : ` ${request.id}`}`,
    );
    return result.ok ? 0 : result.reason === "invalid" ? 2 : 1;
  });
}

function parseInput(json: string): unknown {
  try {
    return parseTypedJson(json);
  } catch (error) {
    if (error instanceof RangeError) usage(`--input: ${error.message}`);
    return usage(`--input is not JSON: ${messageOf(error)}. Give the whole input, as in '{"command":"ls"}'.`);
  }
}

export function allow(
  given: string,
  flags: AnswerFlags & {
    readonly always?: boolean;
    readonly schedule?: boolean;
    readonly rule?: string;
    readonly input?: string;
    readonly revision?: number;
  },
): Promise<number> {
  const { always, schedule, rule, input, message, revision } = flags;
  const updatedInput = input === undefined ? undefined : parseInput(input);
  return settle(given, flags, () => ({
    behavior: "allow",
    remember: always ? "always" : schedule ? "schedule" : undefined,
    rule,
    updatedInput,
    revision,
    message,
  }));
}

export function deny(given: string, flags: AnswerFlags & { readonly cancel?: boolean }): Promise<number> {
  return settle(given, flags, () => ({
    behavior: "deny",
    message: flags.message,
    cancel_agent: flags.cancel,
  }));
}

export function answer(given: string, typed: string[], flags: AnswerFlags): Promise<number> {
  return settle(given, flags, ({ id, kind, questions }) => {
    const { message } = flags;
    if (kind === "plan") return { behavior: "allow", mode: typed.join(" "), message };
    if (!questions) usage(`${id} is not a question. Use sealbox allow or sealbox deny.`);
    const entries = typed.map((text, i) => {
      const byId = questions.find((question) => text.startsWith(`${question.id}=`));
      const question =
        byId ??
        questions[i] ??
        usage(`${id} has only ${questions.length} to answer. Put an answer with spaces in quotes.`);
      return [question.id, readChoice(question, byId ? text.slice(byId.id.length + 1) : text)] as const;
    });
    if (new Set(entries.map(([key]) => key)).size < entries.length)
      usage("One question is answered twice. Give several options as one argument, with commas.");
    return { behavior: "allow", answers: Object.fromEntries(entries), message };
  });
}
