import { createViews, defineAgent } from "sealbox";
import { describe, expect, test } from "vitest";
import { eventually, firstPending } from "../support/durable.ts";
import { ALLOW, code, DENY, tokens, untilStopped } from "../support/harness.ts";
import { actionContract } from "./actions.ts";
import { attachmentContract } from "./attachments.ts";
import { postContract } from "./posts.ts";
import { retryContract } from "./retries.ts";
import { summaryContract } from "./summaries.ts";
import { transcriptContract } from "./transcripts.ts";

export const agents = {
  double: (ctx) => ctx.usage(tokens(3)) ?? ctx.input * 2,
  async echo(ctx) {
    for await (const mail of ctx.receive()) {
      if (mail.text === "quit") return "bye";
      mail.reply(`${mail.from}: ${mail.text}`);
    }
  },
  asker: (ctx) => ctx.tool("Bash", { command: ctx.input ?? "make" }, ({ command }) => command),
  parker: (ctx) => ctx.interrupt("input?"),
  idle: untilStopped,
  nest: (ctx) => ctx.spawn(ctx.input, { id: `${ctx.id}-child` }).wait(),
  odd: () => new Map(),
};

/** What every `Client` must do. `make(options)` gives a runtime with the session "s", and `clientAs(agentId)` for it. */
export function clientContract(make) {
  const start = async (options) => {
    const { runtime, clientAs } = await make({ agents, session: "s", ...options });
    const client = await clientAs(undefined);
    return { runtime, clientAs, client, session: client.session("s") };
  };

  transcriptContract(make);
  attachmentContract(make);
  summaryContract(make);
  retryContract(make);
  actionContract(make);
  postContract(make);

  describe("the client contract", () => {
    test("it refuses an option that a method does not have, and names it", async () => {
      const { client, session } = await start();
      const id = await session.spawn("echo");
      const typo = { timeoutMS: 5 };
      const calls = [
        () => client.sessions(typo),
        () => client.cost(typo),
        () => client.inbox.list(typo),
        () => client.inbox.answer("req_1", ALLOW, typo),
        () => client.inbox.dismiss("req_1", typo),
        () => session.spawn("echo", typo),
        () => session.enqueue("echo", typo),
        () => session.events(typo).next(),
        () => session.transcript(id, typo),
        () => session.attach("a.txt", "a", typo),
        () => session.send(id, "hi", typo),
        () => session.ask(id, "hi", typo),
        () => session.waitReply(id, "mail_1", typo),
        () => session.wait(id, typo),
        () => session.setBudget(id, { usd: 1 }, typo),
        () => session.retry(id, typo),
      ];
      for (const call of calls)
        await expect(call(), `${call}`).rejects.toMatchObject({
          code: "invalid",
          message: expect.stringContaining("timeoutMS"),
        });
      const attachments = [await session.attach("a.txt", "a")];
      expect(await session.ask(id, "hi", { timeoutMs: 60_000, attachments })).toEqual({ reply: "root: hi" });
    });

    test("it passes on a definition's aliases and version", async () => {
      const { session } = await start();
      await session.enqueue("echo", { id: "a" });
      const newer = defineAgent({ name: "parrot", aliases: ["echo"], run() {} });
      expect(await session.enqueue(newer, { id: "a" })).toBe("a");
      await expect(session.spawn({ ...newer, name: "echo", version: 2 })).rejects.toThrow(
        /cannot run version 2/,
      );
    });

    test("it spawns a registered agent and reads its outcome again and again", async () => {
      const { client, session } = await start();
      const id = await session.spawn("double", { input: 21, label: "Twice" });
      for (let i = 0; i < 2; i++)
        expect(await session.wait(id)).toEqual({ agent_id: id, status: "completed", value: 42 });
      expect(await session.wait(await session.spawn("odd"))).toMatchObject({
        status: "completed",
        value_unavailable: true,
      });
      expect(await client.sessions()).toMatchObject([{ session: "s", seq: 7, owned: true }]);
    });

    test("it starts an agent with tags and a budget that asks, raises that, and reports the cost", async () => {
      const thrifty = (ctx) => ctx.usage({ ...tokens(3), cost_usd: 2 }) ?? ctx.ready().then(ctx.budget);
      const { runtime, clientAs, client, session } = await start({ agents: { ...agents, thrifty } });
      const budget = { usd: 1, onLimit: "ask" };
      await session.spawn("thrifty", { id: "a", budget, tags: { customer: "a&b=c" } });
      await firstPending(runtime);
      await expect((await clientAs("a")).session("s").setBudget("a", { usd: 5 })).rejects.toEqual(
        code("forbidden"),
      );
      await expect(session.setBudget("a", { warnAt: 80 })).rejects.toEqual(code("invalid"));
      await expect(session.setBudget("a", { dollars: 5 })).rejects.toEqual(code("invalid"));
      await expect(session.setBudget("nobody", { usd: 5 })).rejects.toEqual(code("not_found"));
      await session.setBudget("root", { toolCalls: 7 });
      await session.setBudget("a", { usd: 5 });
      expect((await session.wait("a")).value).toMatchObject({ usd: { left: 3 }, toolCalls: { left: 7 } });
      expect(
        await client.cost({ by: "tag", since: 0, tag: "customer=a&b=c", session: "s", under: "a" }),
      ).toMatchObject({
        total: runtime.meter.total(),
        rows: [{ tag: "customer", value: "a&b=c", usd: 2 }],
      });
      for (const query of [{ until: 0 }, { session: "other" }])
        expect((await client.cost(query)).rows).toEqual([]);
      for (const query of [{ by: "week" }, { since: "7d" }, { under: "a" }])
        await expect(client.cost(query)).rejects.toEqual(code("invalid"));
    });

    test("an approver that was cancelled can no longer answer", async () => {
      const boss = (ctx) => ctx.spawn("asker", { detached: true }).wait();
      const { runtime, clientAs, session } = await start({ agents: { ...agents, boss } });
      runtime.spawn("boss", { id: "boss", approver: true });
      const { id } = await firstPending(runtime);
      await session.cancel("boss");
      expect((await (await clientAs("boss")).inbox.answer(id, ALLOW)).reason).toBe("forbidden");
      expect(runtime.inbox.get(id).status).toBe("pending");
    });

    test("an ask with a wrong time limit sends no mail", async () => {
      const { session } = await start();
      const id = await session.spawn("echo");
      await expect(session.ask(id, "hi", { timeoutMs: -1 })).rejects.toEqual(code("invalid"));
      expect(await session.mail(id)).toEqual([]);
    });

    test("errors keep their codes", async () => {
      const { client, session } = await start();
      const id = await session.spawn("idle", { id: "a/b ?#%" });
      const calls = {
        not_found: [
          () => session.spawn("nope"),
          () => session.wait("nope"),
          () => session.cancel("nope"),
          () => session.mail("nope"),
          () => session.waitReply(id, "nope"),
          () => client.session("nope").snapshot(),
          () => client.session("nope").send(id, "x"),
          () => client.session("nope").events().next(),
          () => client.inbox.list({ after: "nope" }),
        ],
        duplicate_id: [() => session.spawn("idle", { id })],
        invalid: [
          () => session.spawn("idle", { deadlineMs: -1 }),
          () => client.inbox.list({ limit: 0 }),
          () => session.events({ after: -1 }).next(),
        ],
        too_large: [() => session.send(id, "x".repeat(300_000))],
      };
      for (const [expected, list] of Object.entries(calls))
        for (const call of list) await expect(call(), String(call)).rejects.toEqual(code(expected));
    });

    test("a wait that is aborted cancels nothing, and a cancel takes the subtree", async () => {
      const { runtime, session } = await start();
      await session.spawn("nest", { id: "a", input: "idle" });
      const controller = new AbortController();
      const waiting = session.wait("a", { signal: controller.signal });
      await eventually(runtime, () => runtime.tree.get("a-child"));
      controller.abort("enough");
      await expect(waiting).rejects.toBe("enough");
      expect(runtime.agent("a").signal.aborted).toBe(false);
      for (let i = 0; i < 2; i++) await session.cancel("a", "why");
      expect(await session.wait("a-child")).toMatchObject({ status: "cancelled", reason: "why" });
    });

    test("mail gets its reply, or the outcome", async () => {
      const { session } = await start();
      const id = await session.spawn("echo");
      expect(await session.ask(id, "hi")).toEqual({ reply: "root: hi" });
      expect((await session.waitReply(id, await session.send(id, "quit"))).outcome.value).toBe("bye");
      expect((await session.ask(id, "late")).outcome.status).toBe("completed");
      await expect(session.send(id, "late")).rejects.toEqual(code("agent_ended"));
      expect((await session.mail(id)).map(({ text, state }) => `${text} ${state}`)).toEqual([
        "hi replied",
        "quit read",
      ]);
    });

    test("a parked agent is reported and resumed", async () => {
      const { session } = await start();
      const id = await session.spawn("parker");
      expect(await session.wait(id)).toEqual({ agent_id: id, status: "interrupted", reason: "input?" });
      expect([
        await session.resume(id, { x: 1 }),
        (await session.wait(id)).value,
        await session.resume(id),
      ]).toEqual([true, { x: 1 }, false]);
    });

    test("the inbox is filtered and paged, and one of racing answers wins", async () => {
      const { runtime, client, session } = await start();
      for (const id of "abc") await session.spawn("asker", { id, input: id });
      await firstPending(runtime, 3);
      await runtime.inbox.rules.revoke("flush");
      const [a, b] = await client.inbox.list({ status: "pending", limit: 2 });
      const askers = async (query) =>
        (await client.inbox.list(query)).map(({ agent_id }) => agent_id).join("");
      expect(
        await Promise.all(
          [{ after: b.id }, { agentId: "b" }, { under: "a" }, { session: "other" }, { inbox: "other" }].map(
            askers,
          ),
        ),
      ).toEqual(["c", "b", "a", "", ""]);
      expect((await client.inbox.answer(a.id, { behavior: "maybe" })).reason).toBe("invalid");
      expect((await client.inbox.dismiss(a.id)).reason).toBe("invalid");
      const edit = { ...ALLOW, updatedInput: { command: "edited" } };
      const results = await Promise.all([1, 2, 3, 4].map(() => client.inbox.answer(a.id, edit)));
      expect(results.map(({ reason }) => reason ?? "ok").sort()).toEqual([
        "already_resolved",
        "already_resolved",
        "already_resolved",
        "ok",
      ]);
      expect([(await session.wait("a")).value, await askers({ status: "resolved" })]).toEqual([
        "edited",
        "a",
      ]);
      expect([
        (await client.inbox.answer("nope", DENY)).reason,
        await client.inbox.get("nope"),
        await client.inbox.get(b.id),
      ]).toEqual(["unknown", undefined, b]);
    });

    test.each(["session", "always"])("a rule remembered for %s is listed and revoked", async (remember) => {
      const { runtime, client, session } = await start();
      await session.spawn("asker");
      const { id } = await firstPending(runtime);
      await runtime.inbox.rules.revoke("flush");
      await client.inbox.answer(id, { ...ALLOW, remember });
      const [rule] = await client.inbox.rules.list();
      expect([
        rule.literal,
        await client.inbox.rules.revoke(rule.id),
        await client.inbox.rules.revoke(rule.id),
      ]).toEqual(["make", true, false]);
    });

    test("a snapshot and the events behind it give the owner's views", async () => {
      const { runtime, session } = await start();
      await session.wait(await session.spawn("double", { input: 1 }));
      const snapshot = await session.snapshot();
      const views = createViews(snapshot);
      const [controller, seqs] = [new AbortController(), []];
      runtime.spawn("double", { input: 2 });
      for await (const envelope of session.events({ after: snapshot.seq, signal: controller.signal })) {
        views.apply(envelope);
        if (seqs.push(envelope.seq) === 4) controller.abort();
      }
      expect(seqs).toEqual([5, 6, 7, 8]);
      expect([views.tree.snapshot(), views.meter.snapshot()]).toEqual([
        runtime.tree.snapshot(),
        runtime.meter.snapshot(),
      ]);
    });

    test("as an agent it has that agent's rights, and its wait frees that agent's slot", async () => {
      const { runtime, client, clientAs, session } = await start({ concurrency: 1 });
      await session.spawn("echo", { id: "other" });
      await session.spawn("idle", { id: "me" });
      const mine = await clientAs("me");
      const me = mine.session("s");
      const child = await me.spawn("asker");
      const waiting = me.wait(child);
      const { id, ancestors } = await firstPending(runtime);
      expect([ancestors, await me.ask("other", "hi")]).toEqual([["me"], { reply: "me: hi" }]);
      const childSession = (await clientAs(child)).session("s");
      for (const call of [
        () => me.cancel("other"),
        () => me.wait("me"),
        () => me.delete(),
        () => childSession.wait("me"),
        () => me.spawn("idle", { approver: true }),
      ]) {
        await expect(call(), String(call)).rejects.toEqual(code("forbidden"));
      }
      await expect(childSession.ask("me", "?")).rejects.toEqual(code("deadlock"));
      expect([
        (await mine.inbox.answer(id, ALLOW)).reason,
        await (await clientAs("other")).inbox.list(),
      ]).toEqual(["forbidden", []]);
      expect((await mine.inbox.answer(id, DENY)).request.by).toBe("me");
      expect([(await waiting).status, (await client.inbox.list()).length]).toEqual(["failed", 1]);
    });

    test("deleting a session settles its requests and ends its agents", async () => {
      const { runtime, client, session } = await start();
      const agent = await session.spawn("asker");
      const { id } = await firstPending(runtime);
      await session.delete();
      expect([runtime.inbox.get(id).status, runtime.tree.get(agent).status]).toEqual([
        "cancelled",
        "cancelled",
      ]);
      expect([
        await client.sessions(),
        await client.inbox.list(),
        (await client.inbox.answer(id, ALLOW)).ok,
      ]).toEqual([[], [], false]);
    });
  });
}
