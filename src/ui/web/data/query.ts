import { html, nothing, type ReactiveController, type ReactiveControllerHost } from "lit";
import { hasCode, messageOf } from "../../../util/errors.ts";
import { plainLine } from "../../../util/text.ts";
import { within } from "./within.ts";

const TIMEOUT_MS = 30_000;
const RETRY_MS = 1000;

export interface QueryOptions<T> {
  /** What is read. When a part changes the old value is dropped, and while one is `undefined` nothing is read. */
  readonly subject: () => readonly unknown[];
  /** When a part changes it is read again, and the old value stays meanwhile. */
  readonly version: () => readonly unknown[];
  readonly read: (before: T | undefined) => Promise<T>;
}

const same = (a: readonly unknown[] | undefined, b: readonly unknown[]): boolean =>
  a?.length === b.length && a.every((part, i) => part === b[i]);

/** Something that an element reads through its client and keeps current. One read runs at a time, and a failed one is repeated. */
export class Query<T> implements ReactiveController {
  value: T | undefined;
  error: unknown;
  readonly #host: ReactiveControllerHost;
  readonly #options: QueryOptions<T>;
  #subject: readonly unknown[] | undefined;
  #version: readonly unknown[] | undefined;
  #reading = false;
  #connected = false;

  constructor(host: ReactiveControllerHost, options: QueryOptions<T>) {
    this.#host = host;
    this.#options = options;
    host.addController(this);
  }

  hostConnected(): void {
    this.#connected = true;
  }

  hostDisconnected(): void {
    this.#connected = false;
  }

  hostUpdate(): void {
    const subject = this.#options.subject();
    if (!same(this.#subject, subject)) {
      this.#subject = subject;
      this.value = this.error = this.#version = undefined;
      this.#reading = false;
    }
    if (this.#reading || !this.#connected || subject.includes(undefined)) return;
    const version = this.#options.version();
    if (!same(this.#version, version)) void this.#read(version);
  }

  refresh(): void {
    this.#version = undefined;
    this.#host.requestUpdate();
  }

  /** Says that it is loading, or why it failed. A lost connection is left to the element's own notice. */
  renderState(): unknown {
    if (this.error && !hasCode(this.error, "unreachable"))
      return html`<p class="problem" role="alert">${plainLine(messageOf(this.error))}</p>`;
    return this.value === undefined ? html`<p class="empty">Loading…</p>` : nothing;
  }

  async #read(version: readonly unknown[]): Promise<void> {
    const [subject, start] = [this.#subject, performance.now()];
    this.#version = version;
    this.#reading = true;
    const result = await within(TIMEOUT_MS, this.#options.read(this.value)).then(
      (value) => ({ value, error: undefined }),
      (error: unknown) => ({ error }),
    );
    if (subject !== this.#subject) return;
    Object.assign(this, result);
    if (result.error) this.#version = undefined;
    this.#host.requestUpdate();
    // Pausing as long as the read took keeps a slow one from occupying the server.
    await new Promise((rested) => setTimeout(rested, result.error ? RETRY_MS : performance.now() - start));
    if (subject !== this.#subject) return;
    this.#reading = false;
    if (!same(this.#version, this.#options.version())) this.#host.requestUpdate();
  }
}
