// Formats 1 and 2 keyed a row by a hash of what the body gave, so a migration cannot rewrite it. A replay finds it
// under that key, and saves it as an entry.

import { own } from "../../util/json.ts";
import type { StoredValue } from "../../util/stored-value.ts";
import { restoreValue } from "../../util/stored-value.ts";
import type { Agent } from "../kernel/agent.ts";
import type { Call } from "./call.ts";
import type { Checkpoint, Entry, Operation, Result } from "./entry.ts";
import { hashOf, isSameCallee } from "./entry.ts";
import { storableResult } from "./results.ts";

interface OldRow extends Entry {
  /** The tool, or words such as "a step". Format 1 has neither this nor `id`, which here begins with "call:" or "child:". */
  readonly what?: string;
  readonly result?: (Result & { readonly unavailable?: true; readonly error?: string }) | undefined;
  /** The result of a call that had no id. */
  readonly outcome?: { readonly value: unknown; readonly seq: number };
}

const KINDS: Readonly<Record<string, string>> = { "a step": "step", "a sleep": "sleep", "a race": "race" };

/** An old row has no `seq` until it is saved as an entry. */
export const isOld = ({ seq }: Entry): boolean => seq === undefined;

export function oldEntry(key: string, row: OldRow): Entry {
  const { what = "", id, child, outcome, result, ...rest } = row;
  const given = id?.replace(/^\w+:/, "");
  const kind = child === undefined ? (own(KINDS, what) ?? "tool") : "child";
  const name = kind === "child" ? row.name : kind === "tool" ? what : given;
  const entry = { ...rest, kind, name, id: given, child, is: key, n: row.n ?? 0 };
  if (outcome || child) return { ...entry, result: { ok: true, value: child, ...outcome } };
  if (result?.unavailable && kind === "tool") return { ...entry, started: true };
  const thrown =
    result?.thrown ??
    (result?.ok === false ? { name: "Error", message: `${result.error}`, fields: [] } : undefined);
  const why = result?.unavailable && (result.why ?? "Return JSON within the limits.");
  return { ...entry, result: result && { ...result, thrown, why } };
}

/** The AI SDK adapter kept its replies in the checkpoint, around the user's data. */
export function splitOldCheckpoint(checkpoint: Checkpoint | undefined): {
  readonly checkpoint: Checkpoint | undefined;
  readonly replies?: { readonly serial: number };
} {
  const kept = checkpoint && !checkpoint.round ? Object(restoreValue(checkpoint)) : {};
  return kept.sealbox_ai_sdk === 1
    ? { checkpoint: { data: kept.data, seq: checkpoint?.seq }, replies: kept }
    : { checkpoint };
}

/** What formats 1 and 2 hashed into the key of an operation that had no id. */
function contentOf({ kind, name, input }: Operation): readonly unknown[] | undefined {
  if (kind === "request") return [input];
  if (kind === "notice") return ["notice", name, input];
  if (kind === "send") return ["mail", name, ...(input as unknown[])];
  return kind === "attachment" || kind === "interrupt" ? [kind, name] : undefined;
}

/** The rows that an earlier format wrote for one agent. */
export class OldRecord {
  readonly #agent: Agent;
  readonly #calls: Map<string, Call>;
  readonly #counts = new Map<string, number>();
  #replaying = true;

  constructor(agent: Agent, calls: readonly Call[]) {
    this.#agent = agent;
    this.#calls = new Map(calls.map((call) => [call.key, call]));
  }

  /** Whether the body has only been given recorded results so far. Its reports up to there were made, but not recorded. */
  get replaying(): boolean {
    return this.#replaying;
  }

  endReplay(): void {
    this.#replaying = false;
  }

  /** The old row of this operation, if there is one. Each row is given out once. */
  take(op: Operation, is: string): Call | undefined {
    const agent = this.#agent;
    // A permit has the same key as its tool, and finds only its request there, so it takes no row.
    if (op.kind === "permit") return undefined;
    const content = contentOf(op);
    if (op.kind === "race") return this.#takeRace(op);
    if (!content) return this.#take(is, op);
    const same = hashOf(agent, [content, agent.mail.lastTakenId]);
    const count = this.#counts.get(same) ?? 0;
    this.#counts.set(same, count + 1);
    const call =
      this.#take(`${same}.${count}`, op) ??
      (op.kind === "request" ? this.#take(hashOf(agent, content), op) : undefined);
    const result = call?.entry.result;
    if (result && op.kind === "interrupt") {
      const { data: value, encoded } = result.value as StoredValue;
      call.note({ result: { ...result, value, encoded } });
    }
    return call;
  }

  /** The old row of a race has the winner's value but not its id, so the first entrant's id stands in. */
  #takeRace(op: Operation): Call | undefined {
    const call = this.#take(hashOf(this.#agent, [{ kind: "race" }, op.name, undefined]), op);
    const result = call?.entry.result;
    if (!result?.ok || result.why !== undefined) return call;
    const won = [(op.input as string[])[0], restoreValue({ data: result.value, encoded: result.encoded })];
    const { data: value, encoded } = storableResult(this.#agent, won, "The result");
    // A large value is in a row of its own. The race then runs again, and reads it from the winner's outcome.
    call?.note({ result: result.row === undefined ? { ...result, value, encoded } : undefined });
    return call;
  }

  #take(key: string, op: Operation): Call | undefined {
    const call = this.#calls.get(key);
    if (call?.entry.kind === "child" && !isSameCallee(this.#agent.session, call.entry, op)) return undefined;
    this.#calls.delete(key);
    return call;
  }
}
