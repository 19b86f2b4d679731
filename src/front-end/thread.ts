import type { TextChannel } from "../mailbox/record-schema.ts";
import type { Envelope } from "../mailbox/schema.ts";
import { ROOT, subjectOf } from "../mailbox/subject.ts";
import { isFinal } from "../views/card.ts";
import { createViews } from "../views/views.ts";
import { isForHost } from "./answers.ts";
import type { AgentItem, AgentState, Ask, Change, Item, TextItem } from "./items.ts";
import { ToolCalls } from "./tool-calls.ts";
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
}

/** A fold of a session's log into what a chat shows of one agent and its descendants. */
export class Thread {
  readonly agentId: string;
  readonly views = createViews();
  readonly turn = new TurnState();
  /** By id, oldest first. */
  readonly items = new Map<string, Item>();
  readonly #members = new Map<string, Member>();
  readonly #asking = new Set<Ask>();
  #changes: Change[] = [];
  #seq = 0;

  constructor(agentId: string) {
    this.agentId = agentId;
  }

  get seq(): number {
    return this.#seq;
  }

  /** The conversation's own agent, once it is spawned. */
  get agent(): AgentState | undefined {
    return this.agentItem(this.agentId)?.state;
  }

  agentItem(id: string): AgentItem | undefined {
    return this.#members.get(id)?.item;
  }

  /** The calls whose requests are pending, oldest first. */
  get asking(): Ask[] {
    return [...this.#asking];
  }

  /** Folds in the next envelope, and gives what that changed. An agent's last change is its ending. */
  apply(envelope: Envelope): Change[] {
    const { seq, message } = envelope;
    this.#seq = seq;
    this.#changes = [];
    this.views.apply(envelope);
    const id = subjectOf(message) ?? ROOT;
    if (message.kind === "child_spawned") this.#spawn(seq, id, message.parent_id);
    const member = this.#members.get(id);
    if (!member) return [];
    if (!isFinal(member.item.state.status)) this.#follow(member, envelope);
    if (message.kind !== "text") this.#refresh(member.item);
    return this.#changes;
  }

  #follow(member: Member, envelope: Envelope): void {
    const { seq, message } = envelope;
    if (message.kind === "request_opened" && isForHost(message.request)) return;
    const own = member.item.state.id === this.agentId;
    const unsaid = own ? this.turn.apply(message) : undefined;
    if (message.kind === "text") this.#write(member, seq, message.channel ?? "answer", message.text);
    if (own && message.kind === "mail_sent" && message.from === ROOT) {
      for (const each of this.#members.values()) this.#endText(each);
      this.#put({ kind: "user", id: message.mail_id, seq, text: message.text });
    }
    for (const call of member.calls.apply(envelope)) {
      if (call.seq === seq) this.#endText(member);
      if (call.asking) this.#asking.add(call as Ask);
      else this.#asking.delete(call as Ask);
      this.#put(call);
    }
    if (!ENDS_TEXT.has(message.kind)) return;
    this.#endText(member);
    if (unsaid) this.#write(member, seq, "answer", unsaid);
    this.#endText(member);
  }

  #spawn(seq: number, id: string, parentId: string): void {
    const parent = this.#members.get(parentId);
    const state = this.#stateOf(id);
    if (!state || !(parent || id === this.agentId)) return;
    if (parent) this.#endText(parent);
    const item: AgentItem = { kind: "agent", id: `agent-${seq}`, seq, index: this.#members.size, state };
    this.#members.set(id, { item, calls: new ToolCalls(id) });
    this.#put(item);
  }

  #stateOf(id: string): AgentState | undefined {
    const card = this.views.tree.get(id);
    if (!card) return undefined;
    const { parent_id, type, label, status, summary, todo } = card;
    return { id, parent_id, type, label, status, summary, todo, usd: this.views.meter.own(id).usd };
  }

  #refresh(item: AgentItem): void {
    const state = this.#stateOf(item.state.id);
    if (!state || JSON.stringify(state) === JSON.stringify(item.state)) return;
    item.state = state;
    this.#put(item);
  }

  #write(member: Member, seq: number, channel: TextChannel, delta: string): void {
    if (member.text?.channel !== channel) this.#endText(member);
    const agentId = member.item.state.id;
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
    this.items.set(item.id, item);
    this.#changes.push({ item });
  }
}
