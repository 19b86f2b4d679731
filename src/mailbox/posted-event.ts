import { SealboxError } from "../util/errors.ts";
import { copyJson, type JsonLimits } from "../util/json.ts";

/** Data that was posted to a session, and is kept until one agent takes it with `ctx.waitFor`. */
export interface PostedEvent {
  readonly id: string;
  readonly topic: string;
  readonly data?: unknown;
  readonly key?: string;
  /** The people who had it posted. */
  readonly by?: readonly string[];
  readonly at: number;
  /** `set_aside`: it failed the schema of a wait, and no agent will get it. */
  readonly state: "kept" | "taken" | "set_aside";
  /** Why it was set aside. */
  readonly why?: string;
}

export interface PostOptions {
  /**
   * Such as a webhook's delivery id, of up to 256 characters. A repeat with the same topic and key changes nothing, and
   * gives the same id.
   */
  readonly key?: string | undefined;
  /**
   * The person who posts it. They cannot approve a call of the agent that takes it, if `policy.approvals` matches that
   * call.
   */
  readonly by?: string | undefined;
}

export interface UntakenQuery {
  /** The most events to give. Default 100. */
  readonly limit?: number | undefined;
  /** The id of the last event of the page before. */
  readonly after?: string | undefined;
}

/** A copy of an event's data, which has the size limit of a mail. Throws `invalid` or `too_large`. */
export function eventData(data: unknown, mailBytes: number, nesting: JsonLimits["nesting"]): unknown {
  try {
    return data === undefined ? data : copyJson(data, "The event's data", { valueBytes: mailBytes, nesting });
  } catch (error) {
    if (!(error instanceof SealboxError && error.code === "too_large")) throw error;
    throw new SealboxError(
      "too_large",
      `The event's data is over ${mailBytes} bytes or ${nesting} levels. Post a reference to it, or raise limits.mailBytes.`,
    );
  }
}
