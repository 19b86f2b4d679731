import { startWorker, storeClient } from "sealbox";
import { expect, onTestFinished, test } from "vitest";
import { chromium, see, served, violations } from "./support.ts";

const visit = await chromium();

test("the list of sessions shows how its own scope stands, and says when work is due and no worker runs", async () => {
  const { home, client, connect } = await served();
  const store = connect();
  for (const name of ["a", "b"]) await client().session(name).enqueue("job");
  await storeClient(store, { scope: "other" }).session("c").enqueue("job");
  const page = await visit(`${home}#view=sessions`);
  const figures = async () =>
    (await page.locator("sealbox-stats dd").allTextContents()).slice(0, 5).join(" ");
  await expect.poll(figures, { timeout: 20_000 }).toBe("0 2 1 0 0");
  await see(page, "Sessions are due, and no worker is running.");
  expect(await violations(page)).toEqual([]);

  const worker = await startWorker({ store, agents: { job: (ctx) => ctx.permit({ tool: "T" }) } });
  onTestFinished(() => worker.stop().then(() => store.close()));
  await expect.poll(figures, { timeout: 20_000 }).toBe("1 0 1 2 0");
  expect(await page.getByText("no worker is running").count()).toBe(0);
});
