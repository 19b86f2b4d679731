import { describe, expect, test } from "vitest";
import { ALLOW, setup, tick } from "../support/harness.ts";

const error = (code, words) => expect.objectContaining({ code, message: expect.stringMatching(words) });
const note = (title) => ({ kind: "notification", title });
const nextTitle = async (requests) => (await requests.next()).value.title;

describe("pending()", () => {
  test("yields only what its filter matches, earlier or later", async () => {
    const { runtime, actor } = setup();
    const [a, b] = [await actor({ id: "a" }), await actor({ id: "b" })];
    const requests = runtime.inbox.pending({ agentId: "b" });
    for (const title of ["earlier", "later"]) {
      a.notify("other");
      b.notify(title);
      expect(await nextTitle(requests)).toBe(title);
    }
  });

  test("times out, and then goes on without repeating a request", async () => {
    const { runtime, clock } = setup();
    const requests = runtime.inbox.pending({ timeoutMs: 10 });
    runtime.inbox.open(note("first"));
    await requests.next();
    const late = requests.next();
    await clock.advance(10);
    await expect(late).rejects.toEqual(error("timeout", /waiting for a request/));
    runtime.inbox.open(note("second"));
    expect(await nextTitle(requests)).toBe("second");
  });

  test("one reader that leaves does not silence another", async () => {
    const { inbox } = setup().runtime;
    const [leaving, staying] = [inbox.pending(), inbox.pending()];
    const [left, next] = [leaving.next(), nextTitle(staying)];
    await leaving.return();
    inbox.open(note("news"));
    expect([(await left).done, await next]).toEqual([true, "news"]);
  });

  test("a stalled reader loses no pending request among many that were settled", async () => {
    const { inbox } = setup().runtime;
    const requests = inbox.pending();
    inbox.open(note("first"));
    await requests.next();
    inbox.open(note("kept"));
    for (let i = 0; i < 1040; i++) void inbox.dismiss(inbox.open(note("gone")).id);
    inbox.open(note("last"));
    expect([await nextTitle(requests), await nextTitle(requests)]).toEqual(["kept", "last"]);
  });
});

describe("wait(id)", () => {
  test("gives an ancestor a request that is already settled", async () => {
    const { runtime, actor, pending } = setup();
    const parent = await actor();
    (await actor({}, parent)).permit({ tool: "T" });
    const [{ id }] = await pending();
    await runtime.inbox.answer(id, ALLOW);
    expect(await parent.inbox.wait(id)).toMatchObject({ id, status: "resolved" });
  });

  test("names the request that it cannot find, or gave up on", async () => {
    const { runtime, clock } = setup();
    await expect(runtime.inbox.wait("req_x")).rejects.toEqual(error("not_found", /"req_x".*List it/));
    const { id } = runtime.inbox.open(note("N"));
    const late = expect(runtime.inbox.wait(id, { timeoutMs: 10 })).rejects.toEqual(error("timeout", id));
    await clock.advance(10);
    await late;
  });

  test("is a wait for a person, which stops the waiter's deadline until the answer", async () => {
    const { runtime, clock, actor, pending } = setup();
    const parent = await actor({ deadlineMs: 100 });
    (await actor({}, parent)).notify("Look");
    const [{ id }] = await pending();
    void parent.inbox.wait(id);
    await clock.advance(1000);
    await runtime.inbox.dismiss(id);
    await tick();
    await clock.advance(99);
    expect(parent.signal.aborted).toBe(false);
    await clock.advance(1);
    expect(parent.signal.aborted).toBe(true);
  });
});
