// Generates plain programs that give no ids. Each is deterministic, because of three rules:
// - Work takes no time on the clock, and every wait ends in a millisecond of its own.
// - Whatever competes (the branches of a race, a cancel, mail from a child) first waits for such a time.
// - Branches share no variable, and only an agent's main branch reads mail or outcomes, or sets the to-do list.
//
// A statement is a list of parts: lines of code, blocks of statements, and the agents that it spawns. See source.js.
import { createWorld } from "../world.js";

/** The longest wait, in milliseconds. It is so long that no two waits end together by chance. */
export const LONGEST_MS = 1e9;
const MAX_DEPTH = 3;

const noted = (call) => `seen.push(await got(${call}));`;
const objectOf = (...fields) => `{ ${fields.filter(Boolean).join(", ")} }`;
const optionsOf = (...fields) => (fields.some(Boolean) ? `, ${objectOf(...fields)}` : "");

/** `only` limits the kinds of statements and bodies. By default each seed draws some, so that those meet often. */
export function generate(seed, only) {
  const { int, chance, pick } = createWorld(seed);
  let [count, servers, left] = [0, 0, 2 + int(6)];

  let [agents, functions] = [0, 0];
  const leftRunning = { child: false, function: false };

  const unique = (prefix) => `${prefix}${++count}`;
  const some = (least, most, make) => Array.from({ length: least + int(most - least + 1) }, make);
  const rounds = () => (chance(0.3) ? 3 : 2);
  const ms = () => 10_000 + int(LONGEST_MS - 10_000);
  const timeout = (p = 0.3) => chance(p) && `timeoutMs: ${ms()}`;
  const retry = () => `retry: { attempts: ${2 + int(2)}, delayMs: ${ms() >> 1}, maxDelayMs: ${LONGEST_MS} }`;
  const pause = () => `await ctx.sleep(${ms()});`;
  const label = ({ branch }) => `at("${unique(`${branch}.`)}")`;
  const aside = (place) => ({ ...place, branch: unique("branch"), main: false, mail: false, last: false });
  const within = (place) => ({ ...place, last: false });

  const repeated = (place) => ({ ...place, repeats: true });
  /** A step whose name repeats after an await outside `ctx` needs an input. */
  const stepInput = ({ repeats }) => repeats && kinds.includes("delay") && "input: seen.length";

  function block(place, most = 2) {
    const statements = [];
    for (let wanted = 1 + int(most); wanted > 0 && left > 0; wanted--) {
      left--;
      const kind = pick(kinds.filter((each) => NEEDS[each]?.(place) ?? true)) ?? "step";
      statements.push(STATEMENTS[kind](place));
    }
    return { statements };
  }

  /** An async function with a `seen` of its own, as an element of a list. */
  const branchOf = (place, ...ending) => [
    "(async (seen = []) => {",
    block(aside(place)),
    ...ending,
    "return seen;",
    "})(),",
  ];

  function agent(name, body) {
    agents++;
    const defined = chance(0.5);
    return { name, defined, body, reference: defined ? `agents.${name}` : `"${name}"` };
  }

  function bodyOf(place, ending) {
    const shape = pick(["plain", "plain", ...shapes.filter((each) => NEEDS[each]?.(place) ?? true)]);
    return [...BODIES[shape](place), ...ending];
  }

  const childPlace = ({ depth, tells }) => ({ depth: depth + 1, branch: "main", main: true, tells });
  const child = (place, ...ending) => agent(unique("child"), bodyOf(childPlace(place), ending));
  const mayFail = () => (chance(0.2) ? ["fail(seen);"] : []);
  const spawn = (place, { reference }, ...options) =>
    `ctx.spawn(${reference}, ${objectOf(`input: ${label(place)}`, ...options)})`;
  const entrants = (place) => some(2, rounds(), () => child(place, pause(), ...mayFail()));
  const spawnAll = (place, children) => `[${children.map((each) => spawn(place, each)).join(", ")}]`;

  function tool(place, name, { fails, options = [] } = {}) {
    const at = label(place);
    const input = objectOf(`at: ${at}`, chance(0.3) && "after: seen.length");
    const asks = name === "Charge" ? [`title: ${at}`, timeout()] : [];
    const run = `(input) => effect(input${fails ? `, ${fails}` : ""})`;
    return [noted(`ctx.tool("${name}", ${input}, ${run}${optionsOf(...asks, ...options)})`)];
  }

  function step(place, { fails, options = [] } = {}) {
    const [at, shared] = [label(place), chance(0.25)];
    const run = `() => effect({ at: ${at} }${fails ? `, ${fails}` : ""})`;
    const name = shared ? "shared" : unique("step");
    return `ctx.step("${name}", ${run}${optionsOf(shared ? `input: ${at}` : stepInput(place), ...options)})`;
  }

  const failure = (times) => `{ fails: ${times}, error: "${pick(["plain", "coded", "class"])}" }`;
  const question = (place, ...options) =>
    `ctx.request(${objectOf('kind: "question"', `questions: [{ id: "q", text: ${label(place)} }]`, ...options)})`;
  /** A function that waits inside is run again at each wake, so its own effect comes after its waits. */
  function nested(place) {
    functions++;
    return [
      "const seen = [];",
      block(within(place), 3),
      `return [seen, await effect({ at: ${label(place)} })];`,
    ];
  }

  /**
   * Whether the losers of a race may be left running. Their children keep a body that has returned replaying, and
   * a function that runs again then would see that it has returned, which is a variable shared between branches.
   */
  function mayLeave(before) {
    leftRunning.child ||= agents > before.agents;
    leftRunning.function ||= functions > before.functions;
    return !(leftRunning.child && leftRunning.function);
  }

  const STATEMENTS = {
    allowedTool: (place) => tool(place, "Read", { options: [chance(0.3) && "idempotent: true"] }),
    askedTool: (place) => tool(place, "Charge", { options: [chance(0.2) && "idempotent: true"] }),
    deniedTool: (place) => tool(place, "Delete"),
    failingTool: (place) => tool(place, pick(["Read", "Charge"]), { fails: failure(1) }),
    retriedTool: (place) =>
      tool(place, pick(["Read", "Charge"]), { fails: failure(1 + int(2)), options: [retry()] }),
    waitingTool: (place) => [
      `seen.push(await got(ctx.tool("Delegate", { at: ${label(place)} }, async () => {`,
      ...nested(place),
      "}, { idempotent: true })));",
    ],
    equalTools(place) {
      const [at, name] = [label(place), pick(["Read", "Charge"])];
      const call = `got(ctx.tool("${name}", { at: ${at} }, (input) => effect(input), { title: ${at} }))`;
      return [`seen.push((await Promise.all([0, 1].map(() => ${call}))).sort());`];
    },
    permit(place) {
      const [at, name] = [label(place), pick(["Read", "Charge", "Charge", "Delete"])];
      return [noted(`ctx.permit(${objectOf(`tool: "${name}"`, `input: ${at}`, `title: ${at}`, timeout())})`)];
    },
    question: (place) => [noted(question(place, timeout()))],

    step: (place) => [noted(step(place))],
    failingStep: (place) => [noted(step(place, { fails: failure(1) }))],
    retriedStep: (place) => [noted(step(place, { fails: failure(1 + int(2)), options: [retry()] }))],
    waitingStep: (place) => [
      `seen.push(await got(ctx.step("${unique("step")}", async () => {`,
      ...nested(place),
      `}${optionsOf(stepInput(place))})));`,
    ],
    sleep: () => [pause()],
    sleepUntil: (place) => [
      `await ctx.sleep(new Date(await ctx.step("${unique("step")}", () => now() + ${ms()}${optionsOf(stepInput(place))})));`,
    ],
    microtasks: () => [`for (let turn = 0; turn < ${1 + int(20)}; turn++) await null;`],
    delay: () => ["await delay();"],

    usage: (place) => [`ctx.usage(usage(${label(place)}, ${1 + int(999)}));`],
    text: (place) =>
      some(1, 2, () => `ctx.text(${label(place)} + ";"${optionsOf(chance(0.2) && 'channel: "thought"')});`),
    emit: (place) => [`ctx.emit("seen", { at: ${label(place)}, last: seen.at(-1) ?? null });`],
    progress: (place) => [`ctx.progress(${label(place)});`],
    todo: (place) => [`ctx.todo([{ id: 1, content: ${label(place)}, status: "in_progress" }]);`],
    notify: (place) => [`ctx.notify(${label(place)});`],

    loop: (place) => [`for (let i = 0; i < ${rounds()}; i++) {`, block(repeated(within(place)), 3), "}"],
    condition: (place) => ["if (isOdd(seen)) {", block(within(place)), "} else {", block(within(place)), "}"],
    all: (place) => ["seen.push(await Promise.all([", ...some(2, 3, () => branchOf(place)).flat(), "]));"],
    race(place) {
      const [branches, before] = [unique("branches"), { servers, agents, functions }];
      const entrant = () =>
        chance(0.25) ? [`got(${question(aside(place))}),`] : branchOf({ ...place, racing: true }, pause());
      return [
        `const ${branches} = [`,
        ...some(2, 3, entrant).flat(),
        "];",
        `seen.push(await Promise.race(${branches}));`,
        block(within(place)),
        // Losers are left to run on only where no later round or checkpoint can meet them, and no child waits for their "stop".
        ...(place.last && servers === before.servers && chance(0.5) && mayLeave(before)
          ? []
          : [`seen.push(await Promise.all(${branches}));`]),
      ];
    },

    receive(place) {
      const mails = unique("mails");
      return [
        "seen.push(await got((async () => {",
        `let ${mails} = 0;`,
        `for await (const mail of ctx.receive(${objectOf(timeout())})) {`,
        "seen.push(mail.text);",
        block({ ...repeated(within(place)), mail: false }),
        ...(chance(0.8) ? ["mail.reply(JSON.stringify(seen.slice(-3)));"] : []),
        `if (++${mails} === ${1 + int(3)}) break;`,
        "}",
        "})()));",
      ];
    },
    takeMail: () => ['seen.push(ctx.takeMail()?.text ?? "no mail");'],
    mailOrTimer(place) {
      const [mails, next] = [unique("mails"), unique("next")];
      return [
        `const ${mails} = ctx.receive();`,
        `const ${next} = ${mails}.next().then(({ value }) => value?.text);`,
        `seen.push(await Promise.race([${next}, ctx.sleep(${ms()}).then(() => "timer")]));`,
        block({ ...within(place), mail: false }),
        `seen.push(await ${next});`,
        `await ${mails}.return();`,
      ];
    },
    tellTop: (place) => [pause(), `ctx.agent("top").send(${label(place)});`, pause()],
    server(place) {
      servers++;
      const server = agent(unique("child"), [
        "for await (const mail of ctx.receive()) {",
        'if (mail.text === "stop") break;',
        "seen.push(mail.text);",
        block(repeated(childPlace(place))),
        "mail.reply(JSON.stringify(seen.slice(-3)));",
        "}",
      ]);
      const [handle, text] = [unique("handle"), label(place)];
      const mail = () => (chance(0.5) ? text : label(place));
      const talk = () => [
        chance(0.4) ? `${handle}.send(${mail()});` : noted(`${handle}.ask(${mail()}${optionsOf(timeout())})`),
      ];
      return [
        server,
        `const ${handle} = ${spawn(place, server)};`,
        { statements: some(1, 2, talk) },
        block(within(place), 1),
        { statements: some(0, 1, talk) },
        `${handle}.send("stop");`,
        noted(`${handle}.result()`),
      ];
    },

    spawn(place) {
      const [each, handle] = [child(place, ...mayFail()), unique("handle")];
      return [
        each,
        `const ${handle} = ${spawn(place, each)};`,
        ...(chance(0.5) ? [block(within(place))] : []),
        noted(`${handle}.${pick(["result", "wait"])}()`),
      ];
    },
    retriedChild(place) {
      // In its second try the recorded waits take no time, so nothing in it may compete.
      const inside = { depth: MAX_DEPTH, branch: "main", main: true, retried: true };
      const each = agent(unique("child"), bodyOf(inside, [`await ${step(inside, { fails: failure(1) })};`]));
      return [each, noted(`${spawn(place, each, retry())}.result()`)];
    },
    deadline(place) {
      const each = child(place, pause());
      return [each, noted(`${spawn(place, each, `deadlineMs: ${ms()}`)}.wait()`)];
    },
    childTimeout(place) {
      const [each, handle] = [child(place, pause()), unique("handle")];
      return [
        each,
        `const ${handle} = ${spawn(place, each)};`,
        noted(`${handle}.${pick(["result", "wait"])}({ ${timeout(1)} })`),
        ...(chance(0.5) ? [`${handle}.cancel();`] : []),
        noted(`${handle}.wait()`),
      ];
    },
    cancel(place) {
      const [each, handle] = [child(place, pause()), unique("handle")];
      return [
        each,
        `const ${handle} = ${spawn(place, each)};`,
        pause(),
        `${handle}.cancel("No longer needed.");`,
        noted(`${handle}.${pick(["result", "wait"])}()`),
      ];
    },
    map(place) {
      const failing = chance(0.25) ? ['if (ctx.input.endsWith("[1]")) {', pause(), "fail(seen);", "}"] : [];
      // Its children wait for the same times, so their mail would have no order.
      const each = child({ ...place, tells: false }, ...failing);
      const inputs = `[${some(2, rounds(), (_, i) => `"[${i}]"`).join(", ")}].map((item) => ${label(place)} + item)`;
      const limit = chance(0.5) && `concurrency: ${1 + int(2)}`;
      return [each, noted(`ctx.map(${inputs}, ${each.reference}${optionsOf(limit)})`)];
    },
    raceChildren(place) {
      const children = entrants(place);
      return [...children, noted(`ctx.race(${spawnAll(place, children)})`)];
    },
    outcomes(place) {
      const [children, ids] = [entrants(place), unique("ids")];
      return [
        ...children,
        `const ${ids} = new Map(${spawnAll(place, children)}.map(({ id }, i) => [id, i]));`,
        "for await (const { agent_id, status, value } of ctx.outcomes()) {",
        `if (${ids}.has(agent_id)) seen.push([${ids}.get(agent_id), status, value ?? null]);`,
        `if (${ids}.delete(agent_id) && ${ids}.size === 0) break;`,
        "}",
      ];
    },
  };

  const BODIES = {
    plain: (place) => [block({ ...place, last: true }, place.depth === 1 ? 8 : 2)],
    checkpoints(place) {
      const first = chance(0.5);
      const early = place.depth < MAX_DEPTH && chance(0.2) && child(place);
      return [
        ...(early ? [early, `const early = ${spawn(place, early)};`] : []),
        block(place),
        "let state = ctx.restored ?? { round: 0, kept: [] };",
        `while (state.round < ${rounds()}) {`,
        ...(first ? ["await ctx.checkpoint(state);"] : []),
        "const seen = [];",
        block(place, 3),
        "state = { round: state.round + 1, kept: [...state.kept, seen] };",
        ...(first ? [] : ["await ctx.checkpoint(state);"]),
        "}",
        "seen.push(state.kept);",
        block(place),
        ...(early ? [noted("early.result()")] : []),
      ];
    },
    redeliver(given) {
      const place = { ...given, mail: false };
      return [
        block(place),
        "for await (const mail of ctx.receive({ redeliver: true })) {",
        `if (mail.text === "mail ${2 + int(3)}") break;`,
        "const seen = [mail.text];",
        block(repeated(place), 3),
        "mail.reply(JSON.stringify(seen));",
        "}",
        block(place),
      ];
    },
  };

  const drawn = (names) => names.filter((name) => only?.includes(name) ?? chance(0.3));
  const kinds = drawn(Object.keys(STATEMENTS));
  const shapes = drawn(["checkpoints", "redeliver"]);
  // Without waits there would be no replay to judge.
  if (!only) kinds.push("sleep", "sleep", pick(["askedTool", "question"]));
  const top = { depth: 1, branch: "main", main: true, mail: true, tells: true };
  const main = agent("main", bodyOf(top, chance(0.1) ? ["fail(seen);"] : []));
  return { main };
}

const maySpawn = ({ depth }) => depth < MAX_DEPTH;
const mayRead = ({ mail }) => mail === true;

/** Where a kind of statement or body may stand, if not everywhere. */
const NEEDS = {
  todo: ({ main }) => main,
  race: ({ retried }) => !retried,
  // How long it takes could decide the race.
  receive: mayRead,
  takeMail: mayRead,
  mailOrTimer: mayRead,
  redeliver: mayRead,
  tellTop: ({ depth, tells }) => depth > 1 && tells,
  server: maySpawn,
  spawn: maySpawn,
  retriedChild: maySpawn,
  deadline: maySpawn,
  childTimeout: maySpawn,
  cancel: maySpawn,
  map: maySpawn,
  raceChildren: maySpawn,
  outcomes: (place) => place.main && maySpawn(place),
};
