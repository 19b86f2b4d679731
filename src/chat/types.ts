import type { Client, Store } from "../client/types.ts";
import type { Clock } from "../util/clock.ts";
import type { Channel, InboundMessage } from "./channel.ts";

/** What a thread shows: all the requests of a session, or the unattended requests of a named inbox, with those that escalate to it. */
export type Binding = { readonly session: string } | { readonly inbox: string };

/** Someone who may answer and start turns. */
export interface ChatPerson {
  /** Such as `slack:U123`. */
  readonly id: string;
  /** Their name on approvals. Give the one that they have elsewhere, so that they count as one person. Default: `id`. */
  readonly by?: string | undefined;
  /** They answer these inboxes, and no other. Without it, they answer all but the calls that `policy.approvals` matches. */
  readonly inboxes?: readonly string[] | undefined;
}

/** A message that answers no request. */
export interface ChatTurn {
  readonly thread: string;
  readonly text: string;
  readonly from: InboundMessage["from"];
  /** The person's name on approvals. Pass it as `by` to `spawn`, `enqueue` or `send`, so that they cannot allow their own calls. */
  readonly by: string;
  /** `undefined` in a thread that is not bound. */
  readonly binding: Binding | undefined;
  /** Aborted when the gateway closes. */
  readonly signal: AbortSignal;
}

export interface GatewayOptions {
  /** Where the requests come from, such as `storeClient(store)`. */
  readonly client: Client;
  /** Where they are posted, such as `chatSdkChannel(chat)`. Its `maxLength` is at least 1,000. */
  readonly channel: Channel;
  /** Those who may answer and start turns, or only their ids. Everyone else is ignored. */
  readonly people: readonly (string | ChatPerson)[];
  /** `outbound` posts and takes nothing in; `disabled` does neither. Default `two-way`. */
  readonly mode?: "two-way" | "outbound" | "disabled" | undefined;
  /**
   * Gets each message that answers no request, one at a time for each thread, with up to 20 waiting. Its text is the
   * reply. If it throws, the thread gets only an id, and `onError` the error. With it, a thread that is bound to a
   * session also gets what that session's `chatAgent` says about its team's news. Default: such messages are ignored.
   */
  readonly onMessage?: ((turn: ChatTurn) => string | undefined | Promise<string | undefined>) | undefined;
  /** Keeps bindings and what was posted. Without it, they last as long as the gateway. */
  readonly store?: Store | undefined;
  /** The store's scope. Default `default`. */
  readonly scope?: string | undefined;
  /** Tells apart gateways that share a scope. Run one process for each name. Default `default`. */
  readonly name?: string | undefined;
  /** How often to look for changes, in milliseconds. Default 1,000. */
  readonly pollMs?: number | undefined;
  /** For tests. Default: the system's. */
  readonly clock?: Clock | undefined;
  /** Told of failed turns, and of failures of the channel, client and store. By default they are logged. */
  readonly onError?: ((error: unknown) => unknown) | undefined;
}

export interface Gateway extends AsyncDisposable {
  /** Replaces the thread's binding, durably. The session need not exist yet. */
  bind(thread: string, binding: Binding): Promise<void>;
  /** Resolves with whether it was bound. Its prompts can no longer be answered from there. */
  unbind(thread: string): Promise<boolean>;
  /** By thread. */
  bindings(): ReadonlyMap<string, Binding>;
  /** Looks for changes now, and resolves once all that is due is posted or has failed. It waits out rate limits. */
  flush(): Promise<void>;
  /** Stops listening, aborts turns and records posts in flight. Requests, the channel and the store stay open. */
  close(): Promise<void>;
}
