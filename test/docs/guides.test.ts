import { readdirSync } from "node:fs";
import { httpClient } from "sealbox/client";
import { expect, test } from "vitest";
import { ROOT } from "../support/cli.ts";
import { follow } from "../support/guide.ts";

/** The request that the page's button sends. test/browser/tutorial.test.ts presses the button itself. */
async function allow(printed) {
  const { inbox } = httpClient(/http:\S+/.exec(printed)[0]);
  const [{ id }] = await inbox.list({ status: "pending" });
  expect(await inbox.answer(id, { behavior: "allow" })).toMatchObject({ ok: true });
}

// Two guides need the AI SDK, so the integration tests follow them.
const pages = readdirSync(`${ROOT}/docs/guides`).filter(
  (name) => !["chat-agent.md", "lead-a-team.md"].includes(name),
);

test.each(pages)(
  "a reader who follows %s sees the output that it shows",
  (name) => follow(`docs/guides/${name}`, { byHand: allow }),
  90_000,
);
