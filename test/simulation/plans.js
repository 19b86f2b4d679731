// Random plans for durable agents. A plan is JSON: the operations that `agents.js` carries out in order.

/** Longer than any `idleMs`, so that a worker lets go meanwhile. */
const LONG_MS = 20_000;

export function randomPlan({ int, chance, pick }) {
  let ids = 0;
  const some = (least, most, make) => Array.from({ length: least + int(most - least + 1) }, make);
  const delay = () => pick([1, 5, 10, 30, 100, LONG_MS]);
  const retry = (p) => (chance(p) ? { attempts: 2 + int(2), delayMs: delay() } : undefined);
  const call = () => ({
    ms: int(12),
    fails: chance(0.25) ? 1 + int(2) : 0,
    retryAfter: chance(0.2),
    retry: retry(0.4),
    limiter: chance(0.3) ? "api" : undefined,
    changes: chance(0.5),
  });
  const expiry = () => (chance(0.3) ? delay() : undefined);
  const plans = (depth) => some(2, 3, () => plan(depth + 1, depth === 0 ? 2 : 1));
  const fields = {
    step: call,
    tool: () => ({ ...call(), tool: pick(["Read", "Write"]), idempotent: chance(0.3), timeoutMs: expiry() }),
    sleep: () => ({ ms: delay() }),
    question: () => ({ timeoutMs: expiry() }),
    child: (depth) => ({ plan: plan(depth + 1, 3), retry: retry(0.4), changes: chance(0.5) }),
    map: (depth) => ({ plans: plans(depth), concurrency: 1 + int(2) }),
    race: (depth) => ({ plans: plans(depth) }),
    outcomes: (depth) => ({ plans: plans(depth) }),
    strands: (depth) => ({ strands: some(2, 3, () => some(1, 2, () => operation(IN_STRAND, depth))) }),
    throw: () => ({ times: 1 + int(2) }),
  };
  const IN_STRAND = ["step", "step", "tool", "tool", "sleep", "question", "notify", "child", "ask"];
  const ANYWHERE = [
    ...IN_STRAND,
    "strands",
    "strands",
    "map",
    "race",
    "outcomes",
    "checkpoint",
    "interrupt",
    "spend",
    "throw",
  ];
  const SPAWNING = ["child", "map", "race", "outcomes", "ask"];

  function operation(kinds, depth) {
    const mayNest = depth === 0 || (depth === 1 && chance(0.15));
    const op = pick(kinds.filter((kind) => mayNest || !SPAWNING.includes(kind)));
    return { op, id: `${op}${++ids}`, ...fields[op]?.(depth) };
  }
  const plan = (depth, most) => some(1, most, () => operation(ANYWHERE, depth));

  const top = plan(0, 4);
  // A long wait at the end gives a deploy a whole record to meet.
  if (chance(0.4)) top.push({ op: "question", id: "question0" });
  if (chance(0.3)) top.splice(int(top.length), 0, { op: "serve", id: "serve", checkpoints: chance(0.5) });
  const budget = chance(0.25) ? { ...pick([{ tokens: 15 }, { toolCalls: 1 }]), onLimit: "ask" } : undefined;
  return { plan: top, options: { retry: retry(0.3), budget } };
}
