import type PQueue from "p-queue";
import type { Client } from "../client/types.ts";
import type { InboxRequest } from "../mailbox/request-schema.ts";
import type { Clock } from "../util/clock.ts";
import type { ReportWithId } from "../util/error-ids.ts";
import type { Report } from "../util/errors.ts";
import type { Channel } from "./channel.ts";
import type { GatewayStore, Prompt, ThreadRecord } from "./gateway-store.ts";
import type { People } from "./people.ts";
import { serialQueue } from "./queue.ts";
import type { GatewayOptions } from "./types.ts";

/** What all the threads of a gateway share. */
export interface GatewayContext {
  readonly client: Client;
  readonly channel: Channel;
  readonly store: GatewayStore;
  readonly clock: Clock;
  readonly people: People;
  readonly report: Report;
  readonly reportWithId: ReportWithId;
  /** Aborted when the gateway closes. */
  readonly signal: AbortSignal;
  /** Whether replies are read. If not, prompts have no buttons. */
  readonly listening: boolean;
  readonly onMessage: GatewayOptions["onMessage"];
}

export interface Thread {
  readonly context: GatewayContext;
  readonly id: string;
  record: ThreadRecord;
  /** The requests that were posted here, by request id, oldest first. */
  readonly prompts: Map<string, Prompt>;
  /** Requests too long for a prompt that someone has had posted in full. Not stored: after a restart, they ask again. */
  readonly shownInFull: Set<string>;
  /** The request whose prompt is on its way. People may see it before the service confirms the post. */
  posting: InboxRequest | undefined;
  // Separate queues, so that an answer waits neither for the turn that needs it nor for a rate limit.
  /** Messages and button presses from people. */
  readonly incoming: PQueue;
  /** Calls of the host's `onMessage`. */
  readonly turns: PQueue;
  /** Passes that compare the thread's prompts with the pending requests, and replies to `more` and `show`. */
  readonly deliveries: PQueue;
  /** Posts and edits. */
  readonly outgoing: PQueue;
  /** Whether the next poll must run a delivery even if no session changed, as after a failed post. */
  needsDelivery: boolean;
}

export function createThread(context: GatewayContext, id: string): Thread {
  return {
    context,
    id,
    record: { thread: id, seen: [] },
    prompts: new Map(),
    shownInFull: new Set(),
    posting: undefined,
    incoming: serialQueue(),
    turns: serialQueue(),
    deliveries: serialQueue(),
    outgoing: serialQueue(),
    needsDelivery: false,
  };
}
