import type {
  Attachment,
  AttachmentContent,
  AttachmentData,
  AttachOptions,
} from "../../mailbox/attachment-schema.ts";
import type { PostedEvent } from "../../mailbox/posted-event.ts";
import type { InboxRequest } from "../../mailbox/request-schema.ts";
import { resultLimits } from "../../store/large-values.ts";
import { type SpendRow, spendRowOf } from "../../store/spend.ts";
import type { Store, SummaryRow } from "../../store/store.ts";
import type { Clock } from "../../util/clock.ts";
import { randomIds } from "../../util/ids.ts";
import { onAbort, type WaitOptions } from "../../util/wait.ts";
import type { MeterFold } from "../../views/meter.ts";
import type { RequestFilter } from "../../views/requests.ts";
import { addSpend, type Spend } from "../../views/spend.ts";
import { type StoredSummary, SummaryFold } from "../../views/summary.ts";
import type { Snapshot } from "../../views/views.ts";
import { Handle } from "../api/handle.ts";
import { sessionOf } from "../api/runtime.ts";
import type { Runtime } from "../api/types.ts";
import { outsideJournal } from "../journal/frame.ts";
import type { MailRecord, Outcome, Reply } from "../kernel/parts/types.ts";
import type { Session } from "../kernel/session.ts";
import { upload } from "../verbs/attachments.ts";
import { storableOutcome } from "../verbs/outcomes.ts";
import { type AgentFacts, recordOf } from "./agent-record.ts";
import { type Actor, actorOf, agentOf, type Command, prepareCommand } from "./commands.ts";
import { Records } from "./records.ts";

/** What a client in a runtime's own process needs of it beyond the public API. Values are as they would be stored. */
export interface ClientAccess {
  /** Where the session is stored, if it is. */
  readonly stored: { readonly store: Store; readonly scope: string } | undefined;
  readonly clock: Clock;
  /** Resolves once all that has happened so far is durable. `undefined` without a store. */
  committed(): Promise<void> | undefined;
  /** From memory. With a store, `log_id` is the store's to give. */
  info(): SummaryRow & { readonly summary: StoredSummary };
  now(): number;
  snapshot(): Snapshot;
  attach(name: string, data: AttachmentData, options?: AttachOptions): Promise<Attachment>;
  attachment(id: string): Promise<AttachmentContent>;
  /** For a session without a store. */
  spend(): SpendRow[];
  spentUnder(agentId: string): Spend;
  apply(command: Command): Promise<unknown>;
  wait(agentId: string, options?: WaitOptions): Promise<Outcome>;
  waitReply(agentId: string, mailId: string, options?: WaitOptions): Promise<Reply>;
  /** `undefined` if some of the agent's mail is only in the store. */
  mail(agentId: string): MailRecord[] | undefined;
  /** For a session without a store. `root` is the host. */
  facts(agentId: string): AgentFacts | undefined;
  /** For a session without a store. */
  untaken(): PostedEvent[];
  request(id: string): Promise<InboxRequest | undefined>;
  /** The real values of a pending request. */
  reveal(request: InboxRequest): InboxRequest;
  requests(filter: RequestFilter): InboxRequest[];
}

/** What the clients of one runtime share. */
interface Tracked {
  readonly log_id: string;
  readonly created_at: number;
  readonly fold: SummaryFold;
}

const tracked = new WeakMap<Session, Tracked>();

/** Begins with the first client, so that a runtime which has none pays nothing. */
function track(session: Session): Tracked {
  let known = tracked.get(session);
  if (!known) {
    // Not from the runtime's own ids, which a seed would repeat after a restart.
    known = {
      log_id: randomIds("log"),
      created_at: session.clock.now(),
      fold: new SummaryFold(session.folds),
    };
    session.log.sinks = [...session.log.sinks, known.fold];
    tracked.set(session, known);
  }
  return known;
}

/** A row for each call that the meter still knows. Older calls are one row with no names, at the time of the oldest known. */
function spendRows(meter: MeterFold): SpendRow[] {
  const rows = Array.from(meter.kept(), spendRowOf);
  const spend = rows.reduce((left, row) => addSpend(left, row.spend, -1), meter.view.total());
  const nameless = { agent: "", label: "(older calls)", path: "", model: "", tags: "{}", mail: "" };
  return rows[0] && spend.calls > 0 ? [{ ...rows[0], ...nameless, spend }, ...rows] : rows;
}

/** Commands and waits have the rights of `as`, or else the host's. */
export function clientAccess(runtime: Runtime, as: Actor | undefined): ClientAccess {
  const session = sessionOf(runtime);
  const { persistence } = session;
  const limits = resultLimits(session.limits);
  const committer = persistence instanceof Records ? persistence.log : undefined;
  const { log_id, created_at, fold } = track(session);
  const onHandle = <T>(id: string, use: (handle: Handle<unknown>) => T): T => {
    const actor = actorOf(session, as);
    return outsideJournal(actor, () => use(new Handle(actor, agentOf(session, id))));
  };
  /** A wait in an agent's name is one of that agent's, and a suspend leaves those open for ever. */
  const waitOn = <T>(id: string, use: (handle: Handle<unknown>) => Promise<T>): Promise<T> =>
    new Promise((resolve, reject) => {
      const waiting = onHandle(id, use);
      const signal = as && session.mailbox.signal;
      waiting.then(resolve, reject).finally(onAbort(signal, () => reject(signal?.reason)));
    });
  return {
    stored: committer && { store: committer.store, scope: committer.ref.scope },
    clock: session.clock,
    committed: () => persistence?.committed(),
    info() {
      const { seq, ring, sealed } = session.log;
      const updated_at = seq < ring.oldest ? created_at : ring.at(seq).at;
      const summary = fold.read({ held: !sealed });
      return {
        session: session.name,
        seq,
        created_at,
        updated_at,
        owned: !sealed,
        held: !sealed,
        log_id,
        summary,
      };
    },
    attach: (name, data, options) => upload(session, name, data, options),
    attachment: (id) => session.attachments.read(id),
    now: () => session.clock.now(),
    snapshot: () => session.folds.snapshot(),
    spend: () => spendRows(session.folds.meter),
    async apply(command) {
      const apply = await prepareCommand(session, runtime, { ...command, as });
      // A closed runtime can still say what became of a settled request.
      const settled = "id" in command && !session.requests.pending.has(command.id);
      if (session.log.sealed && !settled) session.requireOpen();
      return apply();
    },
    wait: async (id, options) => storableOutcome(await waitOn(id, (handle) => handle.wait(options)), limits),
    async waitReply(id, mailId, options) {
      const result = await waitOn(id, (handle) => handle.waitReply(mailId, options));
      return result.outcome ? { outcome: storableOutcome(result.outcome, limits) } : result;
    },
    mail(id) {
      const { restart, mail } = agentOf(session, id);
      return persistence && (restart?.endedEarlier || !mail.complete) ? undefined : mail.records();
    },
    facts(id) {
      const agent = session.principal(id);
      const state = agent?.status.state;
      const ending = state?.tag === "ended" ? state.outcome.status : undefined;
      return agent && { id, record: recordOf(agent), parked: state?.tag === "parked", ending };
    },
    spentUnder: (id) => session.folds.meter.view.subtree(id),
    untaken: () => session.events.untaken(),
    request: (id) => session.findRequest(id),
    reveal: (request) => session.requestManager.secrets.reveal(request),
    requests: (filter) => session.requests.view.list(filter),
  };
}
