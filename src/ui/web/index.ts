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

export type { SealboxCost, SealboxInbox, SealboxTimeline, SealboxTree };

declare global {
  interface HTMLElementTagNameMap {
    "sealbox-tree": SealboxTree;
    "sealbox-timeline": SealboxTimeline;
    "sealbox-inbox": SealboxInbox;
    "sealbox-cost": SealboxCost;
  }
}
