// Runs that have stopped, and what gets them going again. The PostgreSQL suite runs these too.
import { spawn } from "node:child_process";
import path from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { agents as asking } from "../fixtures/dying-host.js";
import { ROOT } from "../support/cli.ts";
import { untilStopped } from "../support/harness.ts";
import { article, button, chromium, click, see, server } from "./support.ts";

const visit = await chromium();
const spend = (ctx, cost_usd) =>
  ctx.usage({ route: { provider: "p", model: "m" }, usage: { input_tokens: 1, output_tokens: 1 }, cost_usd });
const agents = {
  async spends(ctx) {
    for (const step of ["one", "two"]) await ctx.step(step, () => spend(ctx, 1.5));
    return "done";
  },
  idle: untilStopped,
  maps: (ctx) => ctx.map([1, 2], "idle", { label: "part" }),
};

test("after a kill every kind of request is answered, and one whose agent cannot come back says so", async () => {
  const { url, open, connect, cwd, client } = await server();
  const place = connect.url ?? path.join(cwd, ".sealbox/sealbox.db");
  const host = spawn(process.execPath, [path.join(ROOT, "test/fixtures/dying-host.js"), place]);
  onTestFinished(() => void host.kill("SIGKILL"));
  const page = await visit(url);
  await see(page, "5 requests pending");
  host.kill("SIGKILL");
  await see(article(page, "Lost"), "No answer can reach its agent.");
  expect(await article(page, "Lost").getByRole("button").allInnerTexts()).toEqual(["Clear it away"]);
  await click(page, "Clear it away");
  await see(page, "4 requests pending");
  await page.getByRole("textbox", { name: "Name?" }).fill("Ada");
  for (const [i, name] of ["Send answers", "Approve", "Allow", "Allow once"].entries()) {
    await click(page, name);
    await expect.poll(() => page.getByRole("article").count()).toBe(3 - i);
  }
  const runtime = await open("s", { agents: asking });
  runtime.resumeAll();
  expect(await runtime.agent("named").result()).toMatchObject([
    { behavior: "allow", answers: { name: "Ada" } },
    ...Array(3).fill({ behavior: "allow" }),
  ]);
  expect((await client().inbox.list()).length).toBe(5);
});

test("a run that the session's budget holds shows as waiting, and goes on when that is raised", async () => {
  const { url, open } = await server();
  const runtime = await open("s", { agents, budget: { usd: 1, onLimit: "ask" } });
  const run = runtime.spawn("spends", { id: "a" });
  const page = await visit(`${url}#session=s&agent=a`);
  await see(page, "waits for its budget to be raised");
  await article(page, "Budget reached").waitFor();
  await expect.poll(() => page.locator("main .pill").allInnerTexts()).toEqual(["waiting", "waiting"]);
  await click(page, "Raise budget");
  await page.getByRole("group", { name: "For the session" }).getByLabel("Dollars").fill("10");
  await click(page, "Save budget");
  expect(await run.result()).toBe("done");
});

test.each([
  ["its own", {}, { usd: 1 }, "For a", /of \$10\.00 in the latest try, after \$1\.50/],
  ["the session's", { budget: { usd: 1 } }, undefined, "For the session", /^of \$10\.00/],
])("a run that %s budget stopped is retried with more", async (_, options, budget, owner, limit) => {
  const { url, open } = await server();
  const runtime = await open("s", { agents, ...options });
  await runtime.spawn("spends", { id: "a", label: "a", budget }).wait();
  const page = await visit(`${url}#session=s&agent=a`);
  await button(page, "Retry with more budget").waitFor();
  expect(await button(page, "Retry").count()).toBe(budget ? 1 : 0);
  await click(page, "Retry with more budget");
  await page.getByRole("group", { name: owner }).getByLabel("Dollars").fill("10");
  await click(page, "Save and retry");
  await see(page, "It is retried as");
  expect(await runtime.agent("a~2").result()).toBe("done");
  await page.reload();
  await page.getByText("It is retried as").getByRole("link", { name: "a (try 2)" }).waitFor();
  expect(await page.getByRole("button", { name: /^Retry/ }).count()).toBe(0);
  await page.goto(`${url}#session=s`);
  await see(page.locator("sealbox-cost"), limit);
});

test("the dialog says that cancelling a child of a map ends the rest, and no retry is offered that would be refused", async () => {
  const { url, open } = await server();
  const runtime = await open("s", {
    agents: { ...agents, leads: (ctx) => ctx.spawn(fails, { id: "child" }).result() },
  });
  const fails = () => Promise.reject(new Error("boom"));
  runtime.spawn("maps");
  await runtime.spawn("leads", { id: "lead" }).wait();
  const page = await visit(`${url}#session=s`);
  const tree = page.getByRole("tree", { name: "Agents" });
  await tree.getByText("child", { exact: true }).click();
  await see(page.getByRole("note"), 'It cannot be retried: its parent "lead" has ended.');
  expect(await button(page, "Retry").count()).toBe(0);
  await tree.getByText("part").first().click();
  await click(page, "Cancel agent");
  await see(page.getByRole("dialog"), "the map's other agents are cancelled too, and its parent fails");
});

test("a function that an earlier process ran is not offered for a retry", async () => {
  const { url, open } = await server();
  const first = await open("s", { record: true });
  await first.spawn(() => Promise.reject(new Error("boom")), { id: "a" }).wait();
  const page = await visit(`${url}#session=s&agent=a`);
  await button(page, "Retry").waitFor();
  await first.suspend();
  await open("s", { record: true });
  await page.reload();
  await see(page.getByRole("note"), "its body is no longer in memory");
});

test("a run of the command line that its budget stopped goes on in a new process", async () => {
  const { url, background, client } = await server();
  const id = await background("spends", "--max-usd", "0.001");
  const session = client().session(id);
  await expect.poll(() => session.summary()).toMatchObject({ status: "failed", owned: false });
  const page = await visit(`${url}#session=${id}&agent=${id}`);
  await click(page, "Retry with more budget");
  await page.getByLabel("Dollars").fill("1");
  await click(page, "Save and retry");
  await page.getByText("It is retried as").getByRole("link").click();
  await see(page.locator("sealbox-agent"), /^spent$/);
});
