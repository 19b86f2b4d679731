import { expect, test } from "vitest";
import { retryAfterMs } from "../../src/util/retry-after.ts";

const details = [{ "@type": "type.googleapis.com/google.rpc.RetryInfo", retryDelay: "45.837906927s" }];
const body = JSON.stringify({ error: { code: 429, status: "RESOURCE_EXHAUSTED", details } }, null, 2);

test.each([
  ["the response's body", { responseHeaders: {}, responseBody: body }, 45_838],
  ["the message", { message: body }, 45_838],
  ["JSON inside the message's JSON", { message: JSON.stringify({ error: { message: body } }) }, 45_838],
  ["the body, where a header wins", { responseHeaders: { "retry-after": "2" }, responseBody: body }, 2000],
])("Gemini's wait is in %s", (_, fields, ms) => {
  expect(retryAfterMs({ lastError: fields }, 0)).toBe(ms);
});
