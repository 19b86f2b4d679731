import { localClient } from "sealbox";
import { describe, expect, test } from "vitest";
import { sqlite } from "../support/durable.ts";
import { code, setup, tick } from "../support/harness.ts";
import { clientContract } from "./contract.ts";
import { clientsOn, local } from "./on-store.ts";

describe("localClient", () => clientContract((options) => local(setup(options).runtime)));

test("a local client's events that end by lagging hold up no sender", async () => {
  const { runtime, actor } = setup({ capacity: 4 });
  const ctx = await actor();
  for (let i = 0; i < 8; i++) ctx.progress(`${i}`);
  await expect(localClient(runtime).session("default").events().next()).rejects.toEqual(code("lagged"));
  expect(await Promise.race([runtime.mailbox.ready().then(() => "ready"), tick()])).toBe("ready");
});

clientsOn(sqlite);
