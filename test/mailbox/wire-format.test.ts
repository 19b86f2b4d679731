import { parseEnvelope } from "sealbox";
import { describe, expect, test } from "vitest";

const parse = (message) => parseEnvelope({ seq: 1, at: 0, message });
const refusal = (words) =>
  expect.objectContaining({ code: "invalid", message: expect.stringMatching(words) });

const agent_id = "a";
const call = { agent_id, tool_name: "Bash", call_id: "c", request_id: "r" };
const errors = [
  { name: "Error", message: "m", code: "EIO", stack: "at f" },
  { name: "Error", message: "", code: 429 },
];
const attachment = { id: `att_${"0f".repeat(16)}`, name: "a.png", media_type: "image/png", size: 3 };
const attachments = [attachment];
const budget = { tokens: 1, usd: 0.5, tool_calls: 0, warn_at: 0.8, on_limit: "ask" };
const touches = { commands: ["ls"], reads: ["a"], writes: ["b"], lists: ["c"] };
const coverage = { tool: "Bash", literal: "ls", rule: "Bash(ls *)", touches, ignores: ["timeout"], cwd: "/" };
const rule = {
  ...coverage,
  id: "rule_1",
  shape: { command: "command", path: "file" },
  remember: "always",
  session: "s",
  by: "ann",
  created_at: 0,
};
const allow = {
  behavior: "allow",
  remember: "session",
  mode: "edit",
  path: "/a",
  writable: true,
  attachments,
};
const execution = { status: "not_run", why: "A rule denies it." };
const question = {
  id: "q1",
  text: "Which?",
  options: [{ label: "This", description: "The first" }],
  multi: true,
  initial: ["This"],
};
const request = {
  ...{ id: "r", session: "s", agent_id, ancestors: ["p"], kind: "approval", status: "pending" },
  ...{ title: "t", body: "", preview: "", why: "", options: ["allow"], inbox: "default" },
  ...{ visibility: "inline", response_capability: "live", created_at: 0, seq: 1, asked_by: "mode" },
  ...{ saves: { exact: coverage, suggested: coverage }, touches, execution, questions: [question] },
};
const route = { provider: "openai", model: "gpt", billing_mode: "local" };
const todo = { items: [{ id: 1, content: "c", status: "pending" }], completion_pct: 0, in_progress_id: "1" };

/** One message of each kind, as another process would write it. */
const MESSAGES = {
  child_spawned: {
    parent_id: "root",
    child_id: "a",
    detached: true,
    retry_of: "b",
    budget,
    tags: { k: "v" },
  },
  started: { agent_id, agent_type: "coder" },
  progress: { agent_id, status: "Reading" },
  text: { agent_id, text: "Hi", channel: "answer" },
  tool_call_started: { ...call, step: 0 },
  tool_call_completed: { ...call, step: 1, ok: false, error: errors },
  tool_call_denied: { ...call, why: "No." },
  model_call_started: { agent_id, model: "gpt", prompt: [{ from: 0, count: 2 }] },
  model_call_completed: { agent_id, started_seq: 1, ok: true, source_id: "u", finish_reason: "stop" },
  recorded: { agent_id, type: "error", error: errors },
  work_state: { agent_id, todo },
  task_changed: {
    ...{ agent_id, board: "lead" },
    task: {
      id: "2",
      title: "T",
      description: "D",
      status: "completed",
      blocked_by: ["1"],
      owner: "a",
      result: "R",
    },
  },
  token_usage: {
    ...{ agent_id, source_id: "u", route, usage: { input_tokens: 2, output_tokens: 0, web_searches: 1 } },
    ...{ cost_nanousd: 5, cache_savings_nanousd: -1, dropped: { under: "p", tags: { k: "v" } } },
  },
  budget_changed: { agent_id, budget, by: "ann" },
  step_completed: { agent_id, step_id: "s", ok: true, duration_ms: 0.5 },
  waiting: { agent_id, waiting_for: "mail" },
  interrupted: { agent_id, reason: "Stop." },
  detached: { agent_id },
  completed: { agent_id, summary: "Done" },
  failed: { agent_id, error: "Broke", stopped_by: "stall", causes: errors },
  cancelled: { agent_id, reason: "Stop." },
  request_opened: { agent_id, request },
  request_settled: {
    agent_id,
    request_id: "r",
    status: "resolved",
    answer: allow,
    remembered: rule,
    execution,
  },
  attached: { agent_id, attachment },
  mail_sent: { agent_id, mail_id: "m", from: "root", text: "Hi", attachments },
  mail_read: { agent_id, mail_id: "m" },
  mail_replied: { agent_id, mail_id: "m", text: "Hi", attachments },
  checkpointed: { agent_id },
  rule_remembered: { agent_id, rule },
  rule_revoked: { agent_id, rule },
  custom: { agent_id, name: "mine" },
};

/** The sample of a kind, with `value` at a dotted path. */
function changed(kind, path, value) {
  const message = JSON.parse(JSON.stringify({ kind, ...MESSAGES[kind] }));
  const keys = path.split(".");
  keys.slice(0, -1).reduce((inner, key) => inner[key], message)[keys.at(-1)] = value;
  return message;
}

const pathsOf = (value, above = []) =>
  Object.entries(value).flatMap(([key, inner]) =>
    typeof inner === "object" ? pathsOf(inner, [...above, key]) : [[...above, key].join(".")],
  );

describe("parseEnvelope", () => {
  test.each(Object.keys(MESSAGES))(
    "takes a %s, and names any field of it that has the wrong type",
    (kind) => {
      const message = { kind, ...MESSAGES[kind] };
      expect(parse(message).message).toEqual(message);
      for (const path of pathsOf(MESSAGES[kind])) {
        const field = new RegExp(`${kind} message\\. ${path.split(".")[0]}`);
        expect(() => parse(changed(kind, path, {})), path).toThrow(refusal(field));
      }
    },
  );

  test.each(["turn_started", "turn_completed"])("takes a %s, which is about no agent", (kind) => {
    expect(parse({ kind }).message).toEqual({ kind });
  });

  test.each([
    ["budget_changed", "budget.on_limit", "stop ask"],
    ["text", "channel", "answer thought"],
    ["recorded", "type", "input value error"],
    ["work_state", "todo.items.0.status", "pending in_progress completed cancelled"],
    ["token_usage", "route.billing_mode", "metered subscription local unknown"],
    ["waiting", "waiting_for", "person agent mail timer limiter budget"],
    ["failed", "stopped_by", "token_budget usd_budget tool_budget unpriced_model deadline stall"],
    ["request_opened", "request.kind", "approval question plan directory notification"],
    ["request_opened", "request.status", "pending resolved cancelled expired"],
    ["request_opened", "request.visibility", "inline inbox"],
    ["request_opened", "request.response_capability", "live message not_resumable"],
    ["request_opened", "request.asked_by", "mode rule force unreadable"],
    ["request_settled", "status", "resolved cancelled expired"],
    ["request_settled", "answer.behavior", "allow deny"],
    ["request_settled", "answer.remember", "session always"],
    ["request_settled", "execution.status", "pending running succeeded failed not_run unknown"],
    ["rule_remembered", "rule.remember", "session always"],
  ])("in a %s, %s is one of: %s", (kind, path, values) => {
    for (const value of values.split(" ")) parse(changed(kind, path, value));
    expect(() => parse(changed(kind, path, "other"))).toThrow(refusal(path));
  });

  test.each([
    ["token_usage", "route.dispatched_at", "2026-01-02T03:04:05+01:00"],
    ["model_call_started", "prompt.0", { number: 0, message: { role: "user" } }],
    ["request_settled", "answer.answers", { one: "a", many: ["a", "b"], none: [] }],
    ["rule_revoked", "rule.arguments", { sandbox: false }],
    ["attached", "attachment.media_type", "application/vnd.api+json; charset=utf-8"],
    ["attached", "attachment.name", "n".repeat(255)],
    ["mail_sent", "attachments", Array(32).fill(attachment)],
  ])("in a %s, takes this %s", (kind, path, value) => {
    const message = changed(kind, path, value);
    expect(parse(message).message).toEqual(message);
  });

  test.each([
    ["token_usage", "usage.input_tokens", 1.5, /whole number of tokens/],
    ["token_usage", "usage.input_tokens", -1, /cannot be negative.*includes cached/],
    ["token_usage", "route.provider", "", /route\.provider/],
    ["child_spawned", "tags", { customer: "acme", seats: 5 }, /tags.*values are strings/],
    ["child_spawned", "tags", ["acme"], /tags.*values are strings/],
    ["model_call_started", "prompt.0", { number: -1, message: "m" }, /prompt\.0/],
    ["request_settled", "answer.answers", { one: "a", many: ["a", 2] }, /answers.*each question's id/],
    ["request_settled", "answer.answers", ["a"], /answers.*each question's id/],
    ["request_settled", "answer", { behavior: "deny", cancel_agent: "yes" }, /cancel_agent/],
    ["rule_revoked", "rule.arguments", "ls", /arguments: expected an object/],
    ["attached", "attachment.id", `../${attachment.id}`, /id of an attachment/],
    ["attached", "attachment.id", `${attachment.id}/..`, /id of an attachment/],
    ["attached", "attachment.media_type", "png", /media type, such as/],
    ["attached", "attachment.media_type", "X: y\nimage/png", /media type, such as/],
    ["attached", "attachment.media_type", "image/png;\nX: y", /media type, such as/],
    ["attached", "attachment.name", "", /attachment\.name/],
    ["attached", "attachment.name", "n".repeat(256), /attachment\.name/],
    ["mail_sent", "attachments", Array(33).fill(attachment), /attachments.*32/],
  ])("in a %s, refuses a wrong %s (%#)", (kind, path, value, words) => {
    expect(() => parse(changed(kind, path, value))).toThrow(refusal(words));
  });
});
