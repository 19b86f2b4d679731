import type { Envelope, MessageOf, Tags } from "../mailbox/schema.ts";
import { ROOT } from "../mailbox/subject.ts";
import { covers, mergeUsage } from "../mailbox/usage-counts.ts";
import { Recent } from "../util/recent.ts";
import { Listeners, type View } from "./listeners.ts";
import { type Charge, NO_SPEND, recharge, restoreSpend, type Spend } from "./spend.ts";
import type { TreeFold } from "./tree.ts";

type SpendBy = Readonly<Record<string, Spend>>;

/** The dollars spent on each model up to a moment. */
export interface SpendPoint {
  readonly at: number;
  readonly usd: Readonly<Record<string, number>>;
}

export interface MeterSnapshot {
  readonly total: Spend;
  readonly own: SpendBy;
  readonly subtree: SpendBy;
  readonly turns: SpendBy;
  /** Absent until a call is made for a mail. */
  readonly mails?: SpendBy;
  readonly models: SpendBy;
  readonly history: readonly SpendPoint[];
}

export interface MeterView extends View<MeterSnapshot> {
  total(): Spend;
  own(id: string): Spend;
  /** The agent and all its descendants, detached ones too. */
  subtree(id: string): Spend;
  turn(id: string): Spend;
  /** What an agent spent between reading this mail and replying to it, with the children that it spawned meanwhile. */
  mail(id: string): Spend;
  byModel(): SpendBy;
  /** Spend over time, thinned to at most 256 points. */
  history(): readonly SpendPoint[];
}

/** One model call, as far as it has been reported. */
export interface Call extends Charge {
  readonly agent_id: string;
  readonly turn_id?: string | undefined;
  readonly mail_id?: string | undefined;
  readonly model: string;
  readonly reported?: boolean | undefined;
  /** When it was first reported. A snapshot does not keep this. */
  readonly at?: number | undefined;
}

/** A change of the meter: a call went from `was` (nothing, if it is new) to `now`. */
export interface Charged {
  readonly seq: number;
  readonly at: number;
  readonly was: Call | undefined;
  readonly now: Call;
  /** Those of the call's agent that have a card, outermost first. */
  readonly ancestors: readonly string[];
  readonly label: string | undefined;
  readonly tags: Tags | undefined;
}

/** How many calls back a repeat is still recognised. */
const KEPT_CALLS = 65_536;
const KEPT_TURNS = 10_000;
const KEPT_MAILS = 10_000;
const POINTS = 256;

export function callKey(provider: string, sourceId: string): string {
  return `${provider.length}:${provider}${sourceId}`;
}

/** A call with one more report of it merged in. The same object if the report adds nothing. */
function merged(was: Call, report: Call): Call {
  const { usage, nanousd, reported, savings, partial } = report;
  // A price belongs to the usage that came with it, so only a complete repeat may lower it.
  const repriced = nanousd !== undefined && (covers(usage, was.usage) || nanousd > (was.nanousd ?? -1));
  const samePrice = !repriced || (nanousd === was.nanousd && !reported && !partial === !was.partial);
  const incomplete = was.incomplete && report.incomplete;
  if (covers(was.usage, usage) && samePrice && !incomplete === !was.incomplete) return was;
  const price = repriced && { nanousd, reported, savings, partial };
  return { ...was, usage: mergeUsage(was.usage, usage), incomplete, ...price };
}

export class MeterFold {
  readonly listeners = new Listeners();
  readonly calls = new Recent<string, Call>(KEPT_CALLS);
  readonly #tree: TreeFold;
  readonly #own = new Map<string, Spend>();
  readonly #subtree = new Map<string, Spend>();
  readonly #turns = new Recent<string, Spend>(KEPT_TURNS);
  readonly #mails = new Recent<string, Spend>(KEPT_MAILS);
  readonly #models = new Map<string, Spend>();
  #total = NO_SPEND;
  #points: SpendPoint[] = [];
  #lastAt: number | undefined;
  #byModel: SpendBy | undefined;
  #history: readonly SpendPoint[] | undefined;
  #snapshot: MeterSnapshot | undefined;

  readonly view: MeterView = {
    subscribe: this.listeners.subscribe,
    total: () => this.#total,
    own: (id) => this.#own.get(id) ?? NO_SPEND,
    subtree: (id) => (id === ROOT ? this.#total : (this.#subtree.get(id) ?? NO_SPEND)),
    turn: (id) => this.#turns.get(id) ?? NO_SPEND,
    mail: (id) => this.#mails.get(id) ?? NO_SPEND,
    byModel: () => {
      this.#byModel ??= Object.fromEntries(this.#models);
      return this.#byModel;
    },
    history: () => {
      this.#history ??= this.#lastAt === undefined ? [] : [...this.#points, this.#point(this.#lastAt)];
      return this.#history;
    },
    snapshot: () => {
      this.#snapshot ??= {
        total: this.#total,
        own: Object.fromEntries(this.#own),
        subtree: Object.fromEntries(this.#subtree),
        turns: Object.fromEntries(this.#turns.entries()),
        ...(this.#mails.size > 0 && { mails: Object.fromEntries(this.#mails.entries()) }),
        models: this.view.byModel(),
        history: this.view.history(),
      };
      return this.#snapshot;
    },
  };

  constructor(tree: TreeFold) {
    this.#tree = tree;
  }

  restore(from: MeterSnapshot): void {
    this.#total = restoreSpend(from.total);
    this.#points = from.history.slice(0, -1);
    this.#lastAt = from.history.at(-1)?.at;
    for (const [id, spend] of Object.entries(from.own)) this.#own.set(id, restoreSpend(spend));
    for (const [id, spend] of Object.entries(from.subtree)) this.#subtree.set(id, restoreSpend(spend));
    for (const [id, spend] of Object.entries(from.turns)) this.#turns.set(id, restoreSpend(spend));
    for (const [id, spend] of Object.entries(from.mails ?? {})) this.#mails.set(id, spend);
    for (const [id, spend] of Object.entries(from.models)) this.#models.set(id, restoreSpend(spend));
  }

  drop(id: string): void {
    if (!this.#subtree.delete(id)) return;
    this.#own.delete(id);
    this.#snapshot = undefined;
    this.listeners.changed = true;
  }

  apply(
    { seq, at, turn_id, message }: Envelope<MessageOf<"token_usage">>,
    onCharge?: (charged: Charged) => void,
  ): void {
    const key = callKey(message.route.provider, message.source_id);
    const was = this.calls.get(key);
    const report: Call = {
      agent_id: message.agent_id,
      turn_id,
      mail_id: message.mail_id,
      at,
      model: message.route.model,
      usage: message.usage,
      nanousd: message.cost_nanousd,
      reported: message.cost_reported,
      savings: message.cache_savings_nanousd,
      partial: message.unpriced !== undefined,
      incomplete: message.incomplete,
    };
    const now = was ? merged(was, report) : report;
    if (now === was) return;
    this.#mark(at);
    this.calls.set(key, now);
    const charge = (spends: Pick<Recent<string, Spend>, "get" | "set">, id: string): void =>
      spends.set(id, recharge(spends.get(id) ?? NO_SPEND, was, now));
    this.#total = recharge(this.#total, was, now);
    charge(this.#models, now.model);
    if (now.turn_id !== undefined) charge(this.#turns, now.turn_id);
    if (now.mail_id !== undefined) charge(this.#mails, now.mail_id);
    const dropped = now.agent_id === message.agent_id ? message.dropped : undefined;
    const owner = dropped ? undefined : this.#tree.node(now.agent_id);
    // An owner whose card was dropped has no row left to correct.
    if (owner || (!dropped && (!was || this.#own.has(now.agent_id)))) {
      charge(this.#own, now.agent_id);
      charge(this.#subtree, now.agent_id);
    }
    const parent = dropped ? this.#tree.node(dropped.under) : owner?.parent;
    for (let above = parent; above?.parent; above = above.parent) charge(this.#subtree, above.id);
    const tags = (dropped ?? owner)?.tags;
    onCharge?.({ seq, at, was, now, ancestors: parent?.lineage ?? [], label: owner?.label, tags });
    this.#byModel = this.#history = this.#snapshot = undefined;
    this.listeners.changed = true;
  }

  /** Forgets the spend by mail, and the single calls, of all but the last `keep` mails that an agent has spent on. Totals stay. */
  forgetMail(agentId: string, keep: number): void {
    const mails = new Set<string | undefined>();
    for (const { agent_id, mail_id } of this.calls.values()) if (agent_id === agentId) mails.add(mail_id);
    mails.delete(undefined);
    const old = new Set([...mails].slice(0, -keep));
    for (const [key, { mail_id }] of this.calls.entries()) if (old.has(mail_id)) this.calls.delete(key);
    for (const id of old) this.#mails.delete(id as string);
    if (old.size > 0) this.#snapshot = undefined;
  }

  /** The latest calls, each as one change, oldest first. */
  *kept(): Generator<Charged> {
    for (const [, now] of this.calls.entries()) {
      const { parent, label, tags } = this.#tree.node(now.agent_id) ?? {};
      yield { seq: 0, at: now.at ?? 0, was: undefined, now, ancestors: parent?.lineage ?? [], label, tags };
    }
  }

  #point(at: number): SpendPoint {
    return { at, usd: Object.fromEntries(Array.from(this.#models, ([id, { usd }]) => [id, usd])) };
  }

  /** Keeps the point before this call if it lies far enough from the last one kept. */
  #mark(at: number): void {
    const previous = this.#lastAt;
    this.#lastAt = at;
    if (previous === undefined || previous === at) return;
    const step = (at - (this.#points[0]?.at ?? at)) / POINTS;
    if (at - (this.#points.at(-1)?.at ?? -Infinity) < step) return;
    if (this.#points.push(this.#point(previous)) >= POINTS) {
      this.#points = this.#points.filter((_, i) => i % 2 === 0);
    }
  }
}
