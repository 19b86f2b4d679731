import { describe, expect, test } from "vitest";
import { ALLOW, code, gate, tokens, untilStopped } from "../../../support/harness.ts";
import { fleet, until } from "./suite.ts";

/** On any store. */
export function closeSuite(backend) {
  const statuses = async (s) =>
    Object.fromEntries((await s.snapshot()).tree.agents.map(({ id, status }) => [id, status]));
  const value = (s, id) => until(async () => (await s.wait(id)).value);

  describe("closing a runtime that was opened on stored runs", () => {
    test("leaves them to a worker, with their requests and due times", async () => {
      const { s, client, clock, open, worker, pending, rest, due, agents: base, errors } = fleet(backend);
      const agents = {
        ...base,
        sleeper: (ctx) => ctx.sleep("nap", 100_000).then(() => "woke"),
        parker: (ctx) => ctx.interrupt("key?"),
      };
      for (const id of ["order", "sleeper", "parker"]) await s.enqueue(id, { id });
      const first = await worker({ agents });
      const [request] = await pending();
      await rest();
      await first.stop();

      const runtime = await open({ agents });
      await runtime.close();
      expect([await due(Object.keys(agents)), await pending()]).toEqual([undefined, [request]]);
      expect(runtime.agent("order").resume()).toBe(false);
      await worker({ agents });
      await clock.advance(100_000);
      expect(await value(s, "sleeper")).toBe("woke");
      await client.inbox.answer(request.id, ALLOW);
      expect([await value(s, "order"), errors]).toEqual([["Read", "Charge"], []]);
    });

    test("leaves a session of workers to them, so that a resume needs no owner", async () => {
      const { s, open, worker, rest } = fleet(backend);
      const agents = { parker: (ctx) => ctx.interrupt("key?") };
      await s.enqueue("parker", { id: "a" });
      const first = await worker({ agents });
      await s.wait("a");
      await rest();
      await first.stop();
      await (await open({ agents })).close();
      await s.resume("a", "key");
      await worker({ agents });
      expect(await value(s, "a")).toBe("key");
    });

    test("leaves a run that is only enqueued, and resumes none while it waits for its own", async () => {
      const { s, open, worker } = fleet(backend);
      await s.enqueue("quick", { id: "a" });
      const [runtime, started, go] = [await open(), gate(), gate()];
      runtime.spawn(() => started.open() ?? go, { id: "own" });
      await started;
      const closed = runtime.close();
      expect(runtime.resumeAll).toThrow(expect.objectContaining({ code: "closed" }));
      expect(runtime.agent("a").resume()).toBe(false);
      go.open();
      await closed;
      expect(await statuses(s)).toEqual({ a: "pending", own: "cancelled" });
      await worker();
      expect(await value(s, "a")).toBe("Read");
    });

    test("cancels a resumed run with its attached children, but not its detached ones", async () => {
      const { s, open, pending, agents: base } = fleet(backend);
      const lead = (ctx) => {
        ctx.spawn("order", { id: `${ctx.id}-attached` });
        ctx.spawn("order", { id: `${ctx.id}-detached`, detached: true });
        return untilStopped(ctx);
      };
      const before = await open({ agents: { ...base, lead } });
      for (const id of ["a", "b"]) before.spawn("lead", { id });
      await pending(4);
      await before.suspend();
      const runtime = await open({ agents: { ...base, lead } });
      runtime.agent("a").resume();
      const waiting = runtime.agent("b").result();
      await runtime.close();
      await expect(waiting).rejects.toEqual(code("closed"));
      expect(await statuses(s)).toEqual({
        a: "cancelled",
        "a-attached": "cancelled",
        "a-detached": "interrupted",
        b: "interrupted",
        "b-attached": "interrupted",
        "b-detached": "interrupted",
      });
      const askers = (await pending()).map(({ agent_id }) => agent_id);
      expect(askers.toSorted()).toEqual(["a-detached", "b-attached", "b-detached"]);
    });

    test("keeps the question about the session's budget for the run that waits at it", async () => {
      const { client, open, pending } = fleet(backend);
      const spender = (ctx) => ctx.usage(tokens(20)) ?? ctx.ready();
      const options = { agents: { spender }, budget: { tokens: 10, onLimit: "ask" } };
      const before = await open(options);
      before.spawn("spender");
      const [{ id }] = await pending();
      await before.suspend();
      await (await open(options)).close();
      expect((await client.inbox.get(id)).status).toBe("pending");
    });
  });
}
