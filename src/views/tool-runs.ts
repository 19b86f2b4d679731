import type { Envelope, Message, MessageOf } from "../mailbox/schema.ts";

/** What a person is told of a call that was cut off. */
export const CUT_OFF = "The agent stopped before the call ended, so it may have run.";

/** Whether the message cuts off its agent's running calls: the agent ends, or starts again, as after a restart. */
export function cutsOffCalls(
  message: Message,
): message is MessageOf<"started" | "completed" | "failed" | "cancelled"> {
  const { kind } = message;
  return kind === "started" || kind === "completed" || kind === "failed" || kind === "cancelled";
}

/** A tool call that has started and not completed. */
export interface ToolRun<Shown> {
  readonly callId: string | undefined;
  /** What the view has made of the call. */
  readonly shown: Shown;
  cutOffAt?: number;
}

/** Joins the start of each of one agent's tool calls to its end, for every view that shows calls. */
export class ToolRuns<Shown> {
  readonly #byStep = new Map<number, ToolRun<Shown>>();

  /** Those that were cut off are among them. */
  get open(): ToolRun<Shown>[] {
    return [...this.#byStep.values()];
  }

  start({ step, call_id }: MessageOf<"tool_call_started">, shown: Shown): void {
    this.#byStep.set(step, { callId: call_id, shown });
  }

  /** Also gives a call that was taken to be cut off: one can outlive its agent's `ctx.interrupt`, and then this end counts. */
  complete({ step }: MessageOf<"tool_call_completed">): Shown | undefined {
    const run = this.#byStep.get(step);
    this.#byStep.delete(step);
    return run?.shown;
  }

  /** Gives the calls that this envelope of the agent cuts off, each once. */
  cutOffBy({ message, at }: Pick<Envelope, "message" | "at">): Shown[] {
    if (!cutsOffCalls(message)) return [];
    const running = this.open.filter(({ cutOffAt }) => cutOffAt === undefined);
    for (const run of running) run.cutOffAt = at;
    return running.map(({ shown }) => shown);
  }
}
