import { type ErrorInfo, errorChainSchema } from "../mailbox/record-schema.ts";
import { handled, messageOf, type Report, SealboxError } from "../util/errors.ts";
import { validate } from "../util/validate.ts";
import { errorChain } from "./error-chain.ts";
import { plainCopy } from "./plain-copy.ts";

/** What `redact` is told of the value that it is given. */
export interface RecordSource {
  readonly agent_id: string;
  /** A `prompt` is one message of a prompt. An `error` is a list: what was thrown, and then its causes. */
  readonly type: "input" | "value" | "prompt" | "reply" | "tool_input" | "tool_result" | "step" | "error";
  /** The name of the tool, step or model. */
  readonly name?: string | undefined;
}

export interface RecordOptions {
  /**
   * Gets a JSON copy of each entry, before anything but the message of an error is masked or cut, and returns what to record.
   * If it returns `undefined` or throws, nothing of the entry is recorded. It may not be async.
   */
  readonly redact?: ((value: unknown, source: RecordSource) => unknown) | undefined;
}

const MAX_ENTRY_LENGTH = 256 * 1024;
const MAX_EXCERPT_LENGTH = 4096;
/** Only there to end the copy of a value that is endless, or nearly so. */
const MAX_UNREDACTED_LENGTH = 64 * 1024 * 1024;

/** Decides what of a value is recorded. It calls the host's redactor, so it is not for use in the middle of a change. */
export class Recorder {
  readonly #redact: RecordOptions["redact"];
  readonly #report: Report;

  constructor({ redact }: RecordOptions, report: Report) {
    this.#redact = redact;
    this.#report = report;
  }

  /** The JSON to record for `value`: redacted, masked and cut to size. `undefined` if there is nothing to record. */
  entry(value: unknown, source: RecordSource): unknown {
    const redact = this.#redact;
    if (!redact || value === undefined) return plainCopy(value, MAX_ENTRY_LENGTH, true);
    try {
      const redacted = redact(plainCopy(value, MAX_UNREDACTED_LENGTH, false), source);
      if (!(redacted instanceof Promise)) return plainCopy(redacted, MAX_ENTRY_LENGTH, true);
      handled(redacted);
      throw new Error("it returned a promise, and may not be async");
    } catch (error) {
      return this.#leaveOut(source, error);
    }
  }

  /** The masked start of `value`, for use in the middle of a change too. With a redactor, which cannot be asked there, nothing. */
  excerpt(value: unknown): unknown {
    return this.#redact ? undefined : plainCopy(value, MAX_EXCERPT_LENGTH, true);
  }

  error(thrown: unknown, about: Omit<RecordSource, "type">): readonly ErrorInfo[] | undefined {
    const source = { ...about, type: "error" } as const;
    const chain = this.entry(errorChain(thrown), source);
    if (chain === undefined) return undefined;
    try {
      return validate(errorChainSchema, chain, "list of errors");
    } catch (error) {
      return this.#leaveOut(source, error);
    }
  }

  #leaveOut({ agent_id, type }: RecordSource, cause: unknown): undefined {
    this.#report(
      new SealboxError(
        "invalid",
        `An entry of type "${type}" of agent "${agent_id}" was not recorded, because redact failed: ${messageOf(cause)}`,
        { cause },
      ),
    );
    return undefined;
  }
}
