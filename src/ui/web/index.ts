import type { Client } from "../../client/types.ts";
import { SealboxAgent } from "./agents/agent.ts";
import { AttachmentView } from "./agents/attachment.ts";
import { AgentControls } from "./agents/controls.ts";
import { SealboxCost } from "./agents/cost.ts";
import { MailForm } from "./agents/mail-form.ts";
import { SealboxTimeline } from "./agents/timeline.ts";
import { TranscriptView } from "./agents/transcript.ts";
import { SealboxTree } from "./agents/tree.ts";
import { UntakenEvents } from "./agents/untaken.ts";
import { define } from "./parts/define.ts";
import type { Link, LinkTarget } from "./parts/links.ts";
import { SealboxInbox } from "./requests/inbox.ts";
import { RequestCard } from "./requests/request-card.ts";
import { RequestList } from "./requests/request-list.ts";
import { SealboxRequests } from "./scope/requests.ts";
import { SealboxRules } from "./scope/rules.ts";
import { SealboxSchedules } from "./scope/schedules.ts";
import { SealboxSessions } from "./scope/sessions.ts";
import { SealboxSpend } from "./scope/spend.ts";
import { SealboxStats } from "./scope/stats.ts";
import { SealboxTeam } from "./team/team.ts";

// The parts of the elements below. They are not for use on their own.
define("sealbox-request", RequestCard);
define("sealbox-request-list", RequestList);
define("sealbox-agent-controls", AgentControls);
define("sealbox-mail-form", MailForm);
define("sealbox-attachment", AttachmentView);
define("sealbox-transcript", TranscriptView);

define("sealbox-tree", SealboxTree);
define("sealbox-timeline", SealboxTimeline);
define("sealbox-team", SealboxTeam);
define("sealbox-inbox", SealboxInbox);
define("sealbox-cost", SealboxCost);
define("sealbox-agent", SealboxAgent);
define("sealbox-requests", SealboxRequests);
define("sealbox-sessions", SealboxSessions);
define("sealbox-rules", SealboxRules);
define("sealbox-schedules", SealboxSchedules);
define("sealbox-events", UntakenEvents);
define("sealbox-spend", SealboxSpend);
define("sealbox-stats", SealboxStats);

export type { LinkTarget };

/** An element that shows something across all of a client's sessions. */
export interface SealboxScopeElement extends HTMLElement {
  client: Client | undefined;
  /** Hides what would answer or cancel. Also an attribute. */
  readonly: boolean;
  /** The address at which your app shows a session, an agent or a request. Without it, their names are plain text. */
  link?: Link | undefined;
}

export interface SealboxElement extends SealboxScopeElement {
  /** Also an attribute. */
  session: string | undefined;
}

declare global {
  interface HTMLElementTagNameMap {
    "sealbox-tree": SealboxElement;
    "sealbox-timeline": SealboxElement;
    "sealbox-team": SealboxElement;
    "sealbox-inbox": SealboxElement & { agent?: string | undefined; request?: string | undefined };
    "sealbox-cost": SealboxElement & { budget: number | undefined };
    "sealbox-agent": SealboxElement & { agent: string | undefined };
    "sealbox-requests": SealboxScopeElement;
    "sealbox-sessions": SealboxScopeElement & { current: string | undefined };
    "sealbox-rules": SealboxScopeElement;
    "sealbox-schedules": SealboxScopeElement;
    "sealbox-events": SealboxElement;
    "sealbox-spend": SealboxScopeElement;
    "sealbox-stats": SealboxScopeElement;
  }
}
