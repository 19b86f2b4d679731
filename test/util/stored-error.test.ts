import { expect, test } from "vitest";
import { restoreError, storeError } from "../../src/util/stored-error.ts";

const LIMITS = { valueBytes: 1 << 20, nesting: 32 };
const URL_WITH_KEY = "https://x.test/?key=swordfish";
const failure = (fields, message = "failed") => Object.assign(new Error(message), fields);

test.each([
  ["its message", failure({}, `GET ${URL_WITH_KEY}`)],
  ["a header", failure({ config: { headers: { Authorization: "Bearer swordfish" } } })],
  ["raw headers", failure({ rawHeaders: ["Host", "x", "Authorization", "swordfish"] })],
  ["the text of a request", failure({ request: { _header: "GET /\r\nX-Api-Key: swordfish\r\n" } })],
  [
    "a bare repeat of what was sent",
    failure({ config: { headers: { "x-api-key": "swordfish" } }, said: "no swordfish" }, "swordfish?"),
  ],
  ["a field of its own", failure({ password: "swordfish" })],
  ["a URL", failure({ url: new URL(URL_WITH_KEY) })],
  ["a map", failure({ sent: new Map([["token", "swordfish"]]) })],
  ["a set", failure({ tried: new Set([URL_WITH_KEY]) })],
  ["bytes", failure({ raw: Buffer.from(URL_WITH_KEY) })],
  ["an error in a list", failure({ errors: [failure({ token: "swordfish" }, URL_WITH_KEY)] })],
  ["its cause", new Error("outer", { cause: failure({ apiKey: "swordfish" }, URL_WITH_KEY) })],
  ["a cause that is data", new Error("outer", { cause: { secret: "swordfish" } })],
  ["data that was thrown", { user: "ann", password: "swordfish" }],
])("a secret in %s is not stored", (_, thrown) => {
  const stored = storeError(thrown, LIMITS);
  expect(stored.fields.map(([name]) => name)).toEqual(Object.keys(thrown));
  expect(JSON.stringify(stored)).toMatch(/•••|%E2%80%A2/);
  expect(JSON.stringify(stored)).not.toContain("fish");
});

test("what code branches on comes back as it was", () => {
  const fields = {
    code: "E_DUP",
    status: 409,
    key: "sku-1",
    retryable: false,
    at: new Date(5),
    raw: Buffer.from("x"),
  };
  expect({ ...restoreError(JSON.parse(JSON.stringify(storeError(failure(fields), LIMITS)))) }).toEqual(
    fields,
  );
});

test("a response that is not listed among the fields, as got's, keeps its status, headers and body", () => {
  const response = { statusCode: 429, headers: { "retry-after": "3" }, body: "slow down" };
  const thrown = Object.defineProperty(failure(), "response", { value: { ...response, req: { end() {} } } });
  expect(restoreError(storeError(thrown, LIMITS)).response).toEqual(response);
});
