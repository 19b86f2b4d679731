import { localClient } from "sealbox";
import { agUiHandler } from "sealbox/ag-ui";
import { httpClient } from "sealbox/client";
import { createApp } from "sealbox/server";
import { describe, expect, test, vi } from "vitest";
import { code, setup, untilStopped } from "../support/harness.ts";

const HANDLERS = {
  createApp: (options) => () => createApp(options).request("/api/sessions"),
  agUiHandler: (options) => () =>
    agUiHandler({ agent: "chat", ...options })(
      new Request("http://localhost/", {
        method: "POST",
        headers: { "content-type": "application/json" },
        body: JSON.stringify({ threadId: "default", runId: "r", messages: [] }),
      }),
    ),
};

describe.each(Object.keys(HANDLERS))("%s", (name) => {
  function serve(given, { scoped = true } = {}) {
    const fixed = localClient(setup().runtime);
    const [client, onError] = [vi.fn(() => fixed), vi.fn()];
    const call = HANDLERS[name]({ client: scoped ? client : fixed, authorize: async () => given, onError });
    return { call, client, onError };
  }

  test.each([
    ["a scope that is undefined", { scope: undefined, by: "ann" }, /no scope/],
    ["no scope", {}, /no scope/],
    ["a null scope", { scope: null }, /scope/],
    ["an empty scope", { scope: "" }, /scope/],
    ["a number as the scope", { scope: 7 }, /scope/],
    ["the text of a missing value", { scope: String(undefined) }, /missing value/],
    ["half a surrogate pair", { scope: "ann\ud800" }, /surrogate/],
    ["a mistyped field", { scope: "ann", readonly: true }, /readonly.*Use scope, by, inboxes, readOnly/],
    ["a readOnly that is no boolean", { scope: "ann", readOnly: 0 }, /readOnly/],
    ["a name that is no text", { scope: "ann", by: {} }, /by/],
    ["the user's own record", { id: "ann" }, /"id"/],
    ["true", true, /plain object/],
    ["a text", "ann", /plain object/],
    ["a redirect", Response.redirect("http://localhost/login"), /plain object/],
    ["an error", new Error("signed out"), /plain object/],
  ])("%s from authorize reaches no client, and the host is told why", async (_, given, why) => {
    const { call, client, onError } = serve(given);
    const response = await call();
    const { message } = (await response.json()).error;
    const [[reported]] = onError.mock.calls;
    expect([response.status, client.mock.calls, reported.message]).toEqual([
      500,
      [],
      expect.stringMatching(why),
    ]);
    expect(message).toMatch(new RegExp(`^[\\w .]+ \\(error ${reported.message.split(":")[0]}\\)$`));
  });

  test.each([undefined, null, false, "", 0])("%j from authorize refuses", async (given) => {
    expect((await serve(given).call()).status).toBe(401);
  });

  test("a fixed client takes a grant without a scope, and none that was meant to have one", async () => {
    const statusFor = async (given) => (await serve(given, { scoped: false }).call()).status;
    expect(await Promise.all([{}, { scope: undefined }, { scope: "ann" }, true].map(statusFor))).toEqual([
      200, 500, 500, 500,
    ]);
  });

  test.each([
    { hosts: "app.example.com" },
    { origins: "https://app.example.com" },
    { maxBodyBytes: Number.NaN },
    { maxConnections: "many" },
    { authorize: true },
    { mayanswer: () => false },
  ])("the option %o, which would check less than was meant, is refused", (wrong) => {
    const options = { client: localClient(setup().runtime), authorize: () => ({}), ...wrong };
    expect(HANDLERS[name](options)).toThrow(code("invalid"));
  });
});

test.each([
  [{}, ["answer", "send", "cancel", "set_budget"]],
  [{ inboxes: ["managers"] }, ["answer", "send", "cancel", "set_budget"]],
  [{ readOnly: true }, ["answer"]],
])("the grant %j is offered what it may do to an agent", async (grant, expected) => {
  const { runtime } = setup();
  const { id } = runtime.spawn(untilStopped);
  const app = createApp({ client: localClient(runtime), authorize: () => grant });
  const client = httpClient("http://localhost", { fetch: async (url, init) => app.request(url, init) });
  const session = client.session("default");
  const actions = await session.actions(id);
  expect(Object.keys(actions).filter((name) => actions[name].possible)).toEqual(expected);
  expect(await session.cancel(id).catch(({ message }) => message)).toBe(actions.cancel.why);
});
