export type Fields = Record<string, unknown>;

/**
 * What a program's hook event means. `tool` comes before each call, and `permission` when the program is
 * about to show its own prompt for one.
 */
export type EventKind =
  | "start"
  | "prompt"
  | "tool"
  | "permission"
  | "tool_done"
  | "tool_failed"
  | "subagent_start"
  | "subagent_stop"
  | "stop"
  | "stop_failed"
  | "interrupt"
  | "end";

/** What a hook answers, whichever the program. */
export type HookOutcome =
  /** The program goes on as it would without the hook. `note` is for the model, after a call. */
  | { readonly decision: "none"; readonly note?: string | undefined }
  | { readonly decision: "allow"; readonly updatedInput?: Fields; readonly updatedPermissions?: unknown }
  /** With `stop`, the turn is to end as well. */
  | { readonly decision: "deny"; readonly why: string; readonly stop?: boolean }
  /** A rule wants the program to prompt for this call. */
  | { readonly decision: "ask"; readonly why: string }
  /** Nobody answered, or sealbox failed. A call goes to the program's own prompt if it can, and is denied if not. */
  | { readonly decision: "undecided"; readonly why: string };

export interface Program {
  readonly title: string;
  /** What the user has to do with the printed settings. */
  readonly setup: string;
  /** What it does without telling a hook, so that no rule applies. */
  readonly unhooked: readonly string[];
  /** The events that it is asked to send. */
  readonly events: Readonly<Record<string, EventKind>>;
  /** How long a request waits by default: less than the time that the program gives a hook by default. */
  readonly defaultWaitMs: number;
  /** What an event's settings need beside `command`. A hook that decides a call may take `timeoutMs`, and must not fail open. */
  settings(kind: EventKind, timeoutMs: number): Fields;
  /** The JSON that says `outcome` in answer to the event `name`. `undefined` if silence says it. */
  reply(name: string, kind: EventKind, outcome: HookOutcome): Fields | undefined;
}

/** Whether the answer to an event decides a call. */
export const isGate = (kind: EventKind): boolean => kind === "tool" || kind === "permission";

/** The reply, alike in all three programs, that tells the model of a note, or the user of a failure or a refused prompt. */
export function remark(hookEventName: string, outcome: HookOutcome): Fields | undefined {
  if (outcome.decision === "deny") return { decision: "block", reason: outcome.why };
  if (outcome.decision === "undecided") return { systemMessage: outcome.why };
  if (outcome.decision !== "none" || !outcome.note) return undefined;
  return { hookSpecificOutput: { hookEventName, additionalContext: outcome.note } };
}
