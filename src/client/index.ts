export type { Attachment } from "../mailbox/attachment-schema.ts";
export type { CustomEvents } from "../mailbox/custom-events.ts";
export { createMailbox } from "../mailbox/mailbox.ts";
export type { PostedEvent } from "../mailbox/posted-event.ts";
export type { Answer, Coverage, InboxRequest } from "../mailbox/request-schema.ts";
export {
  type Envelope,
  type Message,
  type MessageKind,
  parseEnvelope,
  type StoppedBy,
} from "../mailbox/schema.ts";
export { subjectOf } from "../mailbox/subject.ts";
export type { Gap, Mailbox, Subscription } from "../mailbox/types.ts";
export type { Schedule } from "../schedules/types.ts";
export { SealboxError } from "../util/errors.ts";
export type { AgentActions } from "../views/actions.ts";
export type { ApprovalRecord } from "../views/approval-record.ts";
export type { Card } from "../views/card.ts";
export type { CostQuery, CostReport } from "../views/cost-report.ts";
export type { Spend } from "../views/spend.ts";
export type { Person } from "../views/terms.ts";
export type { TranscriptEntry, TranscriptPage } from "../views/transcript-types.ts";
export { createViews, type Snapshot, type Views } from "../views/views.ts";
export { approvalHistory } from "./approval-history.ts";
export { type FollowedSession, followSession } from "./follow.ts";
export { httpClient } from "./http.ts";
export type {
  AnswerResult,
  Client,
  ClientStats,
  Outcome,
  Overview,
  SessionClient,
  SessionStatus,
  SessionSummary,
} from "./types.ts";
