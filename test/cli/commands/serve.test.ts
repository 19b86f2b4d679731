import { once } from "node:events";
import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import path from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { workspace } from "../../support/cli.ts";

function serving() {
  const space = workspace();
  const serve = async (...flags) => {
    const running = space.start(["serve", "--json", ...flags]);
    const stop = () => running.child.kill() && running;
    onTestFinished(stop);
    return { stop, url: new URL(JSON.parse((await once(running.child.stdout, "data"))[0]).url) };
  };
  return { ...space, serve };
}

test("a second server takes another port and leaves the first its links, and another scope has other tokens", async () => {
  const { serve } = serving();
  const first = await serve();
  const [second, other] = [await serve(), await serve("--scope", "other")];
  expect([second.url.port === first.url.port, other.url.search === first.url.search]).toEqual([false, false]);
  expect((await second.stop()).err).toContain(
    `Port ${first.url.port}, which the earlier links name, is taken.`,
  );
  await first.stop();
  expect((await serve()).url.href).toBe(first.url.href);
});

test("only the user can read the file of links, and a damaged one names the way out", async () => {
  const { cwd, serve, sealbox } = serving();
  await (await serve()).stop();
  const folder = path.join(cwd, ".sealbox");
  const file = path.join(
    folder,
    readdirSync(folder).find((name) => name.startsWith("serve-")),
  );
  expect(statSync(file).mode & 0o777).toBe(0o600);
  writeFileSync(file, "{");
  expect((await sealbox("serve")).err).toMatch(/It is not JSON.*--renew-links/);
  expect((await fetch((await serve("--renew-links")).url)).status).toBe(200);
});

test("a person's own link names them, is kept nowhere, and stops working at once when it is revoked", async () => {
  const { cwd, serve, sealbox, json, client } = serving();
  expect((await sealbox("link", "ann", "--inbox", "managers")).err).toContain(
    "start sealbox serve once first",
  );
  const server = await serve();
  const linkOf = async (name) => new URL((await json("link", name, "--inbox", "managers")).url);
  const call = (link, route) => fetch(new URL(`/api/${route}${link.search}`, link));
  const [old, ann, bob] = [await linkOf("Ann"), await linkOf("ann"), await linkOf("bob")];
  expect((await call(old, "access")).status).toBe(401);
  expect(await (await call(ann, "access")).json()).toMatchObject({ by: "ann", inboxes: ["managers"] });
  expect((await json("link")).map(({ by }) => by)).toEqual(["ann", "bob"]);
  const kept = readdirSync(path.join(cwd, ".sealbox"), { recursive: true }).filter((name) =>
    /people.*json/.test(name),
  );
  const texts = kept.map((name) => name + readFileSync(path.join(cwd, ".sealbox", name), "utf8"));
  expect([kept.length, texts.join().includes(ann.searchParams.get("token"))]).toEqual([2, false]);

  await client().session("s").enqueue("nobody");
  const headers = {
    authorization: `Bearer ${ann.searchParams.get("token")}`,
    "content-type": "application/json",
  };
  for (const [method, route] of [
    ["DELETE", "sessions/s"],
    ["POST", "erase"],
    ["POST", "%65rase"],
  ])
    expect((await fetch(new URL(`/api/${route}`, ann), { method, headers, body: "{}" })).status).toBe(403);
  const stream = (await call(ann, "sessions/s/events")).text().catch(() => "ended");
  await sealbox("link", "ann", "--revoke");
  expect([(await call(ann, "access")).status, await stream]).toEqual([401, "ended"]);
  expect((await call(bob, "access")).status).toBe(200);
  await server.stop();
  await serve("--renew-links", "--public-url", "https://approvals.test");
  expect([(await call(bob, "access")).status, (await linkOf("bob")).origin]).toEqual([
    401,
    "https://approvals.test",
  ]);
}, 60_000);
