import type { Agent } from "../kernel/agent.ts";
import { Call } from "./call.ts";
import type { Entry, Round } from "./entry.ts";
import { forThisTry } from "./failures.ts";
import type { Loaded } from "./journal.ts";
import { type Journal, journalOf } from "./journal.ts";
import { isOld, OldRecord, oldEntry } from "./old-keys.ts";
import { Replay } from "./replay.ts";
import { Rounds } from "./rounds.ts";
import { SharedCalls } from "./shared-calls.ts";

/** Groups values by a key, in their order. */
function group<V>(
  values: readonly V[],
  keyOf: (value: V) => string | undefined,
): Map<string | undefined, V[]> {
  const groups = new Map<string | undefined, V[]>();
  for (const value of values) {
    const known = groups.get(keyOf(value));
    if (known) known.push(value);
    else groups.set(keyOf(value), [value]);
  }
  return groups;
}

function callsOf(journal: Journal, rows: readonly (readonly [string, Entry])[]): Call[] {
  const failed = new Set<string | undefined>();
  return rows
    .toSorted(([, a], [, b]) => a.n - b.n)
    .map(([key, stored]) => {
      const known = stored.kind === undefined ? oldEntry(key, stored) : stored;
      const entry = forThisTry(journal.agent, known, failed.has(known.within?.split(".")[0]));
      if (known.result && !entry.result) failed.add(String(entry.n));
      return new Call(journal, key, entry);
    });
}

function replaysOf(journal: Journal, calls: readonly Call[], round: Round): Loaded["replays"] {
  const frames = group(calls, ({ entry }) => entry.within);
  if (round.number > 0 && !frames.has(round.within)) frames.set(round.within, []);
  const isEarlier = ({ entry }: Call): boolean => entry.n < round.from || entry.early === true;
  const replayOf = (id: string | undefined, own: readonly Call[]): Replay =>
    round.number > 0 && id === round.within
      ? new Replay(
          journal,
          own.filter((call) => !isEarlier(call)),
          own.filter(isEarlier),
          round.before_loop,
        )
      : new Replay(journal, own);
  return new Map(Array.from(frames, ([id, own]) => [id, replayOf(id, own)]));
}

/**
 * Prepares a replay: loads the last checkpoint, the entries since then, and those that may be from before the loop.
 * Gives the entries.
 */
export async function loadJournal(agent: Agent): Promise<readonly Entry[]> {
  const journal = journalOf(agent);
  const { storage } = journal;
  const unfinished = journal.saveUnfinished();
  // An earlier try in this process may have written rows that the store does not have yet.
  if (agent.attempts) await agent.session.persistence?.committed();
  const checkpoint = await storage.readCheckpoint();
  const from = checkpoint?.round?.from ?? 0;
  const calls = callsOf(journal, await storage.load(from));
  const entries = calls.map(({ entry }) => entry);
  const rounds = new Rounds(checkpoint, entries);
  const old = calls.filter(({ entry }) => isOld(entry));
  // To pass over what an earlier format had recorded before the checkpoint is no divergence.
  const replayed = calls.filter(({ entry }) =>
    isOld(entry)
      ? entry.id !== undefined && entry.n >= (checkpoint?.seq ?? 0)
      : entry.kind !== "shared" && entry.kind !== "reports",
  );
  const reports = entries.filter(({ kind }) => kind === "reports");
  journal.restore({
    rounds,
    shared: new SharedCalls(
      journal,
      calls.filter(({ key, entry }) => key === entry.is),
      from === 0,
    ),
    replays: replaysOf(journal, replayed, rounds.current),
    reports: group(reports, ({ within }) => within),
    old: old.length > 0 && from === 0 ? new OldRecord(agent, old) : undefined,
    unfinished,
    n: entries.at(-1)?.n ?? from,
    place: entries.reduce(
      (last, { result, cancelled_at = 0 }) => Math.max(last, result?.seq ?? 0, cancelled_at),
      rounds.current.place,
    ),
  });
  return entries;
}
