import { readFileSync } from "node:fs";
import path from "node:path";
import { expect, test } from "vitest";
import { AGENTS, workspace } from "../../support/cli.ts";

const COMMAND = "TOKEN=swordfish deploy";

test("inbox masks a secret until --reveal, and an edit with the mask runs the real command", async () => {
  const { background, seen, sealbox, cwd } = workspace();
  const agent = await background("commands", COMMAND);
  const { request } = await seen(agent, ({ kind }) => kind === "request_opened");
  const { out, err } = await sealbox("inbox", request.id);
  expect(out + err).toMatch(/Masked as •••: command.*--reveal/s);
  expect(out + (await sealbox("inbox", "--json")).out).not.toContain("swordfish");
  expect((await sealbox("inbox", request.id, "--reveal")).out).toContain(COMMAND);
  expect((await sealbox("inbox", "--reveal")).err).toContain("Give its id");
  await sealbox("allow", request.id, "--input", '{"command":"TOKEN=••• deploy -n"}');
  await sealbox("wait", agent);
  expect(readFileSync(path.join(cwd, "ran.txt"), "utf8")).toBe(`${COMMAND} -n\n`);
});

test("a prompt on stdin reveals it after show", async () => {
  const args = ["run", AGENTS, COMMAND, "--agent", "commands", "--approve", "prompt", "--no-store"];
  const { err } = await workspace().start(args, "show\nno\n");
  expect(err).toMatch(/TOKEN=••• deploy.*Type show.*TOKEN=swordfish deploy/s);
});
