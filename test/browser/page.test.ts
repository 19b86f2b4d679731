import { once } from "node:events";
import path from "node:path";
import axe from "axe-core";
import { build } from "esbuild";
import { localClient, openRuntime } from "sealbox";
import { createApp } from "sealbox/server";
import { sqliteStore } from "sealbox/sqlite";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { ROOT, workspace } from "../support/cli.ts";
import { gate, setup, untilStopped } from "../support/harness.ts";
import { listen, TOKEN } from "../support/serving.ts";
import { launchChromium } from "./chromium.js";

const browser = await launchChromium();
afterAll(() => browser.close());

async function visit(url, options) {
  const context = await browser.newContext(options);
  const page = await context.newPage();
  const surprises = [];
  page
    .on("pageerror", (error) => surprises.push(error))
    .on("dialog", (dialog) => surprises.push(dialog.message()));
  page.on(
    "request",
    (request) => new URL(request.url()).origin === new URL(url).origin || surprises.push(request.url()),
  );
  onTestFinished(() => context.close().then(() => expect(surprises).toEqual([])));
  await page.goto(url);
  return page;
}

/** A real runtime on a store, and the real `sealbox serve` in another process. */
async function served() {
  const { cwd, start } = workspace();
  const store = sqliteStore(path.join(cwd, ".sealbox/sealbox.db"));
  const runtime = await openRuntime({ store, session: "s", maxAgents: 9999 });
  const { child } = start(["serve", "--json"]);
  onTestFinished(() => child.kill() && runtime.close().then(() => store.close()));
  const links = JSON.parse((await once(child.stdout, "data"))[0]);
  const started = gate();
  const body = (ctx) => started.open(ctx) ?? untilStopped(ctx);
  runtime.spawn((ctx) => void ctx.spawn(body, { label: "worker", id: "worker" }), {
    label: "lead",
    budget: { usd: 5 },
  });
  return { runtime, ctx: await started, ...links };
}

const click = (page, name) => page.getByRole("button", { name, exact: true }).click();
const questions = [
  {
    id: "__proto__",
    text: "Colour?",
    options: [{ label: "red" }, { label: "blue" }],
    initial: "red",
    allow_text: true,
  },
  { id: "name", text: "Name?", initial: "Ada" },
];

test("approvals are allowed, edited, remembered and denied with feedback", async () => {
  const { ctx, url, runtime } = await served();
  const page = await visit(url);
  const edit = ctx.permit({
    tool: "Edit",
    input: { file_path: "a.ts", old_string: "keep\nold\n", new_string: "keep\nnew\n" },
  });
  await page.getByText("lead › worker").waitFor();
  expect([await page.locator("del").innerText(), await page.locator("ins").innerText()]).toEqual([
    "- old",
    "+ new",
  ]);
  await page.getByText("Why am I being asked?").click();
  await page.getByText('No rule matches, and the mode is "ask".').waitFor();
  await page.getByLabel("Feedback for the agent").fill("keep it");
  await page.keyboard.press("Enter");
  expect(await edit).toEqual({ behavior: "deny", message: "keep it" });
  const bash = ctx.permit({ tool: "Bash", input: { command: "make" } });
  await page.getByRole("article", { name: "Bash" }).getByRole("button", { name: "Edit" }).click();
  await page.getByLabel("The input, as JSON").fill('{"command":"make test"}');
  await click(page, "Always");
  expect([(await bash).updatedInput, runtime.inbox.rules.list()[0].literal]).toEqual([
    { command: "make test" },
    "make test",
  ]);
  const rest = [
    ctx.request({ kind: "plan", title: "P", body: "b" }),
    ctx.request({ kind: "directory", path: "/d" }),
  ];
  await click(page, "Deny all");
  expect((await Promise.all(rest)).map(({ behavior }) => behavior)).toEqual(["deny", "deny"]);
});

test("a draft survives updates, and goes when another tab settles the request", async () => {
  const { ctx, url } = await served();
  const asked = ctx.request({ kind: "question", questions });
  const [one, two] = [await visit(url), await visit(url)];
  await one.getByLabel("Name?", { exact: true }).fill("Grace");
  ctx.notify("An update");
  await one.getByRole("article", { name: "An update" }).waitFor();
  expect(await one.getByLabel("Name?", { exact: true }).inputValue()).toBe("Grace");
  await two.getByLabel("blue").check();
  await click(two, "Send answers");
  expect(JSON.stringify((await asked).answers)).toBe('{"__proto__":"blue","name":"Ada"}');
  await one.getByText("answered by web").click();
  await one.getByRole("definition").getByText("blue").waitFor();
  expect(await one.getByRole("textbox").count()).toBe(0);
});

test("of two tabs that race, one wins and the other is told", async () => {
  const { ctx, url, runtime } = await served();
  let runs = 0;
  const call = ctx.tool("T", {}, () => runs++);
  const tabs = [await visit(url), await visit(url)];
  const [held, both] = [[], gate()];
  for (const tab of tabs)
    await tab.route(
      "**/answer",
      (route) => (held.push(route) === 2 && both.open()) || both.then(() => route.continue()),
    );
  await Promise.all(tabs.map((tab) => click(tab, "Allow once")));
  await call;
  await expect
    .poll(async () =>
      (await Promise.all(tabs.map((tab) => tab.getByText("was already allowed").count()))).sort(),
    )
    .toEqual([0, 1]);
  expect([runs, runtime.inbox.list().length]).toEqual([1, 1]);
});

test("the keyboard moves through a large tree of which few rows exist, and cancels an agent", async () => {
  const { ctx, url, runtime } = await served();
  for (let i = 0; i < 2000; i++) ctx.spawn(untilStopped, { id: `n${i}` });
  ctx.permit({ tool: "Doomed" });
  const page = await visit(url);
  await page.getByRole("article", { name: "Doomed" }).waitFor();
  const tree = page.getByRole("tree", { name: "Agents" });
  await tree.press("End");
  await tree.getByRole("treeitem", { selected: true }).getByText("n1999").waitFor();
  expect(await tree.getByRole("treeitem").count()).toBeLessThan(40);
  for (const key of ["ArrowLeft", "Tab", "Enter", "Enter"])
    await page.keyboard.press(key).then(() => page.evaluate(() => new Promise(requestAnimationFrame)));
  expect((await runtime.agent("worker").wait()).status).toBe("cancelled");
  await page.getByText('cancelled: Agent "worker" was cancelled').waitFor();
});

test.each([
  ["light", 1400],
  ["dark", 1400],
  ["light", 360],
])("in %s at %i px, hostile text stays text and axe finds nothing", async (colorScheme, width) => {
  const { ctx, url, runtime } = await served();
  const hostile = "<img src=x onerror=alert(1)>";
  ctx.spawn(
    (child) =>
      child.permit({
        tool: "Edit",
        input: { file_path: `${hostile}\u202e`, old_string: "a", new_string: "b" },
      }),
    { label: hostile },
  );
  ctx.usage({
    route: { provider: "openai", model: "gpt-4.1" },
    usage: { input_tokens: 9000, output_tokens: 9 },
  });
  ctx.todo([{ id: 1, content: hostile, status: "pending" }]);
  for (const spec of [
    { kind: "question", questions },
    { kind: "plan", title: "P", body: hostile, options: ["a"] },
    { kind: "directory", path: "/d", writable: true },
  ])
    ctx.request(spec);
  await runtime.inbox.dismiss(runtime.inbox.open({ kind: "notification", title: hostile }).id);
  const page = await visit(url, { colorScheme, viewport: { width, height: 900 } });
  await page.getByText(`${hostile}\\u202e`).waitFor();
  await page.getByRole("tree", { name: "Agents" }).getByText("worker").click();
  await page.getByText("budget $5.00").waitFor();
  const { violations } = await page.evaluate(`${axe.source}; axe.run()`);
  expect(violations.map(({ id, nodes }) => [id, nodes.map(({ html }) => html)])).toEqual([]);
  expect([
    await page.locator("img").count(),
    await page.evaluate(() => document.documentElement.scrollWidth),
  ]).toEqual([0, width]);
});

test("it says when it is reconnecting, and then catches up", async () => {
  const { ctx, url } = await served();
  const page = await visit(url);
  await page.getByRole("tree", { name: "Agents" }).waitFor();
  await page.context().setOffline(true);
  await page.getByRole("banner").getByText("Reconnecting…").waitFor();
  ctx.progress("while you were away");
  await page.context().setOffline(false);
  await page.getByText("while you were away").waitFor();
  await page.getByText("Live", { exact: true }).waitFor();
  expect(await page.getByText("Reconnecting…").count()).toBe(0);
});

test("the read-only link shows requests and no way to answer, and no link shows nothing", async () => {
  const { ctx, read_only_url } = await served();
  ctx.permit({ tool: "T" });
  const page = await visit(read_only_url);
  await page.getByRole("article").waitFor();
  expect([await page.getByRole("button").count(), (await fetch(new URL("/", read_only_url))).status]).toEqual(
    [0, 401],
  );
});

test("the React example follows a runtime, with a themed element beside it, across a server restart", async () => {
  const { runtime, actor } = setup();
  const { outputFiles } = await build({
    entryPoints: [path.join(ROOT, "examples/react.tsx")],
    bundle: true,
    write: false,
    jsx: "automatic",
    tsconfigRaw: {},
  });
  const html =
    '<div id="root" style="--sealbox-text: rgb(1, 2, 3)"></div><script src="app.js?token=TOKEN"></script>'.replace(
      "TOKEN",
      TOKEN,
    );
  const app = createApp({ client: localClient(runtime), token: TOKEN })
    .get("/", (c) => c.html(html))
    .get("/app.js", (c) =>
      c.body(outputFiles[0].text, 200, { "content-type": "text/javascript; charset=utf-8" }),
    );
  const { url, stop, port } = await listen(app);
  const page = await visit(`${url}/?token=${TOKEN}`);
  const ctx = await actor({ label: "lead" });
  await page.getByText("lead: running").waitFor();
  stop();
  await page.getByText("Reconnecting…").waitFor();
  ctx.permit({ tool: "T" });
  await listen(app, port);
  await page.getByText("lead: waiting").waitFor();
  expect(await page.getByRole("article").evaluate((element) => getComputedStyle(element).color)).toBe(
    "rgb(1, 2, 3)",
  );
});
