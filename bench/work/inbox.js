import { createPolicy, createRuntime } from "sealbox";
import { check, heapMegabytes, nanosEach } from "../measure.js";

const open = (inbox, command = "make") =>
  inbox.open({ kind: "approval", tool: "Bash", input: { command } }).id;

async function settle(inbox, count) {
  for (let i = 0; i < count; i++) check((await inbox.answer(open(inbox), { behavior: "allow" })).ok, true);
}

export function openAndAnswer(pending) {
  const { inbox } = createRuntime();
  for (let i = 0; i < pending; i++) open(inbox);
  return nanosEach(20_000, () => settle(inbox, 20_000), { warm: 2 });
}

export async function listPending(settled) {
  const { inbox } = createRuntime();
  await settle(inbox, settled);
  for (let i = 0; i < 100; i++) open(inbox);
  return nanosEach(20_000, () => {
    for (let i = 0; i < 20_000; i++) check(inbox.list({ status: "pending" }).length, 100);
  });
}

export async function settledHeap() {
  const { inbox } = createRuntime();
  const heapAfter = (count) => settle(inbox, count).then(heapMegabytes);
  return -(await heapAfter(100_000)) + (await heapAfter(200_000));
}

/** Half of the rules are literal lines and half are patterns. The calls hit the last of each. */
export async function decide(rules) {
  const runtime = createRuntime();
  for (let i = 0; i < rules; i++) {
    await runtime.inbox.answer(open(runtime.inbox, `npm run t${i}`), {
      behavior: "allow",
      remember: "session",
      rule: i % 2 ? `Bash(npm run t${i} *)` : undefined,
    });
  }
  const body = (ctx) =>
    nanosEach(10_000, async () => {
      for (let i = 0; i < 10_000; i++)
        check(
          (await ctx.permit({ tool: "Bash", input: { command: `npm run t${rules - 1 - (i % 2)}` } }))
            .behavior,
          "allow",
        );
    });
  return runtime.spawn(body).result();
}

/** The lines are only decided. */
export function hostileLines() {
  const policy = createPolicy({ allow: ["Bash(*)"], deny: ["Bash(rm *)"] });
  const lines = [
    `git ${"a ".repeat(500_000)}`,
    `${"git $(".repeat(1000)}git${")".repeat(1000)}`,
    `${"( ".repeat(1000)}git${" )".repeat(1000)}`,
    `${"eval ".repeat(1000)}git`,
    `${"sudo -n ".repeat(5000)}git`,
  ];
  const timeOf = (command) => {
    const start = performance.now();
    check(policy.decide("Bash", { command }).decision, "ask");
    return performance.now() - start;
  };
  return Math.max(...lines.map(timeOf));
}
