import { once } from "node:events";
import axe from "axe-core";
import { openRuntime } from "sealbox";
import { afterAll, expect, onTestFinished } from "vitest";
import { workspace } from "../support/cli.ts";
import { gate, untilStopped } from "../support/harness.ts";
import { launchChromium } from "./chromium.js";

export const HOSTILE = "<img src=x onerror=alert(1)>";

/** Starts Chromium for a test file. A page that throws, opens a dialog or calls another origin fails its test. */
export async function chromium() {
  const browser = await launchChromium();
  afterAll(() => browser.close());
  return async (url, options) => {
    const context = await browser.newContext({ viewport: { width: 1400, height: 1000 }, ...options });
    const surprises = [];
    context
      .on("weberror", (error) => surprises.push(error.error()))
      .on("dialog", (dialog) => surprises.push(dialog.message()))
      .on(
        "request",
        (request) => new URL(request.url()).origin === new URL(url).origin || surprises.push(request.url()),
      );
    onTestFinished(() => context.close().then(() => expect(surprises).toEqual([])));
    const page = await context.newPage();
    await page.goto(url);
    return page;
  };
}

/** An agent that stays alive, and its context for the test to act through. */
export function actor(parent, options) {
  const started = gate();
  parent.spawn((ctx) => started.open(ctx) ?? untilStopped(ctx), options);
  return started;
}

/** The real `sealbox serve` in another process, over a workspace's store. */
export async function server() {
  const space = workspace();
  const serve = async (...flags) => {
    const running = space.start(["serve", "--json", ...flags]);
    const stop = () => running.child.kill() && running;
    onTestFinished(stop);
    return { stop, ...JSON.parse((await once(running.child.stdout, "data"))[0]) };
  };
  const open = async (session, options) => {
    const store = space.connect();
    const runtime = await openRuntime({
      store,
      session,
      maxAgents: 9999,
      maxDepth: 9,
      concurrency: Infinity,
      ...options,
    });
    onTestFinished(() => runtime.close().then(() => store.close()));
    return runtime;
  };
  return { ...space, serve, open, ...(await serve()) };
}

/** A server, and the session `s` in which `ctx` is the worker of a lead. `url` leads to it, and `home` to the inbox. */
export async function served(options) {
  const all = await server();
  const runtime = await all.open("s", options);
  const lead = await actor(runtime, { id: "lead", label: "lead", budget: { usd: 5 } });
  const ctx = await actor(lead, { id: "worker", label: "worker" });
  return { ...all, runtime, lead, ctx, home: all.url, url: `${all.url}#session=s` };
}

export const button = (within, name) => within.getByRole("button", { name, exact: true });
export const click = (within, name) => button(within, name).click();
export const article = (page, text) => page.getByRole("article").filter({ hasText: text });
export const see = (within, text) => within.getByText(text).filter({ visible: true }).first().waitFor();
export const bash = (ctx, command, more) => ctx.permit({ tool: "Bash", input: { command }, ...more });
export const pendingIn = (runtime) => runtime.inbox.list({ status: "pending" });
export const hasFocus = (locator) => locator.evaluate((element) => element.matches(":focus"));

export async function violations(page) {
  const found = await page.evaluate(`${axe.source}; axe.run()`);
  return found.violations.map(({ id, nodes }) => [id, nodes.map(({ html }) => html)]);
}
