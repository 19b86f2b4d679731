// A scenario: people allow, edit and deny refunds that need several of them, while requests escalate and expire, and
// workers and clients crash. The judge goes by what the people sent and what the tool got, and not by the stored votes.
import assert from "node:assert/strict";
import { defineAgent, openRuntime, parseEnvelope, SealboxError, startWorker, storeClient } from "sealbox";
import { checkLog } from "sealbox/testing";
import { judgeProblems, logOf } from "./judge.js";

const PEOPLE = [
  ...["ann", "Ann", "bob", "cat", "fay", "gus"].map((by) => ({ by, inboxes: ["managers"] })),
  { by: "dan", inboxes: ["directors"] },
  { by: "eli", inboxes: ["managers", "legal"] },
  { by: "lee", inboxes: ["legal"] },
  { by: "sam", trusted: false },
  { inboxes: ["managers", "legal"] },
];
/** They can always finish: all but the one for ordinary requests never start a run or send a mail. */
const LAST = PEOPLE.filter(({ by }) => ["cat", "fay", "gus", "lee", "sam"].includes(by));
const ALLOW_ALL = { allow: ["Refund"], cwd: "/", realpath: false };
const PLANNED = ["store_failed", "session_lost", "closed"];

/** The different people whose answers may have counted, for the rule, towards running `usd` at the time `ranAt`. */
function peopleFor(rule, { created_at, expires_at = Infinity }, answers, { usd, ranAt, barred }) {
  const counts = ({ person: { by, inboxes = [] }, allows, refused, sentAt, doneAt = ranAt }) => {
    const open = (rule.escalate ?? []).filter(
      ({ afterMs }) => created_at + afterMs <= Math.min(doneAt, ranAt),
    );
    return (
      allows === usd &&
      !refused &&
      sentAt <= ranAt &&
      sentAt < expires_at &&
      by !== undefined &&
      !barred.includes(by.toLowerCase()) &&
      [rule, ...open].some(({ inbox }) => inboxes.includes(inbox))
    );
  };
  return new Set(answers.filter(counts).map(({ person }) => person.by.toLowerCase()));
}

function judge({ rules, jobs, starter, runs, answers, requests }) {
  const used = new Set();
  for (const { job, usd, ranAt } of runs) {
    const { usd: asked, sender } = jobs[job];
    const binding = rules.filter(({ above }) => Math.max(asked, usd) > above);
    if (binding.length === 0) continue;
    const run = { usd, ranAt, barred: [starter, sender] };
    const allowing = requests.find((request) => {
      const given = answers.filter(({ id }) => id === request.id);
      return (
        request.input.job === job &&
        !used.has(request.id) &&
        !given.some(({ allows, ok }) => allows === undefined && ok) &&
        binding.every((rule) => peopleFor(rule, request, given, run).size >= rule.count)
      );
    });
    assert.ok(allowing, `Refund ${job} of ${usd} ran at ${ranAt} without the allows that its terms ask for.`);
    used.add(allowing.id);
  }
  for (const { id, person, ok } of answers) {
    const { votes = [], by } = requests.find((request) => request.id === id);
    const kept = [by, ...votes.map((vote) => vote.by)].includes(person.by);
    assert.ok(!ok || kept, `The acknowledged answer of ${person.by} to ${id} is lost.`);
  }
  for (const { id, status, answer, execution, input } of requests) {
    assert.notEqual(status, "pending", `${id} is still pending.`);
    const ran = runs.some(({ job }) => job === input.job);
    if (answer?.behavior === "allow")
      assert.ok(ran || execution.status === "unknown", `${id} was allowed, and never ran.`);
  }
}

export async function playApprovals({ world, observer }) {
  const { int, chance, pick } = world;
  const afterMs = pick([20, 150, 600]);
  const rules = [
    { above: 500, inbox: "managers", count: 1 + int(3), escalate: [{ afterMs, inbox: "directors" }] },
    { above: 5000, inbox: "legal", count: 1 },
  ];
  const approvals = rules.map(({ above, ...rule }) => ({ when: `Refund(usd:>${above})`, ...rule }));
  const starter = pick(["ann", "sam", "dan"]);
  const jobs = Array.from({ length: 1 + int(3) }, () => ({
    usd: pick([100, 900, 900, 900, 7000]),
    sender: pick(["bob", "eli", "sam"]),
    inChild: chance(0.4),
    timeoutMs: chance(0.3) ? pick([30, 200, 900]) : undefined,
  }));
  const [runs, answers, problems, processes, workers] = [[], [], [], [], []];
  const start = (role) => processes[processes.push(world.process(`${role}${processes.length}`)) - 1];
  const clientOf = ({ store, clock, ids }, as) => storeClient(store, { clock, ids, as });
  const expected = (error) => void (error instanceof SealboxError || problems.push(error));

  // The rules are the workers' own, or those of a program that opened the session and is long gone.
  const fromProgram = chance(0.5);
  const first = start("program");
  if (fromProgram) {
    const { store, clock, ids } = first;
    await (
      await openRuntime({ store, clock, ids, session: "s", policy: { ...ALLOW_ALL, approvals } })
    ).suspend();
  }
  await clientOf(first).session("s").enqueue("desk", { id: "desk", by: starter });
  for (const [job, { sender }] of jobs.entries())
    await clientOf(first).session("s").send("desk", String(job), { by: sender });

  function agentsOf(process) {
    const refund = (ctx, job) =>
      ctx
        .tool(
          "Refund",
          { job, usd: jobs[job].usd },
          async ({ usd }) => {
            if (process.alive) runs.push({ job, usd, ranAt: world.now });
            await process.sleep(int(20));
          },
          { timeoutMs: jobs[job].timeoutMs },
        )
        .catch((error) => (error.code === "permission_denied" ? error.reason : Promise.reject(error)));
    const payer = defineAgent({ name: "payer", run: (ctx) => refund(ctx, ctx.input) });
    async function run(ctx) {
      for await (const mail of ctx.receive()) {
        const job = Number(mail.text);
        await (jobs[job].inChild ? ctx.spawn(payer, { input: job }).wait() : refund(ctx, job));
        mail.reply("done");
        if (job === jobs.length - 1) return;
      }
    }
    return [payer, defineAgent({ name: "desk", run })];
  }

  async function addWorker() {
    const process = start("worker");
    const { store, clock, ids } = process;
    const policy = fromProgram && chance(0.7) ? ALLOW_ALL : { ...ALLOW_ALL, approvals };
    const onError = (error) => void (PLANNED.includes(error.code) || problems.push(error));
    const options = {
      store,
      clock,
      ids,
      policy,
      onError,
      agents: agentsOf(process),
      idleMs: pick([0, 30, 10_000]),
    };
    workers.push(process);
    const planned = (error) => (error.message === "A planned fault." ? undefined : Promise.reject(error));
    while (!(await startWorker(options).catch(planned))) await process.sleep(10);
  }

  const requests = async (state) =>
    (await observer.find("default", { session: "s", kind: "request", state }))
      .map(({ data }) => data)
      .filter(({ kind }) => kind === "approval");

  let edits = 0;
  /** Answers the request as it was read, which by then may be out of date. */
  async function answer(client, { id, input, edited_input: shown = input, revision }, person, action) {
    // No two edits are to the same amount, so the amount says which of them an allow was for.
    const usd = action === "edit" ? pick([100, 900, 7000]) + ++edits : shown.usd;
    const given =
      action === "deny"
        ? { behavior: "deny" }
        : { behavior: "allow", revision, updatedInput: action === "edit" ? { ...shown, usd } : undefined };
    const sent = { id, person, allows: action === "deny" ? undefined : usd, sentAt: world.now };
    answers.push(sent);
    const { ok, reason, message } = await client.inbox.answer(id, given, person);
    Object.assign(sent, { ok, refused: !ok, doneAt: world.now });
    world.note(`${person.by} gives ${action}: ${ok ? "taken" : `${reason} ${message}`}`);
  }

  async function act() {
    const request = pick(await requests("pending"));
    if (!request) return;
    const process = start("client");
    await world.sleep(chance(0.3) ? int(100) : 0);
    if (chance(0.1)) world.setTimer(int(6), () => process.crash());
    const action = chance(0.03) ? "deny" : chance(0.15) ? "edit" : "allow";
    if (chance(0.05)) {
      const { ok } = await clientOf(process, "desk").inbox.answer(
        request.id,
        { behavior: "allow" },
        pick(PEOPLE),
      );
      if (ok) problems.push(`An agent answered ${request.id}.`);
    } else await answer(clientOf(process), request, pick(PEOPLE), action);
  }

  const faults = [
    () => {
      void workers.splice(int(workers.length), 1)[0]?.crash();
      world.setTimer(pick([0, 20, 300]), () => addWorker().catch((error) => problems.push(error)));
    },
    () => pick(workers)?.loseLease(),
    () => (world.outageUntil = world.now + pick([10, 30])),
  ];
  await addWorker();
  world.faultRate = pick([0, 0, 0.01]);
  for (let step = 10 + int(40); step > 0; step--) {
    await world.sleep(pick([0, 0, 5, 40]));
    if (chance(0.1)) void pick([faults[0], ...faults])();
    else act().catch(expected);
  }
  world.faultRate = 0;
  await world.sleep(5000);

  const last = clientOf(start("client"));
  const desk = async () => (await observer.find("default", { session: "s", kind: "agent", key: "desk" }))[0];
  for (let round = 0; (await desk()).state !== "ended"; round++) {
    assert.ok(round < 40, "The right people have answered, and the session does not end.");
    for (const request of await requests("pending"))
      for (const person of LAST) await answer(last, request, person, "allow");
    // Workers give up on a session that they have died with too often.
    const [host] = await observer.find("default", { session: "s", kind: "agent", key: "root" });
    if (host.data.workers === "parked") await last.session("s").resume("desk");
    await world.sleep(round < 10 ? 100 : 60_000);
  }
  assert.equal((await last.session("s").wait("desk")).status, "completed");
  await Promise.all(processes.map((process) => process.crash()));
  judgeProblems([...problems, ...world.refusals]);
  assert.equal(checkLog((await logOf(observer, "s")).map(parseEnvelope)), undefined);
  judge({ rules, jobs, starter, runs, answers, requests: await requests() });
}
