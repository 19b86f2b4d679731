// How long the real values of a request are kept, in a store and in memory.
import { expect, test } from "vitest";
import { Secrets } from "../../src/inbox/secrets.ts";
import { question, site } from "../runtime/journal/site.ts";
import { ALLOW, DENY } from "../support/harness.ts";

const LOGIN = { user: "ann", password: "swordfish" };

/** A stored agent that has asked about a call, and stays alive after the answer. */
async function asked(input) {
  const { open, pass, settled, store } = site();
  const main = (ctx) => ctx.permit({ tool: "Login", input }).then(() => ctx.sleep(1000));
  const runtime = await open({ main });
  runtime.spawn("main");
  await pass();
  const [{ id }] = runtime.inbox.list();
  const kept = () => store.find("default", { session: "s", kind: "secret" });
  return { kept, answer: (given) => settled(runtime.inbox.answer(id, given)) };
}

test.each([
  [LOGIN, ALLOW],
  [LOGIN, DENY],
  [{ user: "ann" }, { ...ALLOW, remember: "session" }],
])("the store keeps nothing secret of %j once it is answered with %j", async (input, given) => {
  const { kept, answer } = await asked(input);
  expect(await kept()).toHaveLength(input.password ? 1 : 0);
  await answer(given);
  expect(await kept()).toEqual([]);
});

test("the store keeps the input that an edit replaced, so that a replay can be told the difference", async () => {
  const { kept, answer } = await asked(LOGIN);
  await answer({ ...ALLOW, updatedInput: { user: "ann" } });
  expect(JSON.stringify(await kept())).toContain("swordfish");
});

test("in a long session, memory holds only the secrets of requests that are known, or whose agent is", () => {
  let looks = 0;
  const get = (id) => ++looks && id.startsWith("known");
  const secrets = new Secrets({ requests: { view: { get } }, principal: (id) => id !== "ended" });
  const show = (id, agent_id) =>
    secrets.showing({ id, agent_id, input: LOGIN, title: "", body: "", why: "" });
  const shown = [show("known", "ended"), show("a", "alive"), show("b", "ended"), show("c", "root")];
  for (let i = 0; i < 2100; i++) show(`known ${i}`, "root");
  expect(shown.map((each) => secrets.reveal(each).input.password)).toEqual([
    "swordfish",
    "swordfish",
    "•••",
    "•••",
  ]);
  expect(looks, "the work of forgetting grows no faster than the requests").toBeLessThan(4 * 2100);
});

test("a question and an answer without a secret leave nothing among the store's secrets", async () => {
  const { open, pass, settled, store } = site();
  const runtime = await open({ main: (ctx) => question(ctx).then(() => ctx.sleep(1000)) });
  runtime.spawn("main");
  await pass();
  await settled(runtime.inbox.answer(runtime.inbox.list()[0].id, ALLOW));
  expect(await store.find("default", { session: "s", kind: "secret" })).toEqual([]);
});
