import type { Client } from "../../client/types.ts";
import { SealboxCost } from "./cost.ts";
import { SealboxInbox } from "./inbox.ts";
import { RequestCard } from "./request-card.ts";
import { define } from "./session-element.ts";
import { SealboxTimeline } from "./timeline.ts";
import { SealboxTree } from "./tree.ts";

define("sealbox-request", RequestCard);
define("sealbox-tree", SealboxTree);
define("sealbox-timeline", SealboxTimeline);
define("sealbox-inbox", SealboxInbox);
define("sealbox-cost", SealboxCost);

export interface SealboxElement extends HTMLElement {
  client: Client | undefined;
  /** Also an attribute. */
  session: string | undefined;
  /** Hides what would answer or cancel. Also an attribute. */
  readonly: boolean;
}

declare global {
  interface HTMLElementTagNameMap {
    "sealbox-tree": SealboxElement;
    "sealbox-timeline": SealboxElement;
    "sealbox-inbox": SealboxElement;
    "sealbox-cost": SealboxElement & { budget: number | undefined };
  }
}
