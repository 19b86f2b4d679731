import type { Client } from "../client/types.ts";
import type { Clock } from "../util/clock.ts";
import type { Report } from "../util/errors.ts";
import type { Channel } from "./channel.ts";
import { Lane } from "./lane.ts";
import type { Ledger, Prompt, ThreadRecord } from "./ledger.ts";
import type { GatewayOptions } from "./types.ts";

/** What all the threads of a gateway share. */
export interface Shared {
  readonly client: Client;
  readonly channel: Channel;
  readonly ledger: Ledger;
  readonly clock: Clock;
  readonly report: Report;
  /** Aborted when the gateway closes. */
  readonly signal: AbortSignal;
  readonly listening: boolean;
  readonly onMessage: GatewayOptions["onMessage"];
}

export interface Thread {
  readonly shared: Shared;
  readonly id: string;
  record: ThreadRecord;
  /** By request id, oldest first. */
  readonly prompts: Map<string, Prompt>;
  // Four lanes, so that an answer waits neither for the turn that needs it nor for a rate limit.
  readonly incoming: Lane;
  readonly turns: Lane;
  readonly deliveries: Lane;
  readonly outgoing: Lane;
  /** Whether its last delivery left something undone. */
  behind: boolean;
}

export function createThread(shared: Shared, id: string): Thread {
  return {
    shared,
    id,
    record: { thread: id, seen: [] },
    prompts: new Map(),
    incoming: new Lane(),
    turns: new Lane(),
    deliveries: new Lane(),
    outgoing: new Lane(),
    behind: false,
  };
}
