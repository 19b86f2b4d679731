import type { Envelope, Message, MessageOf, TeamMailKind } from "../mailbox/schema.ts";
import { ROOT } from "../mailbox/subject.ts";
import { defined } from "../util/json.ts";
import { clip } from "../util/text.ts";
import { type AgentStatus, isFinal } from "./card.ts";
import { Listeners, type View } from "./listeners.ts";
import type { TreeFold } from "./tree.ts";

/** One thing that was said within a team, or between a person and one of its agents. */
export interface TeamMessage {
  readonly seq: number;
  readonly at: number;
  /** An agent's id, or `root` for a person or the host. So is `to`. */
  readonly from: string;
  readonly to: string;
  readonly kind: TeamMailKind;
  /** Its first 1,000 characters. */
  readonly text: string;
  /** The names of its attachments. */
  readonly files?: readonly string[];
  /** How the sender ended, if that is what the message tells. */
  readonly status?: AgentStatus;
  /** The mail's id, until its recipient has read it. */
  readonly unread?: string;
  /** For mail from outside the team, such as a person's: its id, until it has a reply. */
  readonly unanswered?: string;
}

export interface MessagesSnapshot {
  /** The agents that have started a member, and their retries. */
  readonly leads: readonly string[];
  /** The last 200, oldest first. */
  readonly latest: readonly TeamMessage[];
  /** How many came before those. */
  readonly earlier: number;
}

export type MessagesView = View<MessagesSnapshot>;

const KEPT = 200;
const KEPT_CHARACTERS = 1000;

type Said = MessageOf<"mail_sent" | "mail_replied">;

/** Whether the message shows that there is a team. Until one has, the fold has nothing to do. */
export const isOfTeam = (message: Message): boolean =>
  (message.kind === "child_spawned" && message.member !== undefined) ||
  (message.kind === "mail_sent" && !!message.team);

/** Who said what to whom in a session's teams. Mail between agents that are in no team is left out. */
export class MessagesFold {
  readonly listeners = new Listeners();
  readonly #tree: TreeFold;
  readonly #leads = new Set<string>();
  #latest: TeamMessage[] = [];
  #earlier = 0;
  #snapshot: MessagesSnapshot | undefined;

  readonly view: MessagesView = {
    subscribe: this.listeners.subscribe,
    snapshot: () => {
      this.#snapshot ??= { leads: [...this.#leads], latest: [...this.#latest], earlier: this.#earlier };
      return this.#snapshot;
    },
  };

  constructor(tree: TreeFold) {
    this.#tree = tree;
  }

  get size(): number {
    return this.#latest.length;
  }

  restore({ leads, latest, earlier }: MessagesSnapshot): void {
    this.#latest = [...latest];
    this.#earlier = earlier;
    for (const id of leads) this.#leads.add(id);
  }

  apply(envelope: Envelope): void {
    const { message } = envelope;
    if (message.kind === "child_spawned") this.#spawn(message);
    else if (message.kind === "mail_sent") this.#send(envelope, message);
    else if (message.kind === "mail_read") this.#settle(message, "unread");
    else if (message.kind === "mail_replied") {
      const asked = this.#settle(message, "unanswered");
      if (asked) this.#add(envelope, message, { from: asked.to, to: asked.from, kind: "reply" });
    }
  }

  /** The tree has dropped this agent's card. */
  drop(agentId: string): void {
    if (this.#leads.delete(agentId)) this.#touch();
  }

  #spawn({ parent_id, child_id, member, retry_of = "" }: MessageOf<"child_spawned">): void {
    const before = this.#leads.size;
    if (member !== undefined) this.#leads.add(parent_id);
    if (this.#leads.has(retry_of)) this.#leads.add(child_id);
    if (this.#leads.size > before) this.#touch();
  }

  #send(envelope: Envelope, message: MessageOf<"mail_sent">): void {
    const { agent_id: to, from, team, mail_id } = message;
    const toMember = this.#tree.node(to)?.member !== undefined;
    if (!team && !toMember && !(from === ROOT && this.#leads.has(to))) return;
    const status = team === "outcome" || team === "ended" ? this.#tree.view.status(from) : undefined;
    const fields = defined({
      status: status && isFinal(status) ? status : undefined,
      unanswered: team ? undefined : mail_id,
    });
    this.#add(envelope, message, { from, to, kind: team ?? "mail", unread: mail_id, ...fields });
  }

  #add({ seq, at }: Envelope, said: Said, fields: Omit<TeamMessage, "seq" | "at" | "text">): void {
    const files = defined({ files: said.attachments?.map(({ name }) => name) });
    this.#latest.push({ seq, at, text: clip(said.text, KEPT_CHARACTERS), ...fields, ...files });
    if (this.#latest.length > KEPT) {
      this.#latest.shift();
      this.#earlier++;
    }
    this.#touch();
  }

  /** Takes `field` off the message of this mail, and gives that message if it had the field. */
  #settle(
    { agent_id, mail_id }: MessageOf<"mail_read" | "mail_replied">,
    field: "unread" | "unanswered",
  ): TeamMessage | undefined {
    const index = this.#latest.findLastIndex((each) => each[field] === mail_id && each.to === agent_id);
    if (index < 0) return undefined;
    const { [field]: _, ...settled } = this.#latest[index] as TeamMessage;
    this.#latest[index] = settled;
    this.#touch();
    return settled;
  }

  #touch(): void {
    this.#snapshot = undefined;
    this.listeners.changed = true;
  }
}
