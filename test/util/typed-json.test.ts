import { expect, test } from "vitest";
import { parseTypedJson } from "../../src/util/typed-json.ts";

test.each(['{"id":9007199254740993}', "[-12345678901234567891]", '{"a":"\\\\","b":1e999}'])(
  "%s is refused, since a number in it would change",
  (text) => expect(() => parseTypedJson(text)).toThrow(/would become .* Put it in quotes/),
);

test.each(['{"id":9007199254740991}', '{"id":"\\" 9007199254740993"}', "[0.1,1e21,-0,12345678901234567000]"])(
  "%s is parsed",
  (text) => expect(parseTypedJson(text)).toEqual(JSON.parse(text)),
);
