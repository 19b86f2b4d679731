import type { ErrorCode } from "../util/errors.ts";
import type { OneOf, Row, SessionRef, Store } from "./store.ts";

/** The kinds of row, each with what its key is. Their names and shapes are part of the stored format. */
export type RowKind =
  | "agent" // the agent's id; the host's row holds the session's settings
  | "outcome" // the agent's id
  | "result" // a hash of an agent and a result of its calls that is too large for their rows
  | "value" // the agent's id; what its outcome cannot say as JSON: the exact value, or what it threw
  | "input" // the agent's id
  | "checkpoint" // the agent's id
  | "call" // a hash of the agent and a call, step, child or question of its body; `seq` is when it was written, or first written since the last checkpoint
  | "request"
  | "secret" // a request's id; the real values of what the log and the request's row have masked
  | "mail"
  | "event" // the id of an event that was posted; listed by `seq` alone
  | "rule"
  | "command"
  | "chat" // scope-wide: the chat gateway's bindings, prompts and cursors
  | "snapshot" // ""
  | "note"; // a name; facts that the CLI and other clients keep about a session

/** The session of rows that belong to the whole scope. */
export const WHOLE_SCOPE = "";

/** A scope-wide note that changes whenever a scope-wide rule does, so that owners need not read them all. */
export const RULES_VERSION = "rules";

/** The note of a session that a schedule started, with that schedule's `name` and `id`. */
export const SCHEDULE_NOTE = "schedule";

export function changesRules({ session, kind, key }: Row): boolean {
  return session === WHOLE_SCOPE && kind === "note" && key === RULES_VERSION;
}

/** The data of a command's row once it is `done`. */
export interface CommandResult {
  readonly value?: unknown;
  readonly error?: { readonly code: ErrorCode; readonly message: string };
}

export function row(session: string, kind: RowKind, key: string, fields: Partial<Row>): Row {
  const { state = "", agent = "", at = 0, seq = 0, data } = fields;
  return { session: fields.session ?? session, kind, key, state, agent, at, seq, data };
}

export async function readRow<T>(
  store: Pick<Store, "find">,
  { scope, session }: SessionRef,
  kind: RowKind,
  key: string,
): Promise<T | undefined> {
  const [found] = await store.find(scope, { session, kind, key });
  return found?.data as T | undefined;
}

export const listOf = (wanted: OneOf): readonly string[] => (typeof wanted === "string" ? [wanted] : wanted);

/** Whether a field of a row is as a query wants it. */
export const isOneOf = (wanted: OneOf | undefined, value: string): boolean =>
  wanted === undefined || (typeof wanted === "string" ? wanted === value : wanted.includes(value));
