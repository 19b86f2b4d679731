// A scenario: workers come and go, and are deployed with other code, while clients enqueue, answer, mail and retry.
import { SealboxError, startWorker, storeClient } from "sealbox";
import { agentsOf } from "./agents.js";
import { judgeProblems } from "./judge.js";
import { judgeWorkers, watchPlaces } from "./judge-workers.js";
import { randomPlan } from "./plans.js";
import { createWitness } from "./witness.js";

const POLICY = { allow: ["Read"], cwd: "/", realpath: false };
const ENDED = ["completed", "failed", "cancelled"];
const isTop = (id) => /^top(~\d+)?$/.test(id);
/** Longer than the timers of a plan can follow one another. */
const QUIET_MS = 1_500_000;
/** How often a session is attended to before it must have ended. */
const ROUNDS = 80;

export async function playWorkers({ world, observer, record }) {
  const { int, chance, pick } = world;
  const limiter = { concurrency: 1 + int(2), perMinute: chance(0.2) ? 1 : undefined };
  const settings = {
    concurrency: pick([1, 2, 3, 100]),
    graceMs: pick([5, 40]),
    maxSessions: pick([1, 100]),
    idleMs: pick([0, 3, 30, 10_000]),
    onDiverge: pick(["ask", "ask", "ask", "continue", "fail"]),
    policy: POLICY,
    record,
  };
  const inline = chance(0.2);
  const witness = createWitness(world, observer, { concurrency: settings.concurrency, limiter });
  const { problems } = witness;
  const sessions = (chance(0.15) ? ["s", "t"] : ["s"]).map((name) => ({
    name,
    agent: chance(0.15) ? "extra" : pick(["main", "main", "lead"]),
    ...randomPlan(world),
    won: [],
    sent: [],
  }));
  if (settings.idleMs !== 3) settings.maxPerScope = 1;
  const checkPlace = watchPlaces(settings.maxPerScope, problems);
  const [processes, workers, calls] = [[], [], new Set()];
  const start = (role) => processes[processes.push(world.process(`${role}${processes.length}`)) - 1];
  const expected = (error) => void (error instanceof SealboxError || problems.push(error));
  /** A call of a process that lives must settle in the end. */
  const track = (process, what, promise) => {
    const call = { process, what };
    calls.add(call);
    promise.catch(expected).then(() => calls.delete(call));
  };

  let code = { release: 1, complete: chance(0.5) };
  async function addWorker() {
    const process = Object.assign(start("worker"), { stopping: new AbortController() });
    workers.push(process);
    world.note(`${process.name} has release ${code.release}`);
    const { store, clock, ids, stopping } = process;
    const agents = agentsOf({ ...code, inline, world, witness, process });
    const planned = ["store_failed", "session_lost", "closed"];
    const onError = (error) => void (planned.includes(error.code) || problems.push(error));
    const options = { ...settings, limiters: { api: { ...limiter } }, store, clock, ids, agents, onError };
    while (!process.worker && !stopping.signal.aborted) {
      process.worker = await startWorker({
        ...options,
        onOpen: (runtime) => checkPlace(process, runtime),
        signal: stopping.signal,
      }).catch((error) => (stopping.signal.aborted ? undefined : expected(error)));
      if (!process.worker) await process.sleep(world.now < world.outageUntil ? 1000 : 10);
    }
  }

  function terminate(process) {
    world.note(`${process.name} gets SIGTERM`);
    process.stopping.abort();
    if (process.worker) track(process, "stop", process.worker.stop());
  }
  /** Mostly one that has had a session, since the others have nothing to lose. */
  const someWorker = () => pick(workers.filter(({ holds }) => holds.size > 0)) ?? pick(workers);
  const replace = (end, process = someWorker()) => {
    if (!process) return;
    workers.splice(workers.indexOf(process), 1);
    end(process);
    world.setTimer(chance(0.5) ? 0 : int(60), addWorker);
  };
  const crash = () => replace((process) => process.crash());
  const sigterm = () => replace(terminate);
  function deploy() {
    code = { release: chance(0.85) ? 3 - code.release : code.release, complete: chance(0.7) };
    for (const process of [...workers]) if (chance(0.8)) replace(terminate, process);
  }
  const pause = () => someWorker()?.loseLease();
  const outage = () => (world.outageUntil = world.now + pick([10, 30, 30, 700, 5000]));
  const faults = [crash, crash, crash, crash, sigterm, sigterm, deploy, deploy, deploy, pause, outage];

  const enqueue = (client, { name, agent, plan, options }) =>
    client
      .session(name)
      .enqueue(agent, { ...options, id: "top", input: { session: name, path: "top", plan } });

  let words = 0;
  async function answer(client, session, request, allow) {
    const given = request.questions?.[0].id === "q" ? { answers: { q: `answer ${words++}` } } : {};
    const result = await client.inbox.answer(
      request.id,
      allow ? { behavior: "allow", ...given } : { behavior: "deny" },
    );
    if (result.ok) session.won.push(result.request);
  }
  const pendingIn = async ({ name }) =>
    (await observer.find("default", { session: name, kind: "request", state: "pending" }))
      .map(({ data }) => data)
      .filter(({ kind }) => kind !== "notification");
  const rowsOf = ({ name }) => observer.find("default", { session: name, kind: "agent" });
  const agentsIn = async (session) =>
    (await rowsOf(session)).filter(({ data }) => data.parent_id !== undefined || data.name);
  const cardsOf = async ({ name }) => (await storeClient(observer).session(name).snapshot()).tree.agents;
  const isParked = async (session) => (await rowsOf(session)).some(({ data }) => data.workers === "parked");

  async function act(client) {
    const session = pick(sessions);
    const handle = client.session(session.name);
    const [request, agents] = [pick(await pendingIn(session)), await agentsIn(session)];
    if (agents.length === 0) return enqueue(client, session);
    if (request && chance(0.8)) return answer(client, session, request, chance(0.85));
    const { key } = pick(agents);
    const text = `from outside ${words++}`;
    const op = pick(["send", "send", "send", "resume", "resume", "retry", "retry", chance(0.3) && "cancel"]);
    if (op === "send") session.sent.push({ id: await handle.send("top", text), text });
    else if (op) await handle[op](key, op === "resume" ? text : undefined);
  }

  const clients = [start("client"), start("client")];
  const clientOf = (process) => storeClient(process.store, process);

  async function storm() {
    for (let count = 1 + int(3); count > 0; count--) void addWorker();
    for (const session of sessions) await enqueue(clientOf(clients[0]), session);
    world.faultRate = pick([0, 0, 0, 0.02, 0.1]);
    for (let left = 4 + int(16); left > 0; left--) {
      await world.sleep(chance(0.05) ? 25_000 : int(30));
      const process = pick(clients);
      if (chance(0.35)) pick(faults)();
      else track(process, "a client's call", act(clientOf(process)));
    }
  }

  /** D6: if nothing is due in a session, then a worker that takes it all the same finds nothing to do. */
  async function checkNothingIsDue({ name }) {
    const divergences = async () =>
      JSON.stringify(await observer.events({ scope: "default", session: name }, 0, 1e6)).split("has diverged")
        .length;
    const [before, diverged] = [witness.progress(name), await divergences()];
    const lease = await observer.claim({ scope: "default", session: name }, { temporary: true });
    // A mail loop may begin a round beside a call that has yet to end. The session is then kept, and its card says why.
    if (!lease.release && (await cardsOf({ name })).some((card) => /unfinished call/.test(card.kept_because)))
      return;
    if (!lease.release) return problems.push(`D6: a worker keeps session ${name}, which only waits`);
    world.note(`session ${name} is made due`);
    await lease.release(world.now);
    world.wake("due");
    await world.sleep(QUIET_MS);
    // A deploy makes no session due, so its new code may diverge only now.
    if (witness.progress(name) > before && (await divergences()) === diverged)
      problems.push(`D6: session ${name} had work to do, and was not due`);
  }

  /** Gives what only people can give, and returns whether the session is over. */
  async function attend(client, session, round) {
    const handle = client.session(session.name);
    const cards = await cardsOf(session);
    const live = cards.filter(({ status }) => !ENDED.includes(status));
    if (live.length === 0) {
      const retries = !session.retried && cards.findLast(({ id }) => isTop(id)).status === "failed";
      session.retried = true;
      if (retries) await handle.retry("top");
      return !retries;
    }
    const parked = await isParked(session);
    // A command that its client gave up on, and a rollback of the code that diverged, make no session due.
    const requests = await observer.find("default", { session: session.name, kind: "request" });
    const diverged = requests.some(({ data }) => data.title.includes("has diverged"));
    const rolledBack = round === 0 && diverged;
    // A call that a person has allowed may wait for the next divergence's answer, or start at a wake before it.
    const divergences = requests
      .filter(({ data }) => data.title.includes("has diverged"))
      .map(({ state }) => state);
    const betweenAnswers = divergences.includes("resolved") && divergences.includes("pending");
    const commands = await observer.find("default", { session: session.name, kind: "command" });
    if (
      !parked &&
      !rolledBack &&
      !betweenAnswers &&
      commands.every(({ state }) => state === "done") &&
      chance(0.4)
    )
      await checkNothingIsDue(session);
    for (const request of await pendingIn(session)) await answer(client, session, request, true);
    // D3: a child that only the other release spawns, and that no worker has in `agents`, stays interrupted.
    const leftBehind = inline && diverged && round > ROUNDS / 2 && !live.some(({ id }) => isTop(id));
    for (const { id, status, summary, waiting_for, detached } of live) {
      if (leftBehind && detached && status === "interrupted") await handle.cancel(id);
      else if (parked || (status === "interrupted" && summary.startsWith("interrupt")))
        await handle.resume(id, `resumed ${words++}`).catch(expected);
      // A process may have ended before it could say what the agent waits for.
      const mayWaitForMail = waiting_for === "mail" || summary === "Its process ended.";
      if (mayWaitForMail && isTop(id)) await handle.send(id, "stop").catch(expected);
    }
    return false;
  }

  /** With no more faults and the last release everywhere, every session must end, and nobody restarts an agent. */
  async function calm() {
    world.faultRate = 0;
    await world.sleep(Math.max(100, world.outageUntil - world.now + 100));
    code = { release: 2, complete: true };
    for (const process of workers.splice(0)) terminate(process);
    void addWorker();
    let left = sessions;
    for (let round = 0; round < ROUNDS && left.length > 0; round++) {
      await world.sleep(QUIET_MS);
      judgeProblems(problems);
      const over = [];
      for (const session of left) over.push(await attend(clientOf(clients[0]), session, round));
      left = left.filter((_, i) => !over[i]);
    }
    for (const { name } of left) problems.push(`D6: session ${name} never ends`);
  }

  await storm();
  await calm();
  for (const process of workers) terminate(process);
  await world.sleep(QUIET_MS);
  for (const { process, what } of calls)
    if (process.alive) problems.push(`${what} of ${process.name} never settles`);
  for (const process of processes)
    if (process.alive && world.timersOf(process) > 0) problems.push(`${process.name} has left a timer`);
  await observer.changeLimiter({ scope: "", name: "api" }, (shares, { isAlive }) => {
    if (shares.some(({ owner, running, waiting }) => running + waiting > 0 && isAlive(owner)))
      problems.push("a place at the limiter has leaked");
    return {};
  });
  await judgeWorkers(witness, sessions, observer, settings);
  await Promise.all(processes.map((process) => process.crash()));
}
