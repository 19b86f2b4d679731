import type * as FastCheck from "fast-check";
import type { Message, MessageKind, TodoItem } from "../mailbox/schema.ts";

type Arbitrary<T> = FastCheck.Arbitrary<T>;
/** What both `import fc from` and `import * as fc from` give. */
export type Fc = Omit<typeof FastCheck, "default">;
type Fields = Record<string, Arbitrary<unknown>>;

/** Text that must stay text wherever it is shown. */
const AWKWARD = [
  "\u001b[2J",
  "<b>&amp;",
  "=1+1",
  "@everyone",
  "\u202eright",
  "a\r\nb",
  "\0",
  "__proto__",
  "漢字🙂",
];

export function messages(fc: Fc): {
  message: Arbitrary<Message>;
  todoItems: Arbitrary<TodoItem[]>;
} {
  const { constant, constantFrom: oneOf } = fc;
  const record = (required: Fields, optional: Fields = {}): Arbitrary<object> =>
    fc.record({ ...required, ...optional }, { requiredKeys: Object.keys(required), noNullPrototype: true });
  const text = fc.oneof(fc.string(), oneOf(...AWKWARD));
  const few = (prefix: string): Arbitrary<string> => fc.nat(3).map((n) => `${prefix}${n}`);
  const [agent, count, flag] = [few("a"), fc.nat(1000), fc.boolean()];
  const data = fc.jsonValue({ maxDepth: 2 }).map((value) => JSON.parse(JSON.stringify(value)) as unknown);
  const todoItems = fc.array(
    record({
      id: fc.nat(9),
      content: text,
      status: oneOf("pending", "in_progress", "completed", "cancelled"),
    }),
    { maxLength: 4 },
  ) as Arbitrary<TodoItem[]>;
  const usage = fc.tuple(count, count, count).map(([fresh, cached, output]) => ({
    input_tokens: fresh + cached,
    prompt_cache_hit_tokens: cached,
    output_tokens: output,
  }));
  const details: Record<string, Fields> = {
    approval: { tool: text, input: data, options: constant(["allow", "deny"]) },
    question: { questions: text.map((words) => [{ id: "q", text: `${words}?` }]) },
    plan: {},
    directory: { path: text, writable: flag },
    notification: {},
  };
  const request = fc.oneof(
    ...Object.entries(details).map(([kind, fields]) =>
      record({
        id: few("req"),
        session: constant("default"),
        ancestors: constant([]),
        kind: constant(kind),
        status: constant("pending"),
        title: text,
        body: text,
        preview: constant(kind),
        why: text,
        options: constant([]),
        inbox: constant("default"),
        visibility: oneOf("inline", "inbox"),
        response_capability: constant("live"),
        created_at: count,
        seq: count,
        ...fields,
      }),
    ),
  );
  const rule = record({
    id: few("rule"),
    tool: text,
    literal: text,
    cwd: constant("/"),
    remember: oneOf("session", "schedule", "always"),
    session: constant("default"),
    created_at: count,
  });
  const about = (required: Fields = {}, optional?: Fields): Arbitrary<object> =>
    record({ agent_id: agent, ...required }, optional);
  const call = { tool_name: text, step: fc.nat(3) };
  const link = { call_id: text, request_id: few("req") };
  const attachment = fc.record(
    {
      id: fc.stringMatching(/^att_[0-9a-f]{32}$/),
      name: fc.string({ minLength: 1 }),
      media_type: oneOf("image/png", "text/plain"),
      size: fc.nat(),
    },
    { noNullPrototype: true },
  );
  const errors = fc.array(record({ name: text, message: text }, { code: text, stack: text }), {
    maxLength: 3,
  });
  const promptItem = fc.oneof(
    record({ from: count, count: fc.integer({ min: 1, max: 9 }) }),
    record({ number: count, message: record({ role: text, content: data }) }),
  );
  const tags = record({}, { team: text, customer: text });
  const byKind: Record<MessageKind, Arbitrary<object>> = {
    child_spawned: record(
      { parent_id: fc.oneof(constant("root"), agent), child_id: agent },
      { agent_type: text, label: text, detached: flag, retry_of: agent, tags },
    ),
    started: about({ agent_type: text }),
    progress: about({ status: text }),
    text: about({ text }, { channel: oneOf("answer", "thought") }),
    model_call_started: about({ prompt: fc.array(promptItem, { maxLength: 3 }) }, { model: text }),
    model_call_completed: about(
      { started_seq: fc.nat(20), ok: flag },
      { reply: data, source_id: few("call"), error: errors },
    ),
    recorded: about({ type: oneOf("input", "value", "error") }, { data, error: errors }),
    tool_call_started: about(call, { ...link, input: data }),
    tool_call_completed: about({ ...call, ok: flag }, { ...link, result: data, error: errors }),
    tool_call_denied: about({ tool_name: text, why: text }, link),
    work_state: about({}, { todo: record({ items: todoItems, completion_pct: fc.nat(100) }) }),
    task_changed: about({
      board: few("board"),
      task: record(
        {
          id: few("task"),
          title: text,
          status: oneOf("pending", "in_progress", "completed", "cancelled"),
          blocked_by: fc.array(few("task"), { maxLength: 2 }),
        },
        { owner: text, result: text },
      ),
    }),
    token_usage: about(
      {
        source_id: few("call"),
        route: record({ provider: few("p"), model: text.map((name) => name || "m") }),
        usage,
      },
      {
        cost_nanousd: fc.nat(1e9),
        cache_savings_nanousd: fc.integer({ min: -1e9, max: 1e9 }),
        unpriced: text,
        incomplete: flag,
        mail_id: few("mail"),
        dropped: record({ under: agent }, { tags }),
      },
    ),
    budget_changed: about(
      {
        budget: record({}, { tokens: count, usd: count, tool_calls: count, on_limit: oneOf("stop", "ask") }),
      },
      { by: text },
    ),
    step_completed: about({ step_id: text, ok: flag }, { result: data, error: errors }),
    waiting: about({}, { waiting_for: oneOf("agent", "mail", "event", "timer", "limiter", "budget") }),
    interrupted: about({ reason: text }),
    detached: about(),
    completed: about({ summary: text }),
    failed: about({ error: text }, { causes: errors, stopped_by: oneOf("deadline", "token_budget") }),
    cancelled: about({}, { reason: text }),
    request_opened: fc
      .tuple(agent, request)
      .map(([agent_id, fields]) => ({ agent_id, request: { ...fields, agent_id } })),
    request_voted: about({
      request_id: few("req"),
      vote: record({
        by: text,
        at: count,
        revision: fc.constant(0),
        inboxes: fc.array(text, { maxLength: 2 }),
      }),
    }),
    request_settled: about(
      { request_id: few("req"), status: oneOf("resolved", "cancelled", "expired") },
      { answer: record({ behavior: oneOf("allow", "deny") }, { message: text }), by: text },
    ),
    attached: about({ attachment }),
    mail_sent: about(
      { mail_id: few("mail"), from: agent, text },
      { attachments: fc.array(attachment, { maxLength: 2 }) },
    ),
    mail_cancelled: about({ mail_id: few("mail") }),
    mail_read: about({ mail_id: few("mail") }),
    mail_replied: about({ mail_id: few("mail"), text }),
    event_posted: about({ event_id: few("event"), topic: text }),
    event_taken: about({ event_id: few("event"), topic: text }),
    event_set_aside: about({ event_id: few("event"), topic: text, why: text }),
    checkpointed: about(),
    rule_remembered: about({ rule }),
    rule_revoked: about({ rule }),
    custom: about({ name: text }, { data }),
    turn_started: constant({}),
    turn_completed: constant({}),
  };
  const kinds = Object.entries(byKind).map(([kind, fields]) =>
    fields.map((rest) => ({ kind, ...rest }) as Message),
  );
  return { message: fc.oneof(...kinds), todoItems };
}
