import type { Envelope } from "../mailbox/schema.ts";
import { SealboxError } from "../util/errors.ts";
import { Folds, type Snapshot } from "../views/views.ts";
import { readRow } from "./rows.ts";
import type { SessionRef, Store } from "./store.ts";

export const PAGE = 2048;

export function unknownSession({ session }: SessionRef): SealboxError {
  return new SealboxError(
    "not_found",
    `There is no session "${session}". List the sessions to see their names.`,
  );
}

export function missingEvent({ session }: SessionRef, seq: number): SealboxError {
  return new SealboxError(
    "store_format",
    `Session "${session}" is damaged: its message ${seq} is missing. Restore the store from a backup.`,
  );
}

interface Replayed {
  readonly folds: Folds;
  readonly snapshotSeq: number;
}

/** A session's views, from its latest snapshot and the events after it, up to at least `seq`. */
export async function replay(store: Store, ref: SessionRef, seq: number): Promise<Replayed> {
  return replayFrom(
    seq === 0 ? undefined : await readRow<Snapshot>(store, ref, "snapshot", ""),
    store,
    ref,
    seq,
  );
}

/** `replay` from a snapshot that has been read. `see` gets the events after it. */
export async function replayFrom(
  snapshot: Snapshot | undefined,
  store: Pick<Store, "events">,
  ref: SessionRef,
  seq: number,
  see?: (envelope: Envelope) => void,
): Promise<Replayed> {
  const folds = new Folds(snapshot);
  const snapshotSeq = folds.seq;
  while (folds.seq < seq) {
    const page = await store.events(ref, folds.seq, PAGE);
    if (page.length === 0) throw missingEvent(ref, folds.seq + 1);
    for (const envelope of page) {
      if (envelope.seq !== folds.seq + 1) throw missingEvent(ref, folds.seq + 1);
      folds.accept(envelope);
      see?.(envelope);
    }
  }
  return { folds, snapshotSeq };
}
