import type { TextChannel } from "../mailbox/record-schema.ts";
import type { Envelope, MessageOf } from "../mailbox/schema.ts";
import { ROOT, subjectOf } from "../mailbox/subject.ts";
import { LEFT_OUT_EVENT } from "../util/chat-marks.ts";
import { isFinal } from "../views/card.ts";
import { blocks } from "../views/requests.ts";
import type { Spend } from "../views/spend.ts";
import { createViews, type Views } from "../views/views.ts";
import { isForHost } from "./answers.ts";
import type { AgentItem, AgentState, Ask, Change, Item, TextItem, UserItem } from "./items.ts";
import { type MayAnswer, ToolCalls } from "./tool-calls.ts";
import { TurnState } from "./turn-state.ts";

const ENDS_TEXT: ReadonlySet<string> = new Set([
  "started",
  "mail_replied",
  "completed",
  "failed",
  "cancelled",
]);

interface Member {
  readonly item: AgentItem;
  readonly calls: ToolCalls;
  text?: TextItem | undefined;
  ended?: boolean;
  /** What the person was told of its failure. */
  error?: string;
}

/** A fold of a session's log, or of its end, into what a chat shows of one agent and its descendants. */
export class Thread {
  readonly agentId: string;
  /** The `seq` after which it begins. */
  readonly from: number;
  /**
   * Of the whole session. If the thread does not begin with the log, they start from a snapshot, which may be newer
   * than what it has read.
   */
  readonly views: Views;
  readonly turn = new TurnState();
  /** By id, oldest first, without what an edit or a regeneration has dropped. */
  readonly items = new Map<string, Item>();
  /** The user's mails by id, oldest first, dropped ones too. */
  readonly mails = new Map<string, UserItem>();
  /**
   * If the thread does not begin with the log: views of only the envelopes that it has read. A snapshot lacks the
   * spend of each turn.
   */
  readonly #recent: Views | undefined;
  readonly #mayAnswer: MayAnswer;
  readonly #aheadUntil: number;
  readonly #members = new Map<string, Member>();
  readonly #asking = new Set<Ask>();
  readonly #forHost = new Set<string>();
  readonly #dropped = new WeakSet<Item>();
  /** Until the agent has read this mail, what it says belongs to the turns that the mail replaces. */
  #replacing: string | undefined;
  #stopping = false;
  readonly #changes: Change[] = [];
  #seq: number;

  constructor(agentId: string, mayAnswer: MayAnswer, from = 0, views?: Views) {
    this.agentId = agentId;
    this.#mayAnswer = mayAnswer;
    this.from = this.#seq = from;
    this.views = views ?? createViews();
    this.#recent = views && createViews();
    this.#aheadUntil = views?.snapshot().seq ?? 0;
  }

  get seq(): number {
    return this.#seq;
  }

  /** The conversation's own agent, once it is spawned. */
  get agent(): AgentState | undefined {
    return this.agentItem(this.agentId)?.state;
  }

  /** Parents first. */
  get agents(): AgentItem[] {
    return [...this.#members.values()].flatMap(({ item }) => (this.#dropped.has(item) ? [] : item));
  }

  agentItem(id: string): AgentItem | undefined {
    return this.#member(id)?.item;
  }

  /** The calls whose requests are pending, oldest first. */
  get asking(): Ask[] {
    return [...this.#asking];
  }

  /** Whether a budget's question or a divergence is open. */
  get asksHost(): boolean {
    return this.#forHost.size > 0;
  }

  /** Whether the last turn that the agent began was stopped. */
  get stopping(): boolean {
    return this.#stopping;
  }

  spendOn(mailId: string): Spend {
    return (this.#recent ?? this.views).meter.mail(mailId);
  }

  isAbout({ message }: Envelope): boolean {
    return message.kind !== "child_spawned" && this.#member(subjectOf(message) ?? ROOT) !== undefined;
  }

  /** Folds in the next envelope, and gives what that changed. An agent's last change is its ending. */
  apply(envelope: Envelope): Change[] {
    const { seq, message } = envelope;
    this.#seq = seq;
    this.views.apply(envelope);
    this.#recent?.apply(envelope);
    const id = subjectOf(message) ?? ROOT;
    if (message.kind === "child_spawned") this.#spawn(seq, id, message.parent_id);
    const member = this.#member(id);
    if (member && !member.ended) this.#follow(member, envelope);
    if (member && message.kind !== "text") this.#refresh(member.item);
    return this.#changes.splice(0);
  }

  /** An agent that was spawned before the thread begins joins it when it is first named. */
  #member(id: string): Member | undefined {
    const card = this.from > 0 && !this.#members.has(id) && this.views.tree.get(id);
    if (card) this.#spawn(0, id, card.parent_id);
    return this.#members.get(id);
  }

  #follow(member: Member, envelope: Envelope): void {
    const { seq, message } = envelope;
    member.ended = isFinal(message.kind as AgentState["status"]);
    if (message.kind === "failed") member.error = message.error;
    if (message.kind === "request_opened" && isForHost(message.request)) {
      if (blocks(message.request)) this.#forHost.add(message.request.id);
      this.#noteStatus();
      return;
    }
    if (message.kind === "request_settled" && this.#forHost.delete(message.request_id)) this.#noteStatus();
    const own = member.item.state.id === this.agentId;
    const unsaid = own ? this.turn.apply(message) : undefined;
    if (own) this.#followMail(envelope);
    if (message.kind === "text") this.#write(member, seq, message.channel ?? "answer", message.text);
    for (const call of member.calls.apply(envelope)) {
      if (call.seq === seq) this.#endText(member);
      if (call.asking) this.#asking.add(call as Ask);
      else this.#asking.delete(call as Ask);
      if (call.seq === seq && !call.asking && this.#dropped.has(member.item)) this.#dropped.add(call);
      this.#put(call);
    }
    if (!ENDS_TEXT.has(message.kind)) return;
    this.#endText(member);
    if (unsaid) this.#write(member, seq, "answer", unsaid);
    this.#endText(member);
  }

  #followMail({ seq, message }: Envelope): void {
    if (message.kind === "mail_sent" && message.from === ROOT) this.#addMail(seq, message);
    if (message.kind === "mail_read" && message.mail_id === this.#replacing) this.#replacing = undefined;
    const stopped = message.kind === "mail_cancelled" && this.mails.get(message.mail_id);
    if (stopped) stopped.stopped = true;
    if (stopped && this.turn.inHand !== undefined) this.#stopping = true;
    if (message.kind === "mail_read") this.#stopping = false;
    const cut =
      message.kind === "custom" && message.name === LEFT_OUT_EVENT && this.mails.get(this.turn.inHand ?? "");
    if (cut) cut.leftOut = message.data as NonNullable<UserItem["leftOut"]>;
    if (stopped || cut) this.#noteStatus();
  }

  #addMail(seq: number, { mail_id: id, text, attachments = [], replaces }: MessageOf<"mail_sent">): void {
    for (const each of this.#members.values()) this.#endText(each);
    const replaced = this.mails.get(replaces ?? "");
    // A mail that is not here came before the thread begins, if it does not begin with the log.
    const since = replaced?.since ?? (replaces !== undefined && this.from > 0 ? 0 : seq);
    const item: UserItem = { kind: "user", id, seq, since, text, attachments };
    if (replaced) replaced.replacedBy = item;
    if (since < seq) this.#drop(since, id);
    this.mails.set(id, item);
    this.#put(item);
  }

  /** A request that still waits stays, since nobody could answer it otherwise. */
  #drop(since: number, by: string): void {
    this.#replacing = by;
    for (const item of this.items.values()) {
      const stays =
        item.kind === "agent" ? item.state.id === this.agentId : item.kind === "tool" && item.asking;
      if (stays || item.seq < since) continue;
      this.items.delete(item.id);
      this.#dropped.add(item);
    }
  }

  /** For a change that no item shows. */
  #noteStatus(): void {
    this.#put(this.agentItem(this.agentId) as AgentItem);
  }

  #spawn(seq: number, id: string, parentId: string): void {
    const parent = this.#member(parentId);
    const state = (parent || id === this.agentId) && this.#stateOf(id);
    if (!state) return;
    if (parent && seq > 0) this.#endText(parent);
    const item: AgentItem = { kind: "agent", id: `agent-${seq || id}`, seq, state };
    this.#members.set(id, { item, calls: new ToolCalls(id, this.#mayAnswer) });
    this.#put(item);
  }

  #stateOf(id: string): AgentState | undefined {
    const card = this.views.tree.get(id);
    if (!card) return undefined;
    const { parent_id, type, label, status, todo } = card;
    // Views that began from a snapshot hold the errors and reasons that the person must not read.
    const hidden =
      this.from > 0 && (status === "failed" || status === "cancelled" || status === "interrupted");
    const told = status === "failed" ? (this.#members.get(id)?.error ?? "The agent failed.") : "";
    const summary = hidden ? told : card.summary;
    return { id, parent_id, type, label, status, summary, todo, usd: this.views.meter.own(id).usd };
  }

  #refresh(item: AgentItem): void {
    const state = this.#stateOf(item.state.id);
    if (!state || (this.#seq > this.#aheadUntil && JSON.stringify(state) === JSON.stringify(item.state)))
      return;
    item.state = state;
    this.#put(item);
  }

  #write(member: Member, seq: number, channel: TextChannel, delta: string): void {
    const agentId = member.item.state.id;
    if (this.#dropped.has(member.item) || (this.#replacing !== undefined && agentId === this.agentId)) return;
    if (member.text?.channel !== channel) this.#endText(member);
    member.text ??= { kind: "text", id: `text-${seq}`, seq, agentId, channel, text: "", open: true };
    member.text.text += delta;
    this.items.set(member.text.id, member.text);
    this.#changes.push({ item: member.text, delta });
  }

  #endText(member: Member): void {
    if (!member.text) return;
    member.text.open = false;
    this.#put(member.text);
    member.text = undefined;
  }

  #put(item: Item): void {
    if (this.#dropped.has(item)) return;
    this.items.set(item.id, item);
    this.#changes.push({ item });
  }
}
