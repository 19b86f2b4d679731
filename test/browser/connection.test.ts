import { once } from "node:events";
import { connect, createServer } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { article, bash, chromium, click, see, served } from "./support.ts";

const visit = await chromium();

/** Stands in front of the test's server. After `drop()` its connections stay open and carry nothing, for good. */
async function lossyNetwork(address) {
  const url = new URL(address);
  const port = Number(url.port);
  const pairs = [];
  let down = false;
  const proxy = createServer((near) => {
    const far = connect(port, "127.0.0.1");
    pairs.push([near, far].map((socket) => socket.on("error", () => {})));
    if (!down) near.pipe(far).pipe(near);
  }).listen(0, "127.0.0.1");
  await once(proxy, "listening");
  onTestFinished(() => {
    proxy.close();
    for (const socket of pairs.flat()) socket.destroy();
  });
  url.port = proxy.address().port;
  const drop = () => {
    down = true;
    for (const socket of pairs.flat()) socket.unpipe();
  };
  return { url: url.href, drop, mend: () => (down = false) };
}

test("twenty tabs load and follow, and the last of them approves and cancels", async () => {
  const { ctx, url, runtime } = await served();
  const tabs = [await visit(url)];
  while (tabs.length < 20) {
    tabs.push(await tabs[0].context().newPage());
    await tabs.at(-1).goto(url);
  }
  const asked = bash(ctx, "make");
  for (const tab of tabs) await article(tab, "make").waitFor();
  const last = tabs.at(-1);
  await click(last, "Allow once");
  expect((await asked).behavior).toBe("allow");
  await last.getByRole("tree", { name: "Agents" }).getByText("worker").click();
  await click(last, "Cancel agent");
  await click(last, "Cancel it");
  expect((await runtime.agent("worker").wait()).status).toBe("cancelled");
  for (const tab of tabs) await see(tab, "1 cancelled");
}, 200_000);

test("a connection that dies silently shows within 20 s, and the page heals", async () => {
  const { ctx, url } = await served();
  const network = await lossyNetwork(url);
  const page = await visit(network.url);
  await page.getByRole("tree", { name: "Agents" }).waitFor();
  network.drop();
  await page.getByRole("banner").getByText("Reconnecting…").waitFor({ timeout: 20_000 });
  bash(ctx, "while you were away");
  network.mend();
  page.setDefaultTimeout(60_000);
  await article(page, "while you were away").waitFor();
  await page.getByRole("complementary").getByRole("img", { name: "1 pending" }).waitFor();
  await page.getByText("Live", { exact: true }).waitFor();
  expect(await page.getByText("Reconnecting…").count()).toBe(0);
});

test("links and an open page outlive a restart of the server, until the links are renewed", async () => {
  const { ctx, url, home, read_only_url, stop, serve } = await served();
  const page = await visit(`${url}&agent=worker`);
  await page.getByLabel("Mail to the agent").fill("a draft");
  await stop();
  await see(page, "Reconnecting…");
  const again = await serve();
  ctx.progress("after the restart");
  await see(page, "after the restart");
  expect([again.url, again.read_only_url, await page.getByLabel("Mail to the agent").inputValue()]).toEqual([
    home,
    read_only_url,
    "a draft",
  ]);
  await page.reload();
  await page.getByRole("heading", { name: "worker" }).waitFor();
  await again.stop();
  const renewed = await serve("--renew-links");
  await see(page, "This link has been renewed");
  expect((await page.reload()).status()).toBe(401);
  await page.getByRole("heading", { name: "This link does not open the page" }).waitFor();
  const statuses = [read_only_url, renewed.url, renewed.read_only_url].map(
    async (link) => (await fetch(link)).status,
  );
  expect(await Promise.all(statuses)).toEqual([401, 200, 200]);
});
