import { expect, test } from "vitest";
import { canonicalJson, copyJson } from "../../src/util/json.ts";

test.each([
  "",
  "a b/c.d-e",
  'a"b',
  "a\\b",
  "a\n",
  "é",
  "\ud800",
  "x".repeat(65),
  0,
  -0,
  1e21,
  NaN,
  null,
  true,
])("the canonical text of %j is that of JSON, as a value and as a key", (value) => {
  const holder = { [String(value)]: [value] };
  expect(canonicalJson(holder)).toBe(JSON.stringify(holder));
});

test("a copy keeps a field named __proto__ as a field", () => {
  const text = '{"__proto__":{"admin":true}}';
  const copy = copyJson(JSON.parse(text), "It", { valueBytes: 1000, nesting: 8 });
  expect([copy.admin, JSON.stringify(copy)]).toEqual([undefined, text]);
});
