import { describe, expect, test } from "vitest";
import { RequestIds } from "../../src/inbox/request-ids.ts";
import { ALLOW, setup } from "../support/harness.ts";

const error = (code, words) => expect.objectContaining({ code, message: expect.stringMatching(words) });
const why = (words) => expect.stringMatching(words);
const question = (fields) => ({ kind: "question", questions: [{ id: "q", text: "Which?", ...fields }] });
const options = [{ label: "red" }, { label: "blue" }];

describe("what a request shows", () => {
  test.each([
    [
      { kind: "approval", tool: "Bash" },
      { title: "Bash", body: "", why: why(/host/), asked_by: "force" },
    ],
    [
      { kind: "approval", tool: "Bash", reason: "To build.", data: { n: 1 }, options: ["allow", "edit"] },
      { body: "To build.", data: { n: 1 }, options: ["allow", "edit"] },
    ],
    [question(), { title: "Which?", preview: "Which?", body: "", options: [], why: why(/question/) }],
    [
      { kind: "plan", title: "Ship", body: "Tag it." },
      { title: "Ship", body: "Tag it.", preview: "Tag it.", options: [], why: why(/plan/) },
    ],
    [
      { kind: "directory", path: "/data" },
      { title: "Read /data", writable: false, why: why(/directory/) },
    ],
    [
      { kind: "directory", path: "/data", writable: true },
      { title: "Read and write /data", writable: true },
    ],
    [
      { kind: "notification", title: "Done" },
      { body: "", preview: "", why: why(/Nobody waits/) },
    ],
    [
      { kind: "notification", title: "Done", body: "All green." },
      { body: "All green.", preview: "All green." },
    ],
  ])("%j", (spec, shown) =>
    expect(setup().runtime.inbox.open(spec)).toMatchObject({ response_capability: "live", ...shown }),
  );

  test.each([
    ["an approval's input", { kind: "approval", tool: "T", input: { list: [] } }, "input"],
    ["an approval's data", { kind: "approval", tool: "T", data: { list: [] } }, "data"],
    ["a plan's data", { kind: "plan", title: "P", body: "", data: { list: [] } }, "data"],
  ])("a reader cannot change %s", (_, spec, field) => {
    const request = setup().runtime.inbox.open(spec);
    expect(() => request[field].list.push(1)).toThrow(TypeError);
  });
});

describe("a request that cannot be opened", () => {
  const data = { run() {} };
  test.each([
    [{ kind: "wish" }, /Invalid request/],
    [{ kind: "approval", tool: "Bash", input: { at: new Date(0) } }, /input of Bash.*Date/],
    [{ kind: "approval", tool: "Bash", data }, /request to use Bash.*function/],
    [{ kind: "plan", title: "P", body: "", data }, /plan.*function/],
    [question({ options: [options[0], options[0]] }), /"q".*same label/],
    [question({ allow_text: false }), /"q".*add options/],
  ])("%j is refused with %s", (spec, words) =>
    expect(() => setup().runtime.inbox.open(spec)).toThrow(error("invalid", words)),
  );

  test.each([
    ["options and no free text", { options, allow_text: false }],
    ["an empty initial answer", { initial: "" }],
  ])("a question with %s is fine", async (_, fields) => {
    const { inbox } = setup().runtime;
    const { id } = inbox.open(question(fields));
    expect((await inbox.answer(id, { ...ALLOW, answers: { q: "red" } })).ok).toBe(true);
  });
});

describe("request ids", () => {
  test("each is recognised once it is issued, and neither before nor by another runtime", () => {
    const [ids, ahead, other] = ["a", "a", "b"].map((nonce) => new RequestIds(nonce));
    for (let i = 0; i < 100; i++) {
      const id = ahead.next();
      other.next();
      expect(ids.wasIssued(id)).toBe(false);
      ids.next();
      expect([ids.wasIssued(id), other.wasIssued(id)]).toEqual([true, false]);
    }
  });
});

test("what a request touches cannot change after it was shown", () => {
  const touches = { writes: ["a.txt"] };
  const request = setup().runtime.inbox.open({ kind: "approval", tool: "T", touches });
  touches.writes.push("b.txt");
  expect(request.touches).toEqual({ writes: ["a.txt"] });
  expect(() => request.touches.writes.push("c.txt")).toThrow(TypeError);
});

test("a question may say that its asker waits, as it does by default", () => {
  const spec = { kind: "question", questions: [{ id: "q", text: "Why?" }], response_capability: "live" };
  expect(setup().runtime.inbox.open(spec).response_capability).toBe("live");
});

test("only an approval names the people who led to it", async () => {
  const { runtime, pending } = setup();
  const main = (ctx) =>
    Promise.all([ctx.permit({ tool: "T" }), ctx.request({ kind: "plan", title: "Plan", body: "" })]);
  runtime.spawn(main, { by: "ann" });
  const named = Object.fromEntries((await pending()).map(({ kind, requested_by }) => [kind, requested_by]));
  expect(named).toEqual({ approval: ["ann"], plan: undefined });
});

test.each(["plan", "notification"])("a %s without a body has an empty preview", (kind) =>
  expect(setup().runtime.inbox.open({ kind, title: "Title" }).preview).toBe(""),
);
