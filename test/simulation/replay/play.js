// One run of a generated program under workers, with the people who answer it and write to it.
import { startWorker, storeClient } from "sealbox";
import { memory } from "../memory-store.js";
import { createWorld } from "../world.js";
import { createHelpers } from "./helpers.js";
import { LONGEST_MS } from "./programs.js";

// The world's time is finer than the clock that the runtime sees. Work and calls to the store take a few moments,
// which are parts of one millisecond, so neither a wake nor a deploy moves a later due time.
const MILLISECOND = 2 ** -10;
const MOMENT = 2 ** -22;
/** After this long with nothing going on, a session only waits. */
export const QUIET_MS = 1000;
/** A worker keeps a step for this long once only a sleep or a wait for mail is left of its parallel calls. */
const DOUBT_MS = 600_000;
const MOST_VISITS = 1000;
const MOST_DEPLOYS = 6;
const FOR_EVER_MS = MOST_VISITS * LONGEST_MS;
const POLICY = { allow: ["Read", "Delegate"], deny: ["Delete"], cwd: "/", realpath: false };
const ENDINGS = ["completed", "failed", "cancelled"];
const REF = { scope: "default", session: "s" };

/**
 * `mode` is `held`, `let go` or `deployed`. `seed` decides what people do, and `luck` all that must not matter: how
 * long work and the store take, the order within a moment, and when the deploys come.
 */
export async function play({ makeAgents, source, seed }, mode, luck) {
  const connect = memory();
  const [world, script, observer] = [createWorld(luck, connect), createWorld(seed), connect()];
  const [problems, log, stops, pending] = [[], [], [], new Map()];
  const now = () => Math.floor(world.now / MILLISECOND);
  const inWorld = (ms) => Math.max(0, (now() + Math.ceil(ms)) * MILLISECOND - world.now);
  const moments = (most) => (1 + world.int(most)) * MOMENT;
  world.latency = () => (world.chance(0.7) ? 0 : moments(2));

  let [activeAt, opened, deploys, processes, ended] = [0, 0, 0, 0, false];
  let worker;
  let doubts = 0;
  const { helpers, effects, inputs, isDelayed, delaysBegun } = createHelpers({
    now,
    problems,
    work: () => world.sleep(moments(12)),
    onEffect: mayDeploy,
  });
  const agents = makeAgents(helpers);
  // No worker can see a delay outside `ctx`. The idle time must outlast it, as the default of ten seconds would.
  const soonMs = source.includes("delay()") ? 1 : 0;
  const idleMs = mode === "let go" || (mode === "deployed" && world.chance(0.4)) ? soonMs : FOR_EVER_MS;

  /** Called before each timer and visit. */
  function beforeEvent() {
    const quiet = now() - activeAt > QUIET_MS;
    const since = activeAt;
    activeAt = now();
    if (!quiet) return;
    mayDeploy();
    if (mode !== "let go" || doubts > 0) return;
    void observer.sessions(REF.scope, REF.session).then(([{ owned }]) => {
      if (owned) problems.push(`the worker kept the session, which only waited from ${since} ms`);
    });
  }

  function startProcess(role) {
    const { store, clock, ids } = world.process(`${role}${processes++}`);
    const setTimer = (ms, fire) => {
      let counted = Number(ms === DOUBT_MS);
      doubts += counted;
      const uncount = () => {
        doubts -= counted;
        counted = 0;
      };
      const stop = clock.setTimer(inWorld(ms), () => beforeEvent() ?? uncount() ?? fire());
      return () => uncount() ?? stop();
    };
    return { store, ids, clock: { now, setTimer } };
  }

  const addWorker = () =>
    startWorker({
      ...startProcess("worker"),
      agents,
      idleMs,
      graceMs: 50,
      policy: POLICY,
      onOpen: () => opened++,
      onError: (error) => problems.push(`onError got ${error.code ?? error.name}: ${error.message}`),
    });

  /**
   * A worker that stops cannot see a delay that runs beside a wait, which is a documented limit. The branch then goes on
   * only at the session's next wake, so this brings one about.
   */
  async function wakeCutBranch() {
    if (ended || !/Promise\.(all|race)/.test(source)) return;
    const lease = await observer.claim(REF, { temporary: true });
    await lease.release?.(lease.due.needs.length > 0 ? now() : undefined);
    world.wake("due");
  }

  function deploy() {
    if (ended) return;
    const old = worker;
    worker = old.then(async (each) => {
      while (isDelayed()) await world.sleep(MOMENT);
      const begun = delaysBegun();
      const stopped = each.stop().then(() => delaysBegun() > begun && wakeCutBranch());
      stops.push(stopped);
      if (world.chance(0.5)) await stopped;
      return addWorker();
    });
  }

  /** Either in the middle of the work that is beginning, or in the wait after it. */
  function mayDeploy() {
    if (mode !== "deployed" || deploys === MOST_DEPLOYS || !world.chance(0.35)) return;
    deploys++;
    world.setTimer(world.chance(0.75) ? moments(20) : inWorld(2 * QUIET_MS), deploy);
  }

  async function readLog() {
    for (const envelope of await observer.events(REF, log.length, 1e6)) {
      const { kind, agent_id, request, request_id } = envelope.message;
      log.push(envelope);
      if (kind === "request_opened" && request.kind !== "notification") pending.set(request.id, request);
      if (kind === "request_settled") pending.delete(request_id);
      if (agent_id === "top" && ENDINGS.includes(kind)) ended = true;
    }
  }

  /** People come at fixed times and do one thing each: answer a request, or send a mail. */
  async function visit(client) {
    const readsMail = /ctx\.(receive|takeMail)/.test(source.split(/^agents\./m)[1]);
    let [time, mails] = [0, 0];
    for (let visits = 1; visits <= MOST_VISITS; visits++) {
      time += 10_000 + script.int(LONGEST_MS / 2);
      const [writes, allows, which] = [script.chance(0.4), script.chance(0.75), script.int(1000)];
      await world.sleep(inWorld(time - now()));
      beforeEvent();
      await readLog();
      if (ended || problems.length > 0) return;
      const open = [...pending.values()].sort((a, b) => (a.title < b.title ? -1 : 1));
      if (writes && readsMail) await client.session("s").send("top", `mail ${++mails}`);
      else if (open.length > 0) {
        const { id, kind, title } = open[which % open.length];
        const answers = kind === "question" ? { answers: { q: `answer ${visits}` } } : {};
        const answer = allows ? { behavior: "allow", ...answers } : { behavior: "deny" };
        const { ok, reason } = await client.inbox.answer(id, answer);
        if (!ok) problems.push(`the answer to ${title} was refused as ${reason}`);
      }
    }
    problems.push("it never ends");
  }

  async function scenario() {
    const { store, ...options } = startProcess("client");
    const client = storeClient(store, options);
    await client.session("s").enqueue("main", { id: "top", input: "top" });
    worker = addWorker();
    mayDeploy();
    await visit(client);
    const finished = ended;
    ended = true;
    await (await worker).stop();
    await Promise.all(stops);
    await readLog();
    const reader = storeClient(observer).session("s");
    return { outcome: finished ? await reader.wait("top") : {}, bill: (await reader.summary()).spend };
  }

  const result = await world.run(scenario()).catch((error) => void problems.push(error.message));
  if (mode === "held" && opened > 1) problems.push(`it was taken ${opened} times`);
  problems.push(...world.refusals.map(({ message }) => `the store refused a call: ${message}`));
  return { ...result, problems, effects, log, inputs, opened };
}
