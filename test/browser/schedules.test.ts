import { startWorker } from "sealbox";
import { expect, onTestFinished, test } from "vitest";
import { tokens } from "../support/harness.ts";
import { chromium, click, HOSTILE, see, server, violations } from "./support.ts";

const visit = await chromium();

const report = (ctx) =>
  ctx.usage({ ...tokens(10), cost_usd: 0.25 }) ?? ctx.tool("Publish", { site: "a" }, () => "done");

test("a schedule is shown in the reader's zone, run, allowed once for all its runs, and paused", async () => {
  const { url, client, connect } = await server();
  const { schedules } = client();
  await schedules.put(HOSTILE, {
    cron: "0 7 * * *",
    timeZone: "Asia/Tokyo",
    agent: "report",
    budget: { usd: 2 },
  });
  await schedules.put("weekly", { cron: "0 0 * * 1", agent: "report" });
  const store = connect();
  const worker = await startWorker({ store, agents: { report }, idleMs: 0 });
  onTestFinished(() => worker.stop().then(() => store.close()));
  const page = await visit(`${url}#view=schedules`, { timezoneId: "Asia/Kolkata", locale: "en-GB" });
  const panel = page.getByRole("region", { name: HOSTILE });
  await see(panel, "03:30");
  await click(panel, "Run now");
  await see(panel, "waiting");
  await click(panel, "Run now");
  await see(panel, "has not ended");
  await page.getByRole("link", { name: /^Inbox/ }).click();
  await see(page, "This schedule");
  await click(page, "This schedule");
  await page.getByRole("link", { name: "Schedules" }).click();
  await see(panel, "completed");
  await click(panel, "Run now");
  await click(panel, "Earlier runs");
  await expect.poll(() => panel.getByText("$0.25").count(), { timeout: 20_000 }).toBe(2);
  expect(await violations(page)).toEqual([]);
  await click(panel, "Pause");
  await see(panel, "None while it is paused.");
  await page.setViewportSize({ width: 360, height: 800 });
  expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(360);
  await page.getByRole("link", { name: "Rules" }).click();
  await see(page, `For schedule ${HOSTILE}`);
}, 90_000);

test("a session shows the event that its agent waits for, and those that nobody took", async () => {
  const { url, client, open } = await server();
  (await open("s")).spawn((ctx) => ctx.waitFor("paid"), { label: "invoice" });
  const page = await visit(`${url}#session=s`);
  await see(page, 'waits for the event "paid"');
  expect(await page.getByText("Events that nobody took").isVisible()).toBe(false);
  await client().session("s").post("payed", { note: HOSTILE });
  await see(page.locator("sealbox-events"), HOSTILE);
  expect(await violations(page)).toEqual([]);
}, 60_000);
