import { mkdirSync, writeFileSync } from "node:fs";
import path from "node:path";
import { createRuntime } from "sealbox";
import { checkLog, manualClock } from "sealbox/testing";
import { expect, onTestFinished } from "vitest";
import { HookedSession } from "../../../src/adapters/hooks/host/hooked-session.ts";
import { PROGRAMS } from "../../../src/adapters/hooks/programs/index.ts";
import { firstPending } from "../../support/durable.ts";
import { scratch } from "../../support/files.ts";

/** A session of `program`, to which a test sends events without any process between. */
export function hooked(program, policy = {}, { record = false } = {}) {
  const cwd = path.join(scratch(), "shop");
  mkdirSync(cwd);
  const [file, transcript_path] = ["policy.json", "talk.jsonl"].map((name) => path.join(cwd, "..", name));
  const setPolicy = (options) => writeFileSync(file, JSON.stringify(options));
  setPolicy(policy);
  const [clock, log, errors] = [manualClock(), [], []];
  const onError = (error) => errors.push(error);
  const runtime = createRuntime({ clock, maxDepth: Infinity, session: "s", record, onError });
  runtime.mailbox.subscribe((envelope) => void log.push(envelope));
  const session = new HookedSession(runtime, { program, cwd, record }, clock, onError);
  onTestFinished(async () => {
    await session.end("Over.");
    await runtime.close();
    expect([checkLog(log), errors]).toEqual([undefined, []]);
  });
  const send = (name, fields = {}, signal = new AbortController().signal) => {
    const [kind, event] = [PROGRAMS[program].events[name], { cwd, transcript_path, ...fields }];
    return session.handle(
      { kind, event, rules: { policy: [file] }, expiresAt: clock.now() + 60_000 },
      signal,
    );
  };
  const pending = () => firstPending(runtime);
  const answer = async (given) => {
    const request = await pending();
    expect(await runtime.inbox.answer(request.id, given)).toMatchObject({ ok: true });
    return request;
  };
  /** Each agent as `parent > label: status`, once what has ended has said so. */
  const tree = async () => {
    await new Promise(setImmediate);
    const { agents } = runtime.tree.snapshot();
    const name = (id) => runtime.tree.get(id)?.label.replace("Claude Code in shop, ", "") ?? "root";
    return agents.slice(1).map(({ id, parent_id, status }) => `${name(parent_id)} > ${name(id)}: ${status}`);
  };
  const startSubagent = async (agent_id, parentAgentId) => {
    await send("SubagentStart", { agent_id, agent_type: "Explore" });
    const folder = path.join(cwd, "../talk/subagents");
    mkdirSync(folder, { recursive: true });
    const notes = { description: agent_id, parentAgentId };
    writeFileSync(path.join(folder, `agent-${agent_id}.meta.json`), JSON.stringify(notes));
    await clock.advance(500);
  };
  return {
    runtime,
    session,
    clock,
    log,
    cwd,
    transcript_path,
    send,
    pending,
    answer,
    tree,
    setPolicy,
    startSubagent,
  };
}
