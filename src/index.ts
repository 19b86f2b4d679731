export { localClient } from "./client/local.ts";
export { storeClient } from "./client/store.ts";
export type { Client, SessionClient, SessionSummary } from "./client/types.ts";
export type {
  AgentInbox,
  AnswerResult,
  DirectoryAnswer,
  Inbox,
  Permit,
  PermitSpec,
  PlanAnswer,
  QuestionAnswer,
  RequestSpec,
} from "./inbox/types.ts";
export type { Attachment } from "./mailbox/attachment-schema.ts";
export type { CustomEvents } from "./mailbox/custom-events.ts";
export { createMailbox } from "./mailbox/mailbox.ts";
export type { ErrorInfo } from "./mailbox/record-schema.ts";
export type { Answer, Coverage, InboxRequest, Question, RememberedRule } from "./mailbox/request-schema.ts";
export {
  type Envelope,
  type Message,
  type MessageKind,
  type MessageOf,
  parseEnvelope,
  type Route,
  type StoppedBy,
  type TodoItem,
  type Usage,
} from "./mailbox/schema.ts";
export { subjectOf } from "./mailbox/subject.ts";
export type {
  Gap,
  Mailbox,
  MailboxOptions,
  MailboxReader,
  MailboxTurn,
  Receiver,
  Subscription,
} from "./mailbox/types.ts";
export { createPolicy, type Decision, type Policy, type PolicyOptions } from "./policy/layer.ts";
export { gitSafe, readOnly } from "./policy/presets.ts";
export { loadPolicy } from "./policy/settings/load.ts";
export type { Touches } from "./policy/tool-call.ts";
export { listPrice } from "./pricing/list-price.ts";
export type { PriceTable } from "./pricing/price-table.ts";
export { defineAgent } from "./runtime/api/define-agent.ts";
export { createRuntime } from "./runtime/api/runtime.ts";
export type {
  AgentBody,
  AgentHandle,
  Context,
  Runtime,
  RuntimeOptions,
  Turn,
} from "./runtime/api/types.ts";
export type { BudgetStatus } from "./runtime/budgets/use.ts";
export { type DurableRuntime, type OpenRuntimeOptions, openRuntime } from "./runtime/host/open.ts";
export { startWorker, type Worker, type WorkerOptions } from "./runtime/host/worker/worker.ts";
export type {
  Budget,
  Mail,
  MailRecord,
  Outcome,
  OutcomeOf,
  Reply,
  RetryOptions,
} from "./runtime/kernel/parts/types.ts";
export type { AgentDefinition, SpawnOptions } from "./runtime/kernel/types.ts";
export type { ToolOptions, UsageReport } from "./runtime/verbs/types.ts";
export type { Store } from "./store/store.ts";
export type { Clock } from "./util/clock.ts";
export { type ErrorCode, SealboxError } from "./util/errors.ts";
export type { Feedback } from "./util/feedback.ts";
export type { WaitOptions } from "./util/wait.ts";
export type { Task } from "./views/board.ts";
export type { AgentStatus, Card, TreeView } from "./views/card.ts";
export type { CostQuery, CostReport } from "./views/cost-report.ts";
export type { MeterView } from "./views/meter.ts";
export type { RequestsView } from "./views/requests.ts";
export type { Spend } from "./views/spend.ts";
export type { TranscriptEntry, TranscriptPage } from "./views/transcript-types.ts";
export { createViews, type Snapshot, type Views } from "./views/views.ts";

// For those who write an adapter: what `ctx.external` takes and gives.

export type { ModelMessage, ModelPart } from "./mailbox/record-schema.ts";
export type { ExternalAgent } from "./runtime/api/types.ts";
export type { ModelCall } from "./runtime/verbs/record.ts";
