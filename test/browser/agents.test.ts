import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { gate, untilStopped } from "../support/harness.ts";
import {
  actor,
  article,
  bash,
  button,
  chromium,
  click,
  HOSTILE,
  hasFocus,
  see,
  served,
  server,
} from "./support.ts";

const visit = await chromium();
const treeOf = (page) => page.getByRole("tree", { name: "Agents" });
const spend = (ctx, cost_usd, model = "m") =>
  ctx.usage({ route: { provider: "p", model }, usage: { input_tokens: 1, output_tokens: 1 }, cost_usd });

test("the keyboard moves through a large tree of which few rows exist, and cancels an agent", async () => {
  const { ctx, url, runtime } = await served();
  for (let i = 0; i < 2000; i++) ctx.spawn(untilStopped, { id: `n${i}` });
  const page = await visit(url);
  await button(page, "2,002 running").waitFor();
  await treeOf(page).press("End");
  await see(treeOf(page).getByRole("treeitem", { selected: true }), "n1999");
  expect(await treeOf(page).getByRole("treeitem").count()).toBeLessThan(40);
  await page.keyboard.press("ArrowLeft");
  await page.keyboard.press("Enter");
  await page.getByRole("heading", { name: "worker" }).waitFor();
  await button(page, "Cancel agent").press("Enter");
  await see(page, "This stops it and 2,000 agents below it");
  await page.keyboard.press("Enter");
  await expect.poll(() => hasFocus(button(page, "Cancel agent"))).toBe(true);
  expect(runtime.tree.status("worker")).toBe("running");
  await page.keyboard.press("Enter");
  await click(page, "Cancel it");
  expect((await runtime.agent("worker").wait()).status).toBe("cancelled");
});

test("a double click does not confirm a cancel, which names the detached agents and can take them too", async () => {
  const { ctx, lead, url, runtime } = await served();
  await actor(ctx, { id: "watcher", detached: true });
  await actor(await actor(lead, { id: "second" }), { id: "crawler", detached: true });
  const page = await visit(url);
  await treeOf(page).getByText("worker").click();
  await button(page, "Cancel agent").dblclick();
  await see(page, "1 detached agent below it will keep running: watcher.");
  expect(runtime.tree.status("worker")).toBe("running");
  await click(page, "Cancel it");
  await see(page, "This left 1 detached agent running.");
  await treeOf(page).getByText("second").click();
  await click(page, "Cancel agent");
  await page.getByLabel("Cancel the detached ones too").check();
  await click(page, "Cancel it");
  await expect
    .poll(() => ["worker", "watcher", "second", "crawler"].map(runtime.tree.status))
    .toEqual(["cancelled", "running", "cancelled", "cancelled"]);
});

test("a failure below a completed agent is not folded away, and the tree filters and searches", async () => {
  const { ctx, url } = await served();
  const fail = (child) => child.spawn(() => Promise.reject(new Error("boom")), { label: "culprit" }).wait();
  await Promise.all(
    Array.from({ length: 60 }, (_, i) => ctx.spawn(i === 30 ? fail : () => {}, { label: `job ${i}` }).wait()),
  );
  const page = await visit(url);
  const names = () => treeOf(page).locator(".name .clip").allInnerTexts();
  await expect.poll(names).toEqual(["lead", "worker", "job 30", "culprit", "59 more completed"]);
  await click(page, "1 failed");
  await expect.poll(names).toEqual(["lead", "worker", "job 30", "culprit"]);
  await click(page, "1 failed");
  await page.getByLabel("Search agents").fill("JOB 47");
  await expect.poll(names).toEqual(["lead", "worker", "job 47"]);
  await page.getByLabel("Search agents").fill("");
  await treeOf(page).getByText("59 more completed").click();
  await see(treeOf(page), "job 0");
});

test("the timeline marks what it no longer knows, and keeps every bar on its axis", async () => {
  const { open, url } = await server();
  const runtime = await open("s");
  const asks = async (ctx) => {
    for (let i = 0; i < 40; i++) await ctx.permit({ tool: "T" });
  };
  runtime.mailbox.subscribe(
    ({ message }) =>
      message.kind === "request_opened" &&
      setTimeout(() => runtime.inbox.answer(message.request.id, { behavior: "allow" }), 2),
  );
  await runtime
    .spawn((ctx) => ctx.spawn((child) => void child.spawn(asks, { id: "late", detached: true })).wait())
    .wait();
  await runtime.agent("late").wait();
  const page = await visit(`${url}#session=s`);
  await page.getByTitle(/^earlier changes/).waitFor();
  const ends = await page
    .locator(".lane span")
    .evaluateAll((bars) =>
      bars.map(({ style }) => Number.parseFloat(style.left) + Number.parseFloat(style.width)),
    );
  expect(Math.max(...ends)).toBeCloseTo(100, 1);
  // An axis that ended with the top agent would press the later bars against its end.
  expect(ends.filter((end) => end > 99.9).length).toBeLessThan(5);
});

test("an agent's page shows its text, steps, to-dos, files and spend as text, and takes mail and a budget", async () => {
  const { ctx, url, runtime } = await served({ record: true });
  const page = await visit(`${url}&agent=worker`);
  ctx.todo([{ id: 1, content: "sweep", status: "in_progress" }]);
  ctx.external.tool("Read", { recordInput: { path: "a.ts" } }).complete(true, { result: HOSTILE });
  await ctx.attach("page.svg", `<svg onload="alert(1)">${HOSTILE}</svg>`, { mediaType: "image/svg+xml" });
  spend(ctx, 0.5);
  ctx.text("thinking aloud");
  await see(page.locator("section", { hasText: "Live text" }), "thinking aloud");
  await see(page.getByRole("list", { name: "Transcript" }), HOSTILE);
  await see(page.getByRole("list", { name: "To do" }), "sweep");
  await see(page.locator("sealbox-agent"), /^\$0\.50$/);
  await click(page, "Show page.svg");
  await see(page, '<svg onload="alert(1)">');
  const [download] = await Promise.all([page.waitForEvent("download"), click(page, "Save page.svg")]);
  expect([
    download.suggestedFilename(),
    readFileSync(await download.path(), "utf8").slice(0, 4),
    await page.locator("img").count(),
  ]).toEqual(["page.svg", "<svg", 0]);
  await page.getByLabel("Mail to the agent").fill("look at this");
  await page
    .locator("[type=file]")
    .setInputFiles({ name: "n.txt", mimeType: "text/plain", buffer: Buffer.from("note") });
  await click(page, "Send mail");
  const { value: mail } = await ctx.receive().next();
  expect([mail.text, mail.attachments[0].name]).toEqual(["look at this", "n.txt"]);
  mail.reply("seen it");
  await see(page.getByRole("list", { name: "Transcript" }), "seen it");
  await page.getByRole("link", { name: "lead" }).last().click();
  await click(page, "Raise budget");
  await page.getByLabel("Dollars").fill("7.5");
  await click(page, "Save budget");
  await see(page, "of a budget of $7.50");
  expect(runtime.tree.get("lead").budget).toEqual({ usd: 7.5 });
});

test("a budget's question is answered in the inbox", async () => {
  const { lead, home, runtime } = await served();
  spend(await actor(lead, { id: "spender", budget: { usd: 1, onLimit: "ask" } }), 1.2);
  const page = await visit(home);
  await page.getByRole("article").getByPlaceholder("Something else").fill("3");
  await click(page, "Send answers");
  await expect.poll(() => runtime.tree.get("spender").budget.usd).toBe(3);
});

test("a failed agent shows its causes and is retried, and a parked one is resumed with input", async () => {
  const { open, url } = await server();
  const retried = gate();
  let runs = 0;
  const flaky = async (ctx) => {
    if (runs++ === 0) throw new Error("fetch failed", { cause: new TypeError("bad port") });
    retried.open(await ctx.interrupt("needs a key"));
  };
  const runtime = await open("s", { record: true, agents: { flaky } });
  await runtime.spawn("flaky", { id: "flaky" }).wait();
  const page = await visit(`${url}#session=s&agent=flaky`);
  await see(page, "caused by: TypeError: bad port");
  await click(page, "Retry");
  await page.getByText("It is retried as").getByRole("link").click();
  await click(page, "Resume");
  await page.getByLabel("Input for the agent").fill("the key");
  await click(page, "Resume it");
  expect(await retried).toBe("the key");
});

test("of 10,000 steps few are in the page, and any can be reached", async () => {
  const { ctx, url } = await served();
  for (let i = 1; i <= 10_000; i++) ctx.progress(`step ${i}.`);
  const page = await visit(`${url}&agent=worker`);
  const list = page.getByRole("list", { name: "Transcript" });
  const inSight = (text) =>
    list.getByText(text).evaluate((step) => {
      const [{ top }, box] = [
        step.getBoundingClientRect(),
        step.closest("[role=list]").getBoundingClientRect(),
      ];
      return top >= box.top && top < box.bottom;
    });
  await expect.poll(() => inSight("step 10000.")).toBe(true);
  ctx.progress("one more");
  await expect.poll(() => inSight("one more")).toBe(true);
  await list.press("Home");
  await expect.poll(() => inSight("step 1.")).toBe(true);
  ctx.progress("and another");
  await see(page, "10,003 entries");
  expect([await inSight("step 1."), (await list.getByRole("listitem").count()) < 300]).toEqual([true, true]);
  await page.getByLabel("Search the transcript").fill("step 5432.");
  await expect.poll(() => inSight("step 5432.")).toBe(true);
});

test("when its owner is killed, a session says so, and is resumed from the page", async () => {
  const { url, background, seen, client, cwd } = await server();
  const id = await background("crashy");
  const { status } = await seen(id, ({ status }) => status?.startsWith("pid "));
  const page = await visit(`${url}#session=${id}`);
  await see(page, "2 requests pending");
  process.kill(Number(status.slice(4)), "SIGKILL");
  await see(page, `sealbox resume ${id}`);
  await button(page, "3 interrupted").waitFor();
  expect(
    await treeOf(page)
      .getByRole("img", { name: /running|waiting/ })
      .count(),
  ).toBe(0);
  for (const command of ["one", "two"]) {
    await click(article(page, `Bash(${command})`), "Allow once");
    await article(page, `Bash(${command})`).waitFor({ state: "detached" });
  }
  await see(page, "It has not started yet.");
  await treeOf(page).getByRole("treeitem").first().click();
  await click(page, "Resume");
  await click(page, "Resume it");
  await button(page, "4 completed").waitFor();
  expect([
    (await client().session(id).wait(id)).value,
    readFileSync(`${cwd}/ran.txt`, "utf8").length,
  ]).toEqual([["ran one", "ran two"], 8]);
});

test("with no owner, a request can be answered until it expires, and only the host can resume", async () => {
  const { open, url } = await server();
  const asks = (ctx) => ctx.permit(ctx.input);
  const runtime = await open("s", { agents: { asks } });
  const page = await visit(`${url}#session=s`);
  runtime.spawn("asks", { id: "patient", input: { tool: "Patient" } });
  await article(page, "Patient").waitFor();
  runtime.spawn("asks", { input: { tool: "Timed", timeoutMs: 3000 } });
  await new Promise(setImmediate);
  await runtime.suspend();
  await see(page.getByRole("group", { name: "History" }), /Timed.*expired/);
  await click(page, "Allow once");
  await see(page, "Nothing waits for you.");
  await treeOf(page).getByText("patient").click();
  await see(page.getByRole("note"), "No process runs its session. Start the program that ran it again");
  expect(await button(page, "Resume").count()).toBe(0);
  const next = await open("s", { agents: { asks } });
  next.resumeAll();
  expect((await next.agent("patient").result()).behavior).toBe("allow");
});

test("the filters and the keyboard's place are kept", async () => {
  const { ctx, url, home } = await served();
  await Promise.all(Array.from({ length: 60 }, (_, i) => ctx.spawn(() => {}, { label: `job ${i}` }).wait()));
  const page = await visit(url);
  const selected = treeOf(page).getByRole("treeitem", { selected: true });
  await see(page, "60 more completed");
  await treeOf(page).press("End");
  await page.keyboard.press("Enter");
  await page.keyboard.press("ArrowDown");
  await see(selected, /^job 1$/);
  await page.getByLabel("Search agents").fill("job 47");
  await treeOf(page).getByText("job 47").dblclick();
  await page.getByRole("heading", { name: "job 47" }).waitFor();
  await page.goBack();
  await see(selected, "job 47");
  expect(await treeOf(page).getByRole("treeitem").count()).toBe(3);
  await page.goto(`${home}#view=sessions`);
  await page.getByLabel("Session status").selectOption("failed");
  await page.reload();
  await see(page, "No session matches.");
  expect(await page.getByLabel("Session status").inputValue()).toBe("failed");
});

test("at 1280 px the tree says what each agent does, and an empty inbox leaves it the width", async () => {
  const { ctx, url } = await served();
  ctx.progress("reading the files");
  const page = await visit(url, { viewport: { width: 1280, height: 800 } });
  await see(treeOf(page), "reading the files");
  const { width } = await treeOf(page).boundingBox();
  bash(ctx, "make");
  await see(treeOf(page), "waits for an answer");
  expect(width).toBeGreaterThan(1.5 * (await treeOf(page).boundingBox()).width);
});
