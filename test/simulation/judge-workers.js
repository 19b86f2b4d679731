// What must hold after a run with workers, beside what the witness has checked on the way.
import assert from "node:assert/strict";
import { judgeProblems, judgeSession, ofKind } from "./judge.js";

const allowedBy = (requests, seq) =>
  requests.filter(({ answer, settled_seq }) => answer?.behavior === "allow" && settled_seq <= seq);

/** A tool runs once for each recorded failure and each warning that it may have run, and once more. */
async function judgeTools(runs, requests) {
  const counts = new Map();
  for (const { key, input, tool, idempotent, failures, committed } of runs) {
    const allows = allowedBy(requests, await committed).filter((request) => request.input === input);
    counts.set(key, (counts.get(key) ?? 0) + 1);
    if (tool === "Write") assert.ok(allows.length > 0, `${key} ran before an allow was committed`);
    const warned = allows.filter(({ why }) => why.includes("may have run")).length;
    assert.ok(idempotent || counts.get(key) <= 1 + failures + warned, `${key} ran again without a warning`);
  }
}

/** Whether the tool had started when the divergence was found. Its function is called only once that start is committed. */
function wasUnderWay(tool, id, log, requests) {
  const asked = requests.find(({ data }) => data?.diverged?.id === id);
  const last = log.findLast(
    ({ seq, message: { kind, agent_id, call_id } }) =>
      seq < asked?.seq &&
      kind.startsWith("tool_call_") &&
      agent_id === tool.agent_id &&
      call_id === tool.call_id,
  );
  const restarted = log.some(
    ({ seq, message }) =>
      seq > last?.seq && seq < asked.seq && message.kind === "started" && message.agent_id === tool.agent_id,
  );
  return last?.message.kind === "tool_call_started" && !restarted;
}

async function judgeDivergences(wentOn, log, requests, onDiverge) {
  for (const { id, tool, committed } of wentOn) {
    if (tool && wasUnderWay(tool, id, log, requests)) continue;
    const settled = {
      ask: allowedBy(requests, await committed).some(({ data }) => data?.diverged?.id === id),
      continue: true,
      fail: false,
    };
    assert.ok(settled[onDiverge], `D2: an agent went on before its divergence at ${id} was settled`);
  }
}

/** An agent that was never tried again asks, tells and mails each thing once, however often its body ran. */
function judgeRepeats(log, requests) {
  const retried = new Set(ofKind(log, "progress").map(({ agent_id }) => agent_id));
  const done = [
    ...requests.map(({ agent_id, kind, questions, title }) => [
      agent_id,
      kind === "question" ? questions[0].text : title,
    ]),
    ...ofKind(log, "mail_sent").map(({ from, agent_id, text }) => [from, `${text} to ${agent_id}`]),
  ].filter(([agent, what]) => !retried.has(agent) && /^(question|notify|ask)\d/.test(what));
  const seen = new Set();
  for (const [agent, what] of done) {
    assert.ok(!seen.has(`${agent} ${what}`), `D1: ${agent} repeated ${what}`);
    seen.add(`${agent} ${what}`);
  }
}

/** An agent that read as far as "stop" has answered each mail before that, once. */
function judgeReplies(log) {
  const read = new Set(ofKind(log, "mail_read").map(({ mail_id }) => mail_id));
  const [mails, replies] = [ofKind(log, "mail_sent"), ofKind(log, "mail_replied")];
  for (const [i, { mail_id, agent_id, text }] of mails.entries()) {
    const passed = mails.slice(i + 1).some((later) => later.agent_id === agent_id && read.has(later.mail_id));
    if (text === "stop" || !passed) continue;
    const { length } = replies.filter((reply) => reply.mail_id === mail_id);
    assert.equal(length, 1, `D4: ${mail_id} has ${length} replies`);
  }
}

/** Nothing but its plan, a person, a budget or a divergence fails an agent. */
function judgeFailures(log) {
  for (const { agent_id, error } of ofKind(log, "failed"))
    assert.match(error, /The plan says so|has diverged|budget/i, `D3: ${agent_id} failed: ${error}`);
}

/**
 * Gives a function to call whenever a worker opens a session, which checks that the workers that live and have their
 * leases hold no more than `maxPerScope`. A place that leaks shows as a session that never ends.
 */
export function watchPlaces(maxPerScope = Infinity, problems = []) {
  const opened = [];
  return (process, { session, mailbox }) => {
    opened.push({ process, hold: process.holds.get(session), signal: mailbox.signal });
    const held = opened.filter(
      ({ process, hold, signal }) => process.alive && !hold.fenced && !signal.aborted,
    );
    if (held.length > maxPerScope) problems.push(`workers hold ${held.length} sessions of one scope`);
  };
}

export async function judgeWorkers(witness, sessions, store, { onDiverge }) {
  judgeProblems(witness.problems);
  for (const { name, won, sent } of sessions) {
    const { log, requests } = await judgeSession(store, name, { won, sent });
    const own = ({ session }) => session === name;
    await judgeTools(witness.toolRuns.filter(own), requests);
    await judgeDivergences(witness.wentOn.filter(own), log, requests, onDiverge);
    judgeRepeats(log, requests);
    judgeReplies(log);
    judgeFailures(log);
  }
}
