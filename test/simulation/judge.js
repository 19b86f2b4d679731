// What must hold after any run, given what its processes were told and what the store holds.
import assert from "node:assert/strict";
import { createViews, parseEnvelope, storeClient } from "sealbox";
import { checkLog } from "sealbox/testing";

const json = (value) => JSON.parse(JSON.stringify(value));
export const ofKind = (log, kind) =>
  log.map(({ message }) => message).filter((message) => message.kind === kind);

async function judgeTools(runs, requests) {
  const before = new Map();
  for (const { id, tool, idempotent, committed } of runs) {
    const [seq, nth] = [await committed, (before.get(id) ?? 0) + 1];
    before.set(id, nth);
    const allows = requests.filter(
      (request) => request.input === id && request.answer?.behavior === "allow" && request.settled_seq <= seq,
    );
    assert.notEqual(tool, "Delete", `${id} ran against a deny rule`);
    if (tool === "Write") assert.ok(allows.length > 0, `${id} ran before an allow was committed`);
    const warned = allows.filter(({ why }) => why.includes("may have run")).length;
    assert.ok(idempotent || nth <= 1 + warned, `${id} ran again without a warning`);
  }
}

function judgeSpend(log, meter) {
  const calls = new Map();
  for (const { source_id, usage } of ofKind(log, "token_usage"))
    calls.set(source_id, Math.max(usage.input_tokens, calls.get(source_id) ?? 0));
  const tokens = [...calls.values()].reduce((sum, each) => sum + each, 0);
  const { calls: count, input_tokens, usd } = meter.total();
  assert.deepEqual(
    [count, input_tokens, usd],
    [calls.size, tokens, tokens / 1000],
    "a call is not counted once",
  );
}

function judgeMail(log, sent) {
  const mails = ofKind(log, "mail_sent").filter(({ text }) => text.startsWith("from outside"));
  assert.equal(new Set(mails.map(({ text }) => text)).size, mails.length, "a command was applied twice");
  for (const { id, text } of sent)
    assert.equal(mails.find(({ mail_id }) => mail_id === id)?.text, text, "an acknowledged mail is lost");
}

export const logOf = (store, session) => store.events({ scope: "default", session }, 0, 1e6);

export function judgeProblems([first]) {
  if (first) throw first instanceof Error ? first : new Error(first);
}

/** For a session whose agents have all ended. `won` are the answers, and `sent` the mails, that were acknowledged. */
export async function judgeSession(store, name, { won, sent }) {
  const log = await logOf(store, name);
  const violation = checkLog(log.map(parseEnvelope));
  assert.ok(!violation, `${violation?.rule} at ${violation?.seq}: ${violation?.message}`);

  const views = createViews();
  log.forEach(views.apply);
  const client = storeClient(store);
  const session = client.session(name);
  const requests = views.requests.list();
  const { agents } = views.tree.snapshot();
  assert.deepEqual(json(await session.snapshot()), json(views.snapshot()), "a snapshot differs from the log");
  assert.deepEqual(
    await client.inbox.list({ session: name }),
    json(requests),
    "the stored requests differ from the log",
  );
  for (const { id, status } of agents)
    assert.equal(
      (await session.wait(id, { timeoutMs: 0 })).status,
      status,
      "a stored outcome differs from the log",
    );
  // An agent keeps its rows, which are under the id of its first try, if it or an agent above it can be retried.
  const originOf = ({ id, retry_of }) =>
    retry_of ? originOf(agents.find((card) => card.id === retry_of)) : id;
  const lastTries = new Map(agents.map((card) => [originOf(card), card]));
  const keeps = ({ status, parent_id }) =>
    status === "failed" || (status === "cancelled" && parent_id !== "root");
  for (const kind of ["input", "checkpoint", "call"])
    for (const { agent } of await store.find("default", { session: name, kind }))
      assert.ok(keeps(lastTries.get(agent)), `${agent} has ended and left its ${kind}`);
  assert.deepEqual(await store.orphans(), []);

  assert.equal(new Set(won.map(({ id }) => id)).size, won.length, "a request was won twice");
  // A call's execution goes on after its answer is acknowledged.
  for (const request of won)
    assert.deepEqual(
      json({ ...request, execution: undefined }),
      json({ ...views.requests.get(request.id), execution: undefined }),
      "an acknowledged answer is lost",
    );
  for (const { id, execution } of requests)
    assert.ok(
      !["pending", "running"].includes(execution?.status),
      `I8: ${id} does not say how its call ended`,
    );
  judgeSpend(log, views.meter);
  judgeMail(log, sent);
  return { log, views, requests };
}

export async function judgeHosts(facts, store, runtime) {
  judgeProblems(facts.problems);
  const { log, views, requests } = await judgeSession(store, "s", facts);
  assert.deepEqual(facts.shown, log, "a follower saw something other than the log");
  assert.deepEqual(
    json(runtime.tree.snapshot()),
    json(views.tree.snapshot()),
    "the last host's tree differs from the log",
  );
  await judgeTools(facts.runs, requests);
}
