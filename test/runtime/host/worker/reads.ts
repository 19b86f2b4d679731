import { defineAgent } from "sealbox";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { ALLOW, untilStopped } from "../../../support/harness.ts";
import { fleet } from "./suite.ts";

const READS = ["find", "events", "sessions", "summaries", "totals", "spend", "spentOnDays", "attachments"];

const agents = {
  idle: untilStopped,
  async stepper(ctx) {
    for (let i = 0; i < ctx.input; i++) await ctx.tool("Read", { i }, () => i, { callId: `${i}` });
    await ctx.tool("Charge", {}, () => {}, { callId: "charge" });
  },
  /** Ends, and leaves a live agent `input` levels below it. */
  async starter(ctx) {
    if (ctx.input === 0) ctx.spawn("idle", { detached: true });
    else await ctx.spawn("starter", { input: ctx.input - 1 }).result();
  },
};

/** On any store. */
export function readsSuite(backend) {
  /** Counts the reads that it takes to open what `prepare` left. */
  async function reopen(prepare) {
    const all = fleet(backend);
    const options = { agents, maxAgents: Infinity, maxDepth: 4 };
    const before = await all.open(options);
    await prepare(before, all);
    await before.suspend();
    // A store may wake a watcher at any time, which is no part of the opening.
    vi.spyOn(all.store, "watch").mockReturnValue(() => {});
    const spies = READS.map((name) => vi.spyOn(all.store, name));
    const runtime = await all.open(options);
    const reads = spies.reduce((sum, { mock }) => sum + mock.calls.length, 0);
    await runtime.suspend();
    return { reads, runtime };
  }
  const spawnIdle = (runtime, count) =>
    Array.from({ length: count }, (_, i) => runtime.spawn("idle", { id: `a${i}` }));

  describe("a worker's first claim of a run", () => {
    /** Has a worker run "job" to its end, and gives what it read and which rows it wrote. */
    async function firstRun({ s, worker, connect }, options) {
      const [store, written] = [connect(), []];
      const claimDue = store.claimDue.bind(store);
      const noting = (lease) => ({
        ...lease,
        commit(commit) {
          written.push(...commit.rows.map(({ kind, key }) => (kind === "agent" ? key : kind)));
          return lease.commit(commit);
        },
      });
      vi.spyOn(store, "claimDue").mockImplementation(async (query) => {
        const claimed = await claimDue(query);
        return { ...claimed, leases: claimed.leases.map(noting) };
      });
      vi.spyOn(store, "watch").mockReturnValue(() => {});
      const find = vi.spyOn(store, "find");
      await s.enqueue("job", { id: "a", input: { n: "1" } });
      await worker({ store, policy: undefined, ...options });
      const { value } = await s.wait("a");
      return { value, reads: find.mock.calls.length, written };
    }
    const job = (input) => [
      defineAgent({ name: "job", input, run: (ctx) => ctx.step("echo", () => ctx.input) }),
    ];

    test.each([
      ["no schema", { agents: job() }, "1", []],
      ["a schema that leaves the input as it is", { agents: job(z.object({ n: z.string() })) }, "1", []],
      ["a schema that changes it", { agents: job(z.object({ n: z.coerce.number() })) }, 1, ["input"]],
      ["a policy of its own", { agents: job(), policy: { deny: ["Charge"] } }, "1", ["root"]],
    ])("writes again only what differs, with %s", async (_, options, n, again) => {
      const { value, reads, written } = await firstRun(fleet(backend), options);
      expect([value, reads]).toEqual([{ n }, 0]);
      expect(written.filter((name) => name === "input" || name === "root")).toEqual(again);
    });

    test("knows the scope's rules without a read", async () => {
      const all = fleet(backend);
      const before = await all.open({ session: "other" });
      const asker = before.spawn((ctx) => ctx.tool("Charge", {}, () => {}));
      await before.inbox.answer((await all.pending())[0].id, { ...ALLOW, remember: "always" });
      await asker.wait();
      await before.close();
      const { value, reads } = await firstRun(all, {
        agents: { job: (ctx) => ctx.tool("Charge", {}, () => "charged") },
      });
      expect([value, reads]).toEqual(["charged", 0]);
    });
  });

  describe("opening a session", () => {
    test.each([1, 1000])(
      "takes at most six reads for an agent that waits after %i calls, with rules to load",
      async (input) => {
        const { reads, runtime } = await reopen(async (before, { pending }) => {
          for (const remember of ["always", "session"]) {
            const asker = before.spawn((ctx) => ctx.tool(remember, {}, () => {}));
            await before.inbox.answer((await pending())[0].id, { ...ALLOW, remember });
            await asker.wait();
          }
          before.spawn("stepper", { input });
          await pending();
        });
        expect([reads <= 6, runtime.inbox.rules.list().length]).toEqual([true, 2]);
      },
    );

    test.each([20, 600])("takes at most six reads for %i agents, of which some have mail", async (count) => {
      const { reads, runtime } = await reopen((before) => {
        for (const agent of spawnIdle(before, count).slice(-20)) agent.send("hi");
      });
      expect([reads <= 6, runtime.agent(`a${count - 1}`).mail().length]).toEqual([true, 1]);
    });

    test("takes one more for all the ended ancestors together", async () => {
      const { reads } = await reopen((before) =>
        Promise.all([0, 1, 2, 2].map((input) => before.spawn("starter", { input }).result())),
      );
      expect(reads).toBe(7);
    });

    test("gives each of many agents its own mail, in order", async () => {
      const { runtime } = await reopen((before) => {
        const all = spawnIdle(before, 600);
        for (const text of ["one", "two"]) for (const agent of all) agent.send(`${text} ${agent.id}`);
      });
      for (let i = 0; i < 600; i++)
        expect(
          runtime
            .agent(`a${i}`)
            .mail()
            .map(({ text }) => text),
        ).toEqual([`one a${i}`, `two a${i}`]);
    });
  });
}
