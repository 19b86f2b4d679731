import { manualClock } from "sealbox/testing";
import { journalOf } from "../../../src/runtime/journal/journal.ts";
import { loadJournal } from "../../../src/runtime/journal/load.ts";
import { Activity } from "../../../src/runtime/kernel/parts/activity.ts";
import { Kept } from "../../../src/util/kept.ts";
import { tick } from "../../support/harness.ts";

export const done = (seq) => ({ result: { ok: true, seq } });

/** As much of an agent as a journal needs, for the states that a whole runtime reaches only by the luck of its timing. */
export function bareAgent(fields) {
  const stop = new AbortController();
  const agent = {
    origin: "a",
    active: true,
    ended: false,
    replayable: true,
    tryBeganSeq: 0,
    children: [],
    status: { signal: stop.signal, inBody: true },
    session: { clock: manualClock(), seq: 1, kept: new Kept(Infinity), activity: new Activity() },
    setJournal: (journal) => Object.assign(agent, { journal }),
    isBelow: (other) => other === agent.parent,
    stop: () => stop.abort(),
    ...fields,
  };
  return Object.assign(agent, { runner: agent });
}

/** Begins a replay of these entries, which are steps numbered from 1 unless they say otherwise. */
export async function replaying(entries = [], { round, ...fields } = {}) {
  const agent = bareAgent(fields);
  const journal = journalOf(agent);
  for (const [i, { key = `a ${i}`, ...entry }] of entries.entries())
    journal.storage.save(key, { kind: "step", is: `${entry.name}`, n: 1 + i, seq: 1, ...entry });
  if (round) journal.storage.saveCheckpoint({ data: 1, round: { number: 1, place: 0, ...round } });
  const loaded = await loadJournal(agent);
  const body = journal.beginBody();
  await tick();
  return { agent, journal, body, loaded, ...agent.session };
}
