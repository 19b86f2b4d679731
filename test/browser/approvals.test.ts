import { expect, test } from "vitest";
import { actor, article, button, chromium, see, server, violations } from "./support.ts";

const visit = await chromium();

test("two managers allow an edited refund from their own links, and a director is told why not yet", async () => {
  const { open, json } = await server();
  const escalate = [{ afterMs: 3_600_000, inbox: "directors" }];
  const policy = { approvals: [{ when: "Refund", inbox: "managers", count: 2, escalate }] };
  const ctx = await actor(await open("s", { policy }), { by: "sam" });
  void ctx.permit({ tool: "Email" });
  const permit = ctx.permit({ tool: "Refund", input: { usd: 900 } });
  const pageOf = async (name, inbox) => visit((await json("link", name, "--inbox", inbox)).url);
  const [ann, bob, dan] = [
    await pageOf("ann", "managers"),
    await pageOf("bob", "managers"),
    await pageOf("dan", "directors"),
  ];
  const refund = (page) => article(page, "Refund");

  await see(refund(dan), "until it escalates");
  await see(refund(dan), /Escalates to directors in 5\d min/);
  expect(await refund(dan).getByRole("button").count()).toBe(0);
  await see(ann, "2 requests pending, 1 for you");
  expect([await ann.getByRole("article").first().getAttribute("aria-label"), await violations(ann)]).toEqual([
    "Refund",
    [],
  ]);

  await button(refund(ann), "Allow").click();
  await see(refund(ann), "You have allowed this.");
  await see(refund(bob), "Allowed so far by ann.");
  await button(refund(bob), "Edit").click();
  await refund(bob).locator("textarea").fill('{"usd":750}');
  await button(refund(bob), "Allow edited").click();
  await see(refund(ann), "That voided the allow of ann.");
  await button(refund(ann), "Allow").click();
  expect((await permit).updatedInput).toEqual({ usd: 750 });
  await see(dan, "allowed by bob and ann");
}, 90_000);
