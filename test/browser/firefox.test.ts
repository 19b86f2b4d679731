// Playwright drives only its own build of Firefox, so the installed one is driven over WebDriver BiDi.
import { execFileSync } from "node:child_process";
import { launch } from "puppeteer-core";
import { afterAll, expect, test } from "vitest";
import { bash, served } from "./support.ts";

const executablePath =
  process.env.FIREFOX ??
  execFileSync("sh", ["-c", "command -v firefox-esr || command -v firefox"], { encoding: "utf8" }).trim();
const browser = await launch({
  browser: "firefox",
  executablePath,
  defaultViewport: { width: 1400, height: 1000 },
  timeout: 90_000,
});
afterAll(() => browser.close());

/** Runs in the page: the first element, through all shadow roots, that matches and holds the text. */
function search(selector, text) {
  const roots = [document];
  for (const root of roots) {
    for (const element of root.querySelectorAll("*")) {
      if (element.shadowRoot) roots.push(element.shadowRoot);
      if (element.matches(selector) && element.textContent.includes(text)) return element;
    }
  }
}

test("in Firefox a person approves, answers, reads a transcript, sends mail and cancels", async () => {
  const { ctx, home, runtime } = await served({ record: true });
  const page = await browser.newPage();
  const errors = [];
  page.on("pageerror", (error) => errors.push(error));
  const find = (selector, text = "") => page.waitForFunction(search, { polling: 100 }, selector, text);
  const click = async (selector, text, options) => {
    const target = await find(`${selector}:not(:disabled, [aria-disabled=true])`, text);
    await target.scrollIntoView();
    await target.click(options);
  };
  for (let i = 1; i <= 2000; i++) ctx.progress(`step ${i}.`);
  const [first, second] = [bash(ctx, "echo 1"), bash(ctx, "echo 2")];
  await page.goto(home);
  await click("button", "Allow once", { count: 2 });
  expect((await first).behavior).toBe("allow");
  await find("summary", "allowed by web");
  await click("button", "Deny");
  expect((await second).behavior).toBe("deny");

  await find("summary", "denied by web");
  const asked = ctx.request({ kind: "question", questions: [{ id: "name", text: "Name?" }] });
  await click("textarea");
  await page.keyboard.type("Ada");
  await click("button", "Send answers");
  expect((await asked).answers).toEqual({ name: "Ada" });

  await click("a.session", "lead");
  await click("[role=treeitem]", "worker");
  await click("a", "Open its page");
  await find("[role=listitem]", "step 2000.");
  await (await find("[role=list]")).press("Home");
  await find("[role=listitem]", "step 1.");
  await click("textarea");
  await page.keyboard.type("hello");
  await click("button", "Send mail");
  expect((await ctx.receive().next()).value.text).toBe("hello");
  await click("button", "Cancel agent");
  await click("button", "Cancel it");
  expect([(await runtime.agent("worker").wait()).status, errors]).toEqual(["cancelled", []]);
});
