import type { Session } from "../kernel/session.ts";
import type { Call } from "./call.ts";
import type { Operation } from "./entry.ts";
import type { Frame } from "./frame.ts";

/** How the replay checks of `sealbox/testing` watch the journals of a session, and hold its calls back. */
export interface Observer {
  /** No call ever starts, so a body spends nothing and need not wait for a budget. */
  readonly onlyReplays?: boolean;
  /** Stands in for running a body, or the function of a step or a tool. */
  run(frame: Frame, code: () => unknown): unknown;
  /** The frame has made a call, recorded or new. */
  called?(call: Call, op: Operation): void;
  /** What a call that has no result awaits before it starts. */
  admit(call: Call, op: Operation): Promise<void> | undefined;
  /** Stands in for `onDiverge`. The new call never starts. */
  diverged(recorded: Call, op: Operation): void;
  /** The frame has made a report that is no repeat. */
  reported?(frame: Frame, content: readonly unknown[]): void;
  /** The frame is about to do something that a replay cannot bring back. Throw to keep it from that. */
  holding?(frame: Frame): void;
}

export const observers = new WeakMap<Session, Observer>();
