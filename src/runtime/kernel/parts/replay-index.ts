import type { InboxRequest } from "../../../mailbox/request-schema.ts";
import type { CallLabel } from "./call-cache.ts";

/** What the stored row of a call, step or child says of itself. */
export interface Recorded extends Pick<CallLabel, "preview" | "field_hashes"> {
  readonly key: string;
  /** The id that the body gave it, after a word for its kind: `call:` or `child:`. */
  readonly id?: string | undefined;
  readonly what?: string | undefined;
  readonly request_id?: string | undefined;
  /** For a child: the id that it was spawned under, and its registered name. */
  readonly child?: string | undefined;
  readonly name?: string | undefined;
  /** For something without an id, such as a question: what came of it, when, and which calls were running as it began. */
  readonly outcome?:
    | { readonly value: unknown; readonly seq: number; readonly during?: readonly string[] }
    | undefined;
}

/** What an agent's record holds since its last checkpoint, which its body is expected to come to again. */
export class ReplayIndex {
  readonly #byKey = new Map<string, Recorded>();
  readonly #unreached = new Map<string, Recorded[]>();
  readonly #open = new Set<string>();
  readonly #questions = new Map<string, InboxRequest[]>();
  #touched = false;

  /** Whether the body has looked anything up. */
  get touched(): boolean {
    return this.#touched;
  }

  add(recorded: Recorded): void {
    this.#byKey.set(recorded.key, recorded);
    if (recorded.id !== undefined)
      this.#unreached.set(recorded.id, [...(this.#unreached.get(recorded.id) ?? []), recorded]);
  }

  get(key: string): Recorded | undefined {
    this.#touched = true;
    return this.#byKey.get(key);
  }

  /**
   * Notes that the body has come to `id`. If the record holds that id for something else which has not been
   * reached again, the body has diverged, and this gives what was recorded.
   */
  reach(id: string, key: string): Recorded | undefined {
    const own = this.get(key);
    const unreached = this.#unreached.get(id) ?? [];
    const reached = own ?? unreached[0];
    const rest = unreached.filter((each) => each !== reached);
    if (rest.length > 0) this.#unreached.set(id, rest);
    else this.#unreached.delete(id);
    return own ? undefined : reached;
  }

  /** For a pending request about a divergence at `id`. */
  noteQuestion(id: string, request: InboxRequest): void {
    this.#questions.set(id, [...this.takeQuestions(id), request]);
  }

  takeQuestions(id: string): readonly InboxRequest[] {
    const questions = this.#questions.get(id) ?? [];
    this.#questions.delete(id);
    return questions;
  }

  noteOpen(key: string, open: boolean): void {
    if (open) this.#open.add(key);
    else this.#open.delete(key);
  }

  /** Whether the body has made this call again, and has yet to get its result. */
  isOpen(key: string): boolean {
    return this.#open.has(key);
  }
}
