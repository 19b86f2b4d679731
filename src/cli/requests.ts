import type { AnswerResult } from "../inbox/types.ts";
import type { Answer, InboxRequest } from "../mailbox/request-schema.ts";
import { messageOf } from "../util/errors.ts";
import { clip, visibleLine } from "../util/text.ts";
import { fateOf, formatDuration } from "../views/format.ts";
import { readChoice } from "../views/reply.ts";
import type { CommonFlags } from "./flags.ts";
import { candidates, findAgent, findRow, handleOf } from "./ids.ts";
import { hint, note, printJson, printRaw, printTable, printText, usage, word } from "./print.ts";
import { inWorkspace, userName, type Workspace } from "./workspace.ts";

interface AnswerFlags extends CommonFlags {
  readonly message?: string;
}

const ageOf = (at: number): string => formatDuration(Date.now() - at);

/** The whole request as plain lines, with its questions and their options. */
export async function describeRequest(request: InboxRequest): Promise<string[]> {
  const { renderRequest } = await import("../ui/terminal/request.ts");
  const questions = (request.questions ?? []).flatMap(({ id, text, options = [], multi, initial }) => [
    `${id}: ${text}${multi ? " (several, with commas)" : ""}${initial ? ` [${initial}]` : ""}`,
    ...options.map(
      ({ label, description }, i) => `  ${i + 1} ${label}${description ? `: ${description}` : ""}`,
    ),
  ]);
  const modes =
    request.kind === "plan" && request.options.length > 0 ? [`modes: ${request.options.join(", ")}`] : [];
  return [
    ...renderRequest(request, { width: process.stdout.columns || 120 }),
    ...[...questions, ...modes].map(visibleLine),
  ];
}

function hintFor(request: InboxRequest | undefined): void {
  if (request?.status !== "pending") hint("sealbox ls");
  else
    hint(
      `sealbox inbox ${request.id} to read it, then sealbox ${request.questions ? `answer ${request.id} ANSWER` : `allow ${request.id}`} or sealbox deny ${request.id}`,
    );
}

function listRequests(requests: readonly InboxRequest[]): void {
  const what = ({ title, tool = title, preview }: InboxRequest): string =>
    `${visibleLine(clip(tool, 80))}${preview && preview !== title ? `  ${preview}` : ""}`;
  printTable(
    ["REQUEST", "AGE", "KIND", "STATUS", "AGENT", "WHAT"],
    requests.map((request) => [
      request.id,
      ageOf(request.created_at),
      request.kind,
      request.status,
      handleOf({ session: request.session, agent: request.agent_id }),
      what(request),
    ]),
  );
}

async function requestOf(workspace: Workspace, given: string): Promise<InboxRequest> {
  return (await workspace.host.inbox.get((await findRow(workspace, "request", given)).key)) as InboxRequest;
}

export function inbox(given: string | undefined, flags: CommonFlags): Promise<number> {
  return inWorkspace(flags, async (workspace) => {
    const { client } = workspace;
    if (given === undefined) {
      const pending = await client.inbox.list({ status: "pending" });
      if (flags.json) printJson(pending);
      else if (pending.length === 0) note("No request is pending.");
      else listRequests(pending);
      hintFor(pending[0]);
    } else if (
      (await candidates(workspace, "agent", given)).length === 0 &&
      (await candidates(workspace, "request", given)).length > 0
    ) {
      const request = await requestOf(workspace, given);
      if (flags.json) printJson(request);
      else printRaw([...(await describeRequest(request)), visibleLine(fateOf(request))]);
      hintFor(request);
    } else {
      const { session, agent } = await findAgent(workspace, given);
      const [requests, mail] = await Promise.all([
        client.inbox.list({ session, under: agent }),
        client.session(session).mail(agent),
      ]);
      if (flags.json) printJson({ requests, mail });
      else if (requests.length + mail.length === 0) note(`${agent} has no requests and no mail.`);
      else {
        listRequests(requests);
        printTable(
          ["MESSAGE", "AGE", "STATE", "FROM", "TEXT", "REPLY"],
          mail.map(({ id, at, state, from, text, reply = "" }) => [
            id,
            ageOf(at),
            state,
            from,
            clip(text, 60),
            clip(reply, 60),
          ]),
        );
      }
      hintFor(requests.find(({ status }) => status === "pending"));
    }
    return 0;
  });
}

function settle(
  given: string,
  flags: CommonFlags,
  answerTo: (request: InboxRequest) => Answer,
): Promise<number> {
  return inWorkspace(flags, async (workspace) => {
    const request = await requestOf(workspace, given);
    const result: AnswerResult = await workspace.client.inbox.answer(request.id, answerTo(request), {
      by: userName(),
    });
    if (flags.json) printJson(result);
    else if (result.ok) printText(`${request.id} ${fateOf(result.request)}`);
    if (!result.ok) note(`sealbox: ${result.message}`);
    const asker = handleOf({ session: request.session, agent: request.ancestors[0] ?? request.agent_id });
    hint(
      result.ok && request.agent_id !== "root"
        ? `sealbox wait ${word(asker)}`
        : `sealbox inbox${result.ok ? "" : ` ${request.id}`}`,
    );
    return result.ok ? 0 : result.reason === "invalid" ? 2 : 1;
  });
}

function parseInput(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch (error) {
    return usage(`--input is not JSON: ${messageOf(error)}. Give the whole input, as in '{"command":"ls"}'.`);
  }
}

export function allow(
  given: string,
  flags: AnswerFlags & { readonly always?: boolean; readonly rule?: string; readonly input?: string },
): Promise<number> {
  const { always, rule, input, message } = flags;
  const updatedInput = input === undefined ? undefined : parseInput(input);
  return settle(given, flags, () => ({
    behavior: "allow",
    remember: always ? "always" : undefined,
    rule,
    updatedInput,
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

export function rules(
  action: string | undefined,
  given: string | undefined,
  flags: CommonFlags,
): Promise<number> {
  return inWorkspace(flags, async (workspace) => {
    const { rules: saved } = workspace.client.inbox;
    if (action === undefined || (action === "list" && given === undefined)) {
      const all = await saved.list();
      if (flags.json) printJson(all);
      else if (all.length === 0) note("No rule is remembered.");
      else
        printTable(
          ["RULE", "HOLDS", "TOOL", "FOLDER", "ALLOWS"],
          all.map(({ id, remember, session, tool, cwd, rule, literal }) => [
            id,
            remember === "always" ? remember : session,
            tool,
            cwd,
            visibleLine(clip(rule ?? literal ?? "", 200)),
          ]),
        );
      hint(all[0] ? `sealbox rules revoke ${all[0].id}` : "sealbox allow REQUEST --always");
      return 0;
    }
    if (action !== "revoke" || given === undefined)
      usage('Write "sealbox rules" to list them, or "sealbox rules revoke RULE".');
    const { key } = await findRow(workspace, "rule", given);
    const revoked = await saved.revoke(key);
    if (flags.json) printJson({ rule_id: key, revoked });
    else printText(`${key} revoked`);
    hint("sealbox rules");
    return 0;
  });
}
