import type { Attachment } from "../mailbox/attachment-schema.ts";
import type { TextChannel } from "../mailbox/record-schema.ts";
import type { InboxRequest } from "../mailbox/request-schema.ts";
import type { Card } from "../views/card.ts";

interface Placed {
  /** The same whenever the log is read. */
  readonly id: string;
  /** That of the envelope which began it. */
  readonly seq: number;
}

/** A mail from the host to the conversation's agent. Its `id` is the mail's. */
export interface UserItem extends Placed {
  readonly kind: "user";
  readonly text: string;
  readonly attachments: readonly Attachment[];
  /** The `seq` at which its place in the conversation begins: its own, or that of the first mail which it replaces. */
  readonly since: number;
  /** The edit or the regeneration that has taken its place. */
  replacedBy?: UserItem;
  stopped?: true;
  /** Earlier turns gave way to the model's context in its turn. */
  leftOut?: { readonly turns: number; readonly summarised: boolean };
}

/** A stretch of one agent's text on one channel. */
export interface TextItem extends Placed {
  readonly kind: "text";
  readonly agentId: string;
  readonly channel: TextChannel;
  text: string;
  open: boolean;
}

export type ToolEnd =
  /** `allowed` is for a request that was granted, when the log tells of no run. */
  | { readonly status: "succeeded" | "allowed"; readonly result?: unknown }
  | { readonly status: "failed" | "denied"; readonly why: string };

/** A tool call. A request is one too, since both protocols ask through tool calls. */
export interface ToolItem extends Placed {
  readonly kind: "tool";
  readonly agentId: string;
  readonly name: string;
  /** Known only from a request, or with `record`. */
  input: unknown;
  readonly request?: InboxRequest;
  /** Its request is not put to the person, who is told the call and how it ended, and nothing that staff read or wrote. */
  readonly forStaff?: boolean;
  /** The front end runs it, and the output is the answer to its request. */
  readonly byClient?: boolean;
  /** Whether its request is pending. */
  asking: boolean;
  end?: ToolEnd;
}

/** A call whose request waits for the person at the front end. */
export type Ask = ToolItem & { readonly request: InboxRequest };

/** What a front end is told of an agent. `usd` is its own spend. */
export type AgentState = Pick<Card, "id" | "parent_id" | "type" | "label" | "status" | "summary" | "todo"> & {
  readonly usd: number;
};

export interface AgentItem extends Placed {
  readonly kind: "agent";
  state: AgentState;
}

export type Item = UserItem | TextItem | ToolItem | AgentItem;

/** An item is new or has changed. A text has a `delta`, which is what it gained, unless it has just ended. */
export interface Change {
  readonly item: Item;
  readonly delta?: string;
}
