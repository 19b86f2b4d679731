import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { ROOT } from "../support/cli.ts";
import { typeErrors } from "./project.ts";

/** A runtime is `AsyncDisposable`. */
const HOST = { lib: ["ES2023", "DOM", "ESNext.Disposable"], module: "nodenext" };

const SAME = `
  type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
  const same = <A, B>(proof: Same<A, B>) => proof;`;

test("sealbox/client type-checks in a browser project, which has no Node types", () => {
  const main = `
    import { createMailbox, type Gap, type Mailbox, type MessageKind, type StoppedBy, type Subscription } from "sealbox/client";
    const mailbox: Mailbox = createMailbox();
    const kinds: MessageKind[] = ["failed"];
    export const stop: StoppedBy = "stall";
    export const subscription: Subscription = mailbox.subscribe(() => {}, { kinds, onGap: (gap: Gap) => gap.to });
    // @ts-expect-error
    process.exit();`;
  expect(typeErrors({ "main.ts": main })).toBe("");
});

test("the types in public signatures can be imported from sealbox", () => {
  const main = `export type { Gap, MessageKind, StoppedBy, Subscription, ToolOptions } from "sealbox";`;
  expect(typeErrors({ "main.ts": main }, HOST)).toBe("");
});

test("sealbox/testing type-checks with its libraries", () => {
  const main = `export { checkReplay, replayTest } from "sealbox/testing";`;
  const paths = { "fast-check": [`${ROOT}/node_modules/fast-check/lib/fast-check.d.ts`] };
  expect(typeErrors({ "main.ts": main }, { ...HOST, paths })).toBe("");
});

test("a program that declares no events may use any name with any data", () => {
  const main = `
    import { type Context, createMailbox, type MessageOf } from "sealbox";
    ${SAME}
    same<Context["emit"], (name: string, data?: unknown) => void>(true);
    same<MessageOf<"custom">["name"], string>(true);
    same<MessageOf<"custom">["data"], unknown>(true);
    createMailbox().send({ kind: "custom", agent_id: "a", name: String(1) });`;
  expect(typeErrors({ "main.ts": main }, HOST)).toBe("");
});

test.each(["sealbox", "sealbox/client"])("events declared in %s type every sender and reader", (entry) => {
  const events = `
    import "${entry}";
    declare module "${entry}" {
      interface CustomEvents { found: { file: string }; score: number; idle: undefined }
    }`;
  const main = `
    import { type Context, createMailbox, type Message } from "sealbox";
    ${SAME}
    declare const ctx: Context;
    ctx.emit("found", { file: "a" });
    ctx.emit("idle");
    // @ts-expect-error
    ctx.emit("fuond", { file: "a" });
    // @ts-expect-error
    ctx.emit("found", 1);
    // @ts-expect-error
    ctx.emit("score");

    const mailbox = createMailbox();
    const custom = { kind: "custom", agent_id: "a" } as const;
    mailbox.send({ ...custom, name: "score", data: 1 });
    mailbox.send({ ...custom, name: "idle" });
    mailbox.send({ kind: "progress", agent_id: "a", status: "reading" });
    // @ts-expect-error
    mailbox.send({ ...custom, name: "score", data: { file: "a" } });
    // @ts-expect-error
    mailbox.turn().send({ ...custom, name: "other" });

    mailbox.subscribe(({ message }) => {
      if (message.name === "found") same<typeof message.data, { file: string }>(true);
      // @ts-expect-error
      message.data.file;
      // @ts-expect-error
      message.name === "fuond";
    }, { kinds: ["custom"] });
    for await (const { message } of mailbox.receiver())
      if (message.kind === "custom" && message.name === "score") same<typeof message.data, number>(true);
    same<Extract<Message, { name: "score" }>["data"], number>(true);`;
  expect(typeErrors({ "events.ts": events, "main.ts": main }, HOST)).toBe("");
});

test("the example of typed events compiles", () => {
  const page = readFileSync(`${ROOT}/docs/api.md`, "utf8");
  const [, code] = /```ts\n([^`]*interface CustomEvents[^`]*)```/.exec(page);
  expect(typeErrors({ "main.ts": code }, HOST)).toBe("");
});
