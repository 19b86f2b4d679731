import { expect, test } from "vitest";
import { button, chromium, click, see, served, violations } from "./support.ts";

const visit = await chromium();
const input = { user: "ann", password: "swordfish", url: "https://db.test/?api_key=tunafish" };
const textOf = (page) => page.locator("body").ariaSnapshot();

test("a request says where it is masked, is revealed on a click, and keeps its secrets through an edit", async () => {
  const { ctx, url } = await served();
  const page = await visit(url);
  const ran = ctx.tool("Login", input, (given) => given);
  await see(page, "Masked as •••: password, url.");
  expect([await textOf(page), await violations(page)]).toEqual([expect.not.stringContaining("fish"), []]);
  await click(page, "Reveal");
  await see(page, "swordfish");
  await click(page, "Hide");
  await click(page, "Edit");
  const editor = page.getByLabel("The input, as JSON");
  expect(await textOf(page)).not.toContain("fish");
  await editor.fill((await editor.inputValue()).replace("ann", "bob"));
  await click(page, "Allow edited");
  expect(await ran).toEqual({ ...input, user: "bob" });
  await see(page, 'user changed from "ann" to "bob"');
  expect(await textOf(page)).not.toContain("fish");
});

test("the read-only link shows the masks, and offers no way behind them", async () => {
  const { ctx, read_only_url } = await served();
  void ctx.permit({ tool: "Login", input });
  const page = await visit(read_only_url);
  await see(page, "Masked as •••: password, url.");
  expect([await button(page, "Reveal").count(), await textOf(page)]).toEqual([
    0,
    expect.not.stringContaining("fish"),
  ]);
});
