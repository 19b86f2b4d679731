import { describe, expect, test } from "vitest";
import { readChoice, readReply, readVerdict } from "../../src/views/reply.ts";
import { ALLOW, DENY } from "../support/harness.ts";

const labelled = (...labels) => labels.map((label) => ({ label }));

describe("a typed verdict", () => {
  test.each(["yes", "y", "ok", "okay", "allow", "approve", "approved", " YES ", "Ok.", "yes!!", "yes !"])(
    "%j allows once",
    (text) => expect(readVerdict(text)).toStrictEqual(ALLOW),
  );

  test.each(["always allow", "allow always", "always approve", "always", "Always \t allow."])(
    "%j allows and saves the rule",
    (text) => expect(readVerdict(text)).toStrictEqual({ ...ALLOW, remember: "always" }),
  );

  test.each(["no", "n", "deny", "denied", "reject", " NO ", "no.", "no!!", "no,"])(
    "%j denies with no message",
    (text) => expect(readVerdict(text)).toStrictEqual(DENY),
  );

  test.each([
    ["no, use the staging db", "use the staging db"],
    ["no,later", "later"],
    ["no ,later", "later"],
    ["No. Ask Ann.", "Ask Ann."],
    ["deny: too risky", "too risky"],
    ["no -- too risky", "too risky"],
    ["no — see: the docs", "see: the docs"],
    ["reject this one", "this one"],
    ["no --force please", "--force please"],
    ["no, first\nsecond", "first\nsecond"],
  ])("%j denies and passes on %j", (text, message) => {
    expect(readVerdict(text)).toStrictEqual({ ...DENY, message });
  });

  test.each([
    "",
    "don't allow",
    "yes but not that file",
    "ok?",
    "not always",
    "always ask",
    "o k",
    "nothing else",
    "note: read it",
    "no.txt",
    "no-op",
    "casino",
  ])("%j is no verdict", (text) => expect(readVerdict(text)).toBeUndefined());
});

describe("a typed choice", () => {
  const options = labelled("Red", "Blue", "Salt, pepper");

  test.each([
    [" Blue ", "Blue"],
    ["bLUE", "Blue"],
    ["1", "Red"],
    ["3", "Salt, pepper"],
    ["0", "0"],
    ["4", "4"],
    ["+1", "+1"],
    ["1.", "1."],
    ["red, blue", "red, blue"],
  ])("%j picks %j: a label, a number, or else the text itself", (text, choice) => {
    expect(readChoice({ options }, text)).toBe(choice);
  });

  test.each([
    [["a", "A"], "A", "A"],
    [["2", "1"], "1", "1"],
    [[..."abcdefghijkl"], "12", "l"],
  ])("among %j, %j picks %j: an exact label comes first", (labels, text, choice) => {
    expect(readChoice({ options: labelled(...labels) }, text)).toBe(choice);
  });

  test.each([
    ["red", ["Red"]],
    ["2, red ,, green,", ["Blue", "Red", "green"]],
    [" salt, pepper ", ["Salt, pepper"]],
    ["", []],
  ])("where several may be picked, %j picks %j", (text, choices) => {
    expect(readChoice({ options, multi: true }, text)).toEqual(choices);
  });
});

describe("a reply to a request", () => {
  const approval = { kind: "approval", options: ["allow", "edit", "session", "always", "deny"] };
  const plan = { kind: "plan", options: ["acceptEdits", "manual", "no"] };
  const directory = { kind: "directory", options: [] };

  test.each([
    ["always allow", approval, { ...ALLOW, remember: "always" }],
    ["edit", approval, undefined],
    ["always allow", directory, ALLOW],
    ["no, not there", directory, { ...DENY, message: "not there" }],
    ["yes", plan, ALLOW],
    [" ACCEPTEDITS ", plan, { ...ALLOW, mode: "acceptEdits" }],
    ["manual", plan, { ...ALLOW, mode: "manual" }],
    ["no", plan, DENY],
    ["1", plan, undefined],
  ])("only an approval is remembered, and only a plan has modes: %j to %j", (text, request, answer) => {
    expect(readReply(request, text)).toStrictEqual(answer);
  });

  const name = { id: "name" };
  const action = { id: "action", options: labelled("Keep", "Reject") };
  const ask = (questions, text) => readReply({ kind: "question", options: [], questions }, text);

  test.each([
    [[name], "no", { name: "no" }],
    [[name], "one\n\ntwo", { name: "one\n\ntwo" }],
    [[name], "do not deny it", { name: "do not deny it" }],
    [[name], "auto-reject", { name: "auto-reject" }],
    [[name], "rejected ones", { name: "rejected ones" }],
    [[action], " REJECT ", { action: "Reject" }],
    [[name, action], "Ann\n1", { name: "Ann", action: "Keep" }],
    [[name, action], "\r\nAnn\r\n  \r\nkeep\r\n", { name: "Ann", action: "Keep" }],
  ])("the questions %j take %j as their answers", (questions, text, answers) => {
    expect(ask(questions, text)).toEqual({ ...ALLOW, answers });
  });

  test.each([
    [[name], "deny", DENY],
    [[name], "  Reject, ask Bob", { ...DENY, message: "ask Bob" }],
    [[name, action], "deny", DENY],
  ])("the questions %j are refused by %j", (questions, text, answer) => {
    expect(ask(questions, text)).toEqual(answer);
  });

  test.each(["Ann", "Ann\nKeep\nmore", "reject"])("%j is not one line for each of two questions", (text) => {
    expect(ask([name, action], text)).toBeUndefined();
  });
});

test("a text that only begins like a refusal answers a question", () => {
  const request = { kind: "question", questions: [{ id: "q" }] };
  expect(readReply(request, "deny-list it")).toEqual({ ...ALLOW, answers: { q: "deny-list it" } });
});
