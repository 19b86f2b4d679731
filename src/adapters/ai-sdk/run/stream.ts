import { AsyncLocalStorage } from "node:async_hooks";
import type { StreamPart } from "./types.ts";

/** A part of a stream as it is kept. A run of deltas is one part, with the length of each. */
export type KeptPart = StreamPart & { lengths?: number[] };

/** Joins runs of deltas, so that a kept stream is about as large as its text. */
export function appendPart(parts: KeptPart[], part: StreamPart): void {
  const last = parts.at(-1);
  if ("delta" in part && last?.type === part.type && last.id === part.id && !part.providerMetadata) {
    last.lengths ??= [last.delta.length];
    last.lengths.push(part.delta.length);
    last.delta += part.delta;
  } else if (part.type !== "raw") parts.push({ ...part });
}

/** The types of parts, and the kinds of custom ones, that hold nothing of the reply. */
const NO_OUTPUT = ["stream-start", "response-metadata", "ping", "error", "anthropic.message_start"];

/** Whether the model has said anything, after which a second try would say it twice. */
export function hasOutput(parts: readonly KeptPart[]): boolean {
  return parts.some((part) => !NO_OUTPUT.includes("kind" in part ? String(part.kind) : part.type));
}

/** The parts as they first came, so that code which acts on each does the same in a replay. */
export function splitPart({ lengths, ...part }: KeptPart): StreamPart[] {
  if (!lengths || !("delta" in part)) return [part];
  let end = 0;
  return lengths.map((length, index) => {
    end += length;
    const delta = part.delta.slice(end - length, end);
    return index === 0 ? { ...part, delta } : ({ type: part.type, id: part.id, delta } as StreamPart);
  });
}

/**
 * The stream that the SDK reads while a model call is under way. Tool calls, errors and the finish are held back
 * until the reply is recorded, since the SDK acts on those.
 */
export class Relay {
  readonly stream: ReadableStream<StreamPart>;
  readonly #cancelled = new AbortController();
  readonly #held: StreamPart[] = [];
  /** A stream runs its reader in the async context of its writer, where the reader's calls would be the operation's. */
  readonly #outside = AsyncLocalStorage.snapshot();
  #controller!: ReadableStreamDefaultController<StreamPart>;

  constructor() {
    this.stream = new ReadableStream({
      start: (controller) => {
        this.#controller = controller;
      },
      cancel: (reason) => this.#cancelled.abort(reason),
    });
  }

  /** Aborted when the reader wants no more. */
  get signal(): AbortSignal {
    return this.#cancelled.signal;
  }

  push(part: StreamPart): void {
    const acts =
      part.type === "finish" ||
      part.type === "error" ||
      (part.type === "tool-call" && !part.providerExecuted);
    if (acts || (this.#held.length > 0 && !part.type.startsWith("tool-input-"))) this.#held.push(part);
    else this.#send(part);
  }

  close(): void {
    for (const part of this.#held) this.#send(part);
    if (!this.signal.aborted) this.#controller.close();
  }

  /** A stream that fails drops what its reader has not read yet, so the reader first gets its turn. */
  fail(error: unknown): void {
    setImmediate(() => this.#controller.error(error));
  }

  #send(part: StreamPart): void {
    if (!this.signal.aborted) this.#outside(() => this.#controller.enqueue(part));
  }
}
