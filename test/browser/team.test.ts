import { expect, test } from "vitest";
import { member } from "../support/team.ts";
import { button, chromium, click, HOSTILE, see, served, violations } from "./support.ts";

const visit = await chromium();

async function team() {
  const all = await served();
  return { ...all, ann: await member(all.lead, "ann"), bob: await member(all.lead, "bob") };
}

const column = (page, name) => page.getByRole("list", { name, exact: true });
const messagesIn = (page) => page.getByRole("log", { name: "Messages" }).getByRole("listitem");
const choose = (page, name) => page.getByRole("group", { name: "Members" }).getByText(name).click();

test("a session shows its team once it has one, with a live board and messages that stay text", async () => {
  const { url, lead } = await served();
  const page = await visit(url);
  await page.getByRole("heading", { name: "Agents" }).waitFor();
  expect(await page.getByRole("heading", { name: "Team" }).count()).toBe(0);
  const ann = await member(lead, "ann");
  lead.tasks.add([
    { id: "a", title: HOSTILE },
    { id: "b", title: "Review", blockedBy: ["a"] },
  ]);
  await see(column(page, "To do"), "blocked by a");
  ann.ctx.tasks.claim("a");
  await see(column(page, "In progress"), HOSTILE);
  lead.external.team.send("ann", HOSTILE);
  await see(messagesIn(page), "not read yet");
  ann.ctx.takeMail().reply("On it.");
  ann.ctx.tasks.update("a", { status: "completed" });
  await see(column(page, "Finished"), "ann");
  await page.reload();
  await see(page, "Board of lead · 1 of 2 finished");
  expect(await messagesIn(page).allInnerTexts()).toEqual([
    expect.stringMatching(/^lead → ann\n[^·]*<img src=x/),
    expect.stringMatching(/^ann → lead\s+reply · not read yet.*On it\.$/s),
  ]);
  expect(await violations(page)).toEqual([]);
});

test("a person steers one member and stops it, and the others work on", async () => {
  const { url, runtime, lead, ann, bob } = await team();
  lead.external.team.send("bob", "Only for Bob.");
  const page = await visit(url);
  await choose(page, "ann");
  await page.getByLabel("Mail to the agent").fill("Skip the tests.");
  await choose(page, "bob");
  await see(page, "Messages to and from bob");
  await expect.poll(() => page.getByLabel("Mail to the agent").inputValue()).toBe("");
  await choose(page, "ann");
  await see(page, "Messages to and from ann");
  await click(page, "Send mail");
  await see(messagesIn(page), "Skip the tests.");
  expect(await messagesIn(page).count()).toBe(1);
  expect([ann.ctx.takeMail()?.text, bob.ctx.takeMail()?.text]).toEqual(["Skip the tests.", "Only for Bob."]);
  await click(page, "Cancel agent");
  await click(page, "Cancel it");
  await see(messagesIn(page), "Cancelled from the page.");
  await button(page, "Send mail").waitFor({ state: "detached" });
  expect(["lead.ann", "lead.bob"].map((id) => runtime.tree.status(id))).toEqual(["cancelled", "running"]);
});

test("a read-only link shows a member's messages and no controls", async () => {
  const { read_only_url, lead } = await team();
  lead.external.team.send("ann", "Begin.");
  const page = await visit(`${read_only_url}#session=s`);
  await choose(page, "ann");
  await see(page, "Messages to and from ann");
  await see(messagesIn(page), "Begin.");
  expect(await page.locator("sealbox-mail-form, sealbox-agent-controls").count()).toBe(0);
});
