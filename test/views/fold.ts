import { createViews } from "sealbox";

export const spawned = (child_id, parent_id = "root", fields = {}) => ({
  kind: "child_spawned",
  parent_id,
  child_id,
  ...fields,
});
export const from = (agent_id, kind, fields = {}) => ({ kind, agent_id, ...fields });
export const started = (id) => from(id, "started", { agent_type: "worker" });

export const used = (id, source_id, usage = {}, fields = {}) =>
  from(id, "token_usage", {
    source_id,
    route: { provider: "test", model: "m" },
    usage: { input_tokens: 10, output_tokens: 0, ...usage },
    ...fields,
  });

export const opened = (agent_id, id, fields = {}) =>
  from(agent_id, "request_opened", {
    request: { id, agent_id, ancestors: [], kind: "approval", status: "pending", created_at: 0, ...fields },
  });
export const settled = (id, request_id, status = "resolved") =>
  from(id, "request_settled", { request_id, status });

/** Views with a `send` that numbers each message. Its time is its `seq`, unless `envelope` gives one. */
export function viewsFrom(snapshot) {
  const views = createViews(snapshot);
  let seq = snapshot?.seq ?? 0;
  const send = (message, envelope = {}) => views.apply({ seq: ++seq, at: seq, message, ...envelope });
  return { ...views, send };
}

export function fold(...messages) {
  const views = viewsFrom(undefined);
  for (const message of messages) views.send(message);
  return views;
}

/** New views that go on from a snapshot which has been stored as JSON. */
export const restored = (views) => viewsFrom(JSON.parse(JSON.stringify(views.snapshot())));
