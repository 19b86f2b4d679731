import { createParser, type EventSourceMessage } from "eventsource-parser";
import type { Envelope } from "../mailbox/schema.ts";
import { reading } from "../util/arguments.ts";
import { type Clock, sleep, systemClock } from "../util/clock.ts";
import { type ErrorCode, hasCode, messageOf, SealboxError } from "../util/errors.ts";
import { isRecord } from "../util/json.ts";
import { stringifyWithin } from "../util/json-text.ts";
import { BODY_BYTES, bodyTooLarge } from "../util/limits.ts";
import { onAbort } from "../util/wait.ts";
import { takeStreamSlot } from "./stream-slot.ts";
import type { EventsOptions } from "./types.ts";

export interface HttpClientOptions {
  /** Sent as a bearer token. By default, the `token` in the query of `url`. */
  readonly token?: string | undefined;
  /** For other ways to sign in, or to call an app without a socket. By default the global `fetch`. */
  readonly fetch?: ((url: string, init: RequestInit) => Response | Promise<Response>) | undefined;
  /** Times reconnections. By default the system's. */
  readonly clock?: Clock | undefined;
}

export interface RequestOptions {
  readonly query?: Readonly<Record<string, string | number | undefined>>;
  readonly body?: unknown;
  /** What an error calls the part of the body that the caller wrote. */
  readonly what?: string | undefined;
  readonly signal?: AbortSignal | undefined;
}

const RETRY_MS = 1000;
/** How often a browser tab without a stream of its own asks for new envelopes. */
const POLL_MS = 500;
/** A stream that is silent for this long has missed a heartbeat of the server, and is dropped and reconnected. */
const SILENCE_MS = 18_000;

function throwIfFailure(body: unknown): void {
  if (isRecord(body) && isRecord(body.error))
    throw new SealboxError(body.error.code as ErrorCode, String(body.error.message));
}

export class HttpTransport {
  readonly #base: string;
  readonly #options: HttpClientOptions;

  constructor(url: string | URL, options: HttpClientOptions) {
    if (!URL.canParse(url))
      throw new SealboxError(
        "invalid",
        'httpClient takes the server\'s whole address, such as "http://127.0.0.1:4400".',
      );
    const { origin, pathname, searchParams } = new URL(url);
    this.#base = `${origin}${pathname.replace(/\/$/, "")}/api`;
    this.#options = { ...options, token: options.token ?? searchParams.get("token") ?? undefined };
  }

  async call<T>(method: string, path: readonly string[], call: RequestOptions = {}): Promise<T> {
    const body = call.body === undefined ? undefined : await this.#encode(call);
    return this.#orUnreachable(call.signal, async () =>
      this.#read<T>(
        await this.#fetch(path, call, { method, body }, body ? { "content-type": "application/json" } : {}),
      ),
    );
  }

  upload<T>(path: readonly string[], query: RequestOptions["query"], bytes: Uint8Array): Promise<T> {
    const init = { method: "POST", body: bytes as Uint8Array<ArrayBuffer> };
    return this.#orUnreachable(undefined, async () =>
      this.#read<T>(await this.#fetch(path, { query }, init, { "content-type": "application/octet-stream" })),
    );
  }

  download(path: readonly string[], query: RequestOptions["query"]): Promise<Uint8Array> {
    return this.#orUnreachable(undefined, async () => {
      const response = await this.#fetch(path, { query }, {}, {});
      if (!response.ok) await this.#read(response);
      return new Uint8Array(await response.arrayBuffer());
    });
  }

  /** Once it has been connected, it reconnects by itself and continues after the last envelope of the same log. */
  async *events(
    path: readonly string[],
    { after = 0, logId, signal, onConnection }: EventsOptions,
  ): AsyncGenerator<Envelope> {
    const clock = this.#options.clock ?? systemClock;
    let live: boolean | undefined;
    let log_id = logId;
    let paused = false;
    for (let seq = after; !signal?.aborted; await sleep(clock, paused ? POLL_MS : RETRY_MS, signal)) {
      paused = false;
      const connection = new AbortController();
      const drop = (): void => connection.abort();
      const unlisten = onAbort(signal, drop);
      const dropIfSilent = <T>(step: () => Promise<T>): Promise<T> =>
        this.#orUnreachable(undefined, step).finally(clock.setTimer(SILENCE_MS, drop));
      try {
        const follow = (await takeStreamSlot(this.#base, connection.signal)) ? undefined : "false";
        const response = await dropIfSilent(async () =>
          this.#fetch(
            path,
            { query: { log_id, follow }, signal: connection.signal },
            {},
            { "last-event-id": `${seq}` },
          ),
        );
        if (!response.ok || !response.body) await dropIfSilent(() => this.#read(response));
        if (live === false) onConnection?.(true);
        live = true;
        const messages: EventSourceMessage[] = [];
        const parser = createParser({ onEvent: (message) => messages.push(message) });
        const [reader, decoder] = [
          (response.body as ReadableStream<Uint8Array>).getReader(),
          new TextDecoder(),
        ];
        for (
          let chunk = await dropIfSilent(() => reader.read());
          !chunk.done;
          chunk = await dropIfSilent(() => reader.read())
        ) {
          parser.feed(decoder.decode(chunk.value, { stream: true }));
          for (const { event, data } of messages.splice(0)) {
            if (event === "end" || signal?.aborted) return;
            if (event === "pause") paused = true;
            if (event === "failure") throwIfFailure(JSON.parse(data));
            if (event === "log") ({ log_id } = JSON.parse(data) as { log_id: string });
            if (event !== undefined) continue;
            const envelope = JSON.parse(data) as Envelope;
            seq = envelope.seq;
            yield envelope;
          }
        }
      } catch (error) {
        if (signal?.aborted) return;
        if (live === undefined || !hasCode(error, "unreachable")) throw error;
      } finally {
        unlisten();
        drop();
      }
      if (paused) continue;
      if (live && !signal?.aborted) onConnection?.(false);
      live = false;
    }
  }

  /** A body that the server would refuse is not written out. Only one over the default limit needs a look at the server's. */
  async #encode({ body, what = "The request", signal }: RequestOptions): Promise<string> {
    const within = (limit: number): string | undefined => reading(what, () => stringifyWithin(body, limit));
    const usual = within(BODY_BYTES);
    if (usual !== undefined) return usual;
    const { max_body_bytes } = await this.call<{ max_body_bytes: number | null }>("GET", ["access"], {
      signal,
    });
    // JSON gives a limit of `Infinity` as `null`.
    const limit = max_body_bytes ?? Infinity;
    const large = limit > BODY_BYTES ? within(limit) : undefined;
    if (large === undefined) throw bodyTooLarge(limit);
    return large;
  }

  #fetch(
    path: readonly string[],
    { query = {}, signal }: RequestOptions,
    init: RequestInit,
    headers: Record<string, string>,
  ): Response | Promise<Response> {
    const { token, fetch = globalThis.fetch } = this.#options;
    const search = new URLSearchParams(
      Object.entries(query).flatMap(([name, value]) => (value === undefined ? [] : [[name, `${value}`]])),
    );
    const url = `${this.#base}/${path.map(encodeURIComponent).join("/")}${search.size > 0 ? `?${search}` : ""}`;
    return fetch(url, {
      ...init,
      signal,
      headers: { ...headers, ...(token && { authorization: `Bearer ${token}` }) },
    });
  }

  async #read<T>(response: Response): Promise<T> {
    const body: unknown = await response.json();
    throwIfFailure(body);
    if (!response.ok) throw new Error(`status ${response.status}`);
    return (body ?? undefined) as T;
  }

  async #orUnreachable<T>(signal: AbortSignal | undefined, step: () => Promise<T>): Promise<T> {
    try {
      return await step();
    } catch (error) {
      signal?.throwIfAborted();
      if (error instanceof SealboxError) throw error;
      throw new SealboxError(
        "unreachable",
        `No usable answer from ${this.#base}: ${messageOf(error)}. Check that the server runs there.`,
        { cause: error },
      );
    }
  }
}
