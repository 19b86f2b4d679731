import { expect, test } from "vitest";
import { gate } from "../support/harness.ts";
import {
  actor,
  article,
  bash,
  button,
  chromium,
  click,
  hasFocus,
  pendingIn,
  see,
  served,
} from "./support.ts";

const visit = await chromium();

const questions = [
  {
    id: "__proto__",
    text: "Colour?",
    options: [{ label: "red" }, { label: "blue" }],
    initial: "red",
    allow_text: true,
  },
  { id: "q_name", text: "Name?" },
];

/** Where a button is, once it takes clicks. */
async function placeOf(locator) {
  await locator.click({ trial: true });
  const { x, y, width, height } = await locator.boundingBox();
  return [x + width / 2, y + height / 2];
}

test("approvals are allowed, edited, remembered and denied with feedback", async () => {
  const { ctx, url, runtime } = await served();
  const page = await visit(url);
  const edit = ctx.permit({
    tool: "Edit",
    input: { file_path: "a.ts", old_string: "keep\nold\n", new_string: "keep\nnew\n" },
  });
  await see(page, "lead › worker");
  await see(page, 'No rule matches, and the mode is "ask".');
  expect([await page.locator("del").innerText(), await page.locator("ins").innerText()]).toEqual([
    "- old",
    "+ new",
  ]);
  await page.getByLabel("Feedback for the agent").fill("keep it");
  await click(page, "Deny");
  expect(await edit).toEqual({ behavior: "deny", reason: "denied", message: "keep it" });
  const make = bash(ctx, "make");
  await click(article(page, "exactly Bash(make)"), "Edit");
  await page.getByLabel("The input, as JSON").fill('{"command":');
  await click(page, "Always");
  await see(page, "The input is not JSON");
  await page.getByLabel("The input, as JSON").fill('{"command":"make test"}');
  expect(await page.getByText("The input is not JSON").count()).toBe(0);
  await click(page, "Always");
  expect([(await make).updatedInput, runtime.inbox.rules.list()[0].literal]).toEqual([
    { command: "make test" },
    "make test",
  ]);
  const wider = bash(ctx, "npm run build");
  await article(page, "npm run build").getByRole("radio").last().check();
  await click(article(page, "npm run build"), "This session");
  await wider;
  const { saves } = runtime.inbox.list().at(-1);
  expect(runtime.inbox.rules.list().map(({ rule }) => rule)).toEqual([undefined, saves.suggested.rule]);
});

test.each(["Allow once", "Always"])(
  "a double click on %s answers one request, however soon the next takes its place (I7)",
  async (name) => {
    const { ctx, url, runtime } = await served();
    const [first] = [bash(ctx, "echo 1"), bash(ctx, "echo 2")];
    const page = await visit(url);
    await page.mouse.click(...(await placeOf(button(article(page, "echo 1"), name))));
    await first;
    await article(page, "echo 1").waitFor({ state: "detached" });
    const place = await placeOf(button(page, name));
    await page.mouse.move(...place);
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });
    await click(page, "Deny");
    await expect
      .poll(() => runtime.inbox.list().map(({ answer }) => answer?.behavior))
      .toEqual(["allow", "deny"]);
    expect(runtime.inbox.rules.list().length).toBe(name === "Always" ? 1 : 0);
  },
);

test.each([
  ["the one above is answered elsewhere", 0, 1, 1000],
  ["the last one goes, and the page scrolls back", 5, 4, 500],
])(
  "a click does nothing to a request that has just moved because %s (I7)",
  async (_, goes, moves, height) => {
    const { ctx, home, runtime } = await served();
    for (let i = 0; i < 6; i++) bash(ctx, `echo ${i}`);
    const page = await visit(home, { viewport: { width: 1400, height } });
    await placeOf(button(article(page, `echo ${moves}`), "Always"));
    await placeOf(button(article(page, `echo ${goes}`), "Always"));
    if (goes > moves) await page.evaluate(() => scrollTo(0, document.body.scrollHeight));
    // Clicked from inside the page, so that it comes right after the move on a busy machine too.
    await button(article(page, `echo ${moves}`), "Always").evaluate((target) => {
      const click = () => target.dispatchEvent(new MouseEvent("click", { detail: 1 }));
      new MutationObserver((changes, observer) => {
        if (
          !changes.some(({ removedNodes }) =>
            [...removedNodes].some(({ localName }) => localName === "article"),
          )
        )
          return;
        observer.disconnect();
        click();
      }).observe(target.getRootNode().host.getRootNode(), { childList: true, subtree: true });
    });
    await runtime.inbox.answer(pendingIn(runtime)[goes].id, { behavior: "deny" });
    await see(article(page, `echo ${moves}`), "the click did nothing");
    expect([pendingIn(runtime).length, runtime.inbox.rules.list()]).toEqual([5, []]);
  },
);

test("after an answer by keyboard the focus is on the next request, where Enter answers nothing (I7)", async () => {
  const { ctx, url, runtime } = await served();
  const [first] = [bash(ctx, "echo 1"), bash(ctx, "echo 2")];
  const page = await visit(url);
  await button(article(page, "echo 1"), "Allow once").press("Enter");
  await first;
  await expect.poll(() => hasFocus(article(page, "echo 2"))).toBe(true);
  await page.keyboard.press("Enter");
  await click(page, "Deny");
  await expect
    .poll(() => runtime.inbox.list().map(({ answer }) => answer?.behavior))
    .toEqual(["allow", "deny"]);
});

test("Deny all asks first, and spares a request that came while it asked", async () => {
  const { ctx, home, runtime } = await served();
  const seen = [
    ctx.request({ kind: "plan", title: "P", body: "b" }),
    ctx.request({ kind: "directory", path: "/d" }),
  ];
  const page = await visit(home);
  await button(page, "Deny all").dblclick();
  await page.getByRole("dialog", { name: "Deny 2 requests?" }).waitFor();
  bash(ctx, "echo late");
  await article(page, "echo late").waitFor();
  expect(pendingIn(runtime).length).toBe(3);
  await page.getByLabel("Feedback for the agents").fill("not today");
  await click(page, "Deny 2 requests");
  expect(await Promise.all(seen)).toEqual(
    Array(2).fill({ behavior: "deny", reason: "denied", message: "not today" }),
  );
  await see(page, "1 request pending");
});

test("the history shows what was granted and what came of it (I8)", async () => {
  const { ctx, url, runtime } = await served({ policy: { deny: ["Bash(rm *)"] } });
  const page = await visit(url);
  const history = page.getByRole("group", { name: "History" });
  ctx.request({ kind: "directory", path: "/data", writable: true });
  await page.getByLabel("Grant").fill("/data/public");
  await page.getByLabel("With writing").uncheck();
  await click(page, "Allow");
  await see(history, "read-only /data/public");
  ctx.request({ kind: "plan", title: "Ship", body: "b", options: ["careful", "quick"] });
  await page.getByLabel("careful").check();
  await click(page, "Approve");
  await see(history, "mode careful");
  ctx.tool("Bash", { command: "make" }, () => {});
  await click(page, "This session");
  await see(history, /remembered for this session.*exactly Bash\(make\)/);
  await see(history, "It ran.");
  ctx.tool("Bash", { command: "ls" }, () => {}).catch(() => {});
  await click(page, "Edit");
  await page.getByLabel("The input, as JSON").fill('{"command":"rm x"}');
  await click(page, "Always");
  await see(history, "allowed by web, but not run");
  await see(history, /It did not run.*Bash\(rm \*\)/);
  await see(page.getByRole("alert"), /ls.*it will not run/);
  expect(runtime.inbox.rules.list().length).toBe(1);
});

test("what bears on a decision is in plain sight, for a reader too", async () => {
  const { ctx, read_only_url } = await served();
  const words = "👩‍💻 ❤️ می‌خواهم";
  bash(ctx, `${"echo start\n".repeat(200)}rm the-end`, { force: true, touches: { writes: ["/etc/hosts"] } });
  ctx.permit({
    tool: "Edit",
    input: { file_path: `${words} a\u200db`, old_string: "a\nb", new_string: "a  \nb\n" },
  });
  ctx.request({ kind: "question", questions });
  ctx.request({ kind: "plan", title: "P", body: "b", options: ["careful"] });
  const page = await visit(read_only_url);
  for (const text of [
    "The agent forced this check",
    "rm the-end",
    /[\d,]+ more characters here/,
    "/etc/hosts",
    `${words} a\\u200db`,
    "blue",
    "careful",
    "It offers: allow, edit, session, always, deny",
  ])
    await see(page, text);
  expect([await page.locator("del").innerText(), await page.locator("ins").innerText()]).toEqual([
    "- a\n- b\n\\ No line break at the end",
    "+ a··\n+ b",
  ]);
  expect([
    await page.getByRole("article").getByRole("button").count(),
    await page.getByLabel("blue").isDisabled(),
  ]).toEqual([0, true]);
});

test("a draft and its focus survive other requests, and the draft a visit to another session", async () => {
  const { ctx, url, runtime, open } = await served();
  await actor(await open("other"), { label: "elsewhere" });
  bash(ctx, "echo above");
  const asked = ctx.request({ kind: "question", questions });
  const page = await visit(url);
  const name = page.getByLabel("Name?", { exact: true });
  await page.getByLabel("blue").check();
  await name.pressSequentially("Gra");
  runtime.inbox.answer(pendingIn(runtime)[0].id, { behavior: "deny" });
  bash(ctx, "echo below");
  await article(page, "echo below").waitFor();
  await page.keyboard.type("ce");
  await page.getByRole("link", { name: "elsewhere" }).click();
  await page.getByRole("heading", { name: "elsewhere" }).waitFor();
  await page.goBack();
  await click(page, "Send answers");
  expect(JSON.stringify((await asked).answers)).toBe('{"__proto__":"blue","q_name":"Grace"}');
});

test("defaults are sent as they are, Enter sends nothing, and an error names the question", async () => {
  const { ctx, url } = await served();
  const defaults = { notes: " one\r\ntwo\n", tags: ["x, y", "b", "z"] };
  const asked = ctx.request({
    kind: "question",
    questions: [
      { id: "notes", text: "Notes?", initial: defaults.notes },
      {
        id: "tags",
        text: "Tags?",
        options: [{ label: "a" }, { label: "b" }],
        multi: true,
        allow_text: true,
        initial: defaults.tags,
      },
      questions[1],
    ],
  });
  const page = await visit(url);
  await click(page, "Send answers");
  await see(page.getByRole("alert"), "Answer this first: Name?");
  await page.keyboard.type("Ada\nLovelace");
  for (const field of ["b", "Feedback for the agent"])
    await page.getByLabel(field, { exact: true }).press("Enter");
  await click(page, "Send answers");
  expect((await asked).answers).toEqual({ ...defaults, q_name: "Ada\nLovelace" });
});

test("an answer shows that it is on its way, and a lost race is told on screen with the command", async () => {
  const { ctx, url, runtime } = await served();
  for (let i = 0; i < 8; i++) bash(ctx, `echo ${i}`);
  const page = await visit(url);
  const released = gate();
  await page.route("**/answer", (route) => released.then(() => route.continue()));
  await click(article(page, "echo 6"), "Allow once");
  await see(page, "Sending…");
  await runtime.inbox.answer(pendingIn(runtime)[6].id, { behavior: "deny" }, { by: "grace" });
  await article(page, "echo 6").waitFor({ state: "detached" });
  released.open();
  const notice = page
    .getByRole("alert")
    .getByText(/echo 6: your answer was not used. It was already denied by grace/);
  const { y } = await notice.boundingBox();
  expect(y > 0 && y < 1000).toBe(true);
  await article(page, "echo 0").getByLabel("Feedback for the agent").fill("half a thought");
  await runtime.inbox.answer(pendingIn(runtime)[0].id, { behavior: "deny" });
  await see(page.getByRole("alert"), /echo 0: this was settled while you were answering it/);
});

test("files go with an allow and with a denial", async () => {
  const { ctx, url, client } = await served();
  const page = await visit(url);
  for (const [verdict, text] of [
    ["Approve", "signed"],
    ["Deny", "objections"],
  ]) {
    const asked = ctx.request({ kind: "plan", title: `For ${verdict}`, body: "b" });
    const card = article(page, `For ${verdict}`);
    const [chooser] = await Promise.all([page.waitForEvent("filechooser"), click(card, "Attach files")]);
    await chooser.setFiles(
      ["wrong.txt", "notes.txt"].map((name) => ({ name, mimeType: "text/plain", buffer: Buffer.from(text) })),
    );
    await click(card, "Remove wrong.txt");
    await click(card, verdict);
    const { attachments } = await asked;
    const { bytes } = await client().session("s").attachment(attachments[0].id);
    expect([attachments.map(({ name }) => name), `${Buffer.from(bytes)}`]).toEqual([["notes.txt"], text]);
  }
  await see(page.getByRole("group", { name: "History" }), /attached.*notes\.txt/);
});

test("Deny all names a request that was allowed elsewhere while its dialog was open", async () => {
  const { ctx, home, runtime } = await served();
  const ran = ctx.tool("Bash", { command: "deploy" }, () => {});
  const other = bash(ctx, "echo 2");
  const page = await visit(home);
  await click(page, "Deny all");
  await page.getByRole("dialog").waitFor();
  await runtime.inbox.answer(pendingIn(runtime)[0].id, { behavior: "allow" }, { by: "grace" });
  await ran;
  await click(page, "Deny 2 requests");
  await see(page.getByRole("alert"), /deploy was not denied: it was already allowed by grace. It ran./);
  expect((await other).behavior).toBe("deny");
});

test("a click counts right after one's own typing has grown the card", async () => {
  const { ctx, url } = await served();
  const asked = ctx.request({ kind: "question", questions: [questions[1]] });
  const page = await visit(url);
  const [, before] = await placeOf(button(page, "Send answers"));
  await page.getByRole("textbox", { name: "Name?" }).fill("one\ntwo\nthree");
  const { x, y } = await button(page, "Send answers").boundingBox();
  await page.mouse.click(x + 5, y + 5);
  expect([y > before, (await asked).answers.q_name]).toEqual([true, "one\ntwo\nthree"]);
});

test("a refused click does not start the wait again", async () => {
  const { ctx, url } = await served();
  const page = await visit(url);
  const asked = bash(ctx, "make");
  await button(page, "Allow once").evaluate((target) => {
    setInterval(() => target.dispatchEvent(new MouseEvent("click", { detail: 1 })), 200);
  });
  expect((await asked).behavior).toBe("allow");
});

test("Enter in the feedback keeps an open edit, which never rounds a number, and a path loses its spaces", async () => {
  const { ctx, url } = await served();
  const refund = ctx.permit({ tool: "Refund", input: { order: 1 } });
  const page = await visit(url);
  await click(page, "Edit");
  await page.getByLabel("The input, as JSON").fill('{"order":12345678901234567891}');
  await page.getByLabel("Feedback for the agent").press("Enter");
  await click(page, "Allow edited");
  await see(page, "12345678901234567891 would become 12345678901234567000");
  await page.getByLabel("The input, as JSON").fill('{"order":"12345678901234567891"}');
  await click(page, "Allow edited");
  expect((await refund).updatedInput).toEqual({ order: "12345678901234567891" });
  const directory = ctx.request({ kind: "directory", path: "/data" });
  await page.getByLabel("Grant").fill("  /data/my files ");
  await click(page, "Allow");
  expect((await directory).path).toBe("/data/my files");
});

test("a draft outlives a reload, and the history keeps its lines and its answers apart", async () => {
  const { ctx, url } = await served();
  const options = ["Paris, Texas", "Rome"].map((label) => ({ label }));
  const asked = ctx.request({
    kind: "question",
    questions: [{ id: "to", text: "Where?", options, multi: true }, questions[1]],
  });
  const page = await visit(url);
  for (const { label } of options) await page.getByLabel(label).check();
  await page.getByLabel("Name?", { exact: true }).fill("Ada\nLovelace");
  await page.reload();
  await click(page, "Send answers");
  expect((await asked).answers).toEqual({ to: ["Paris, Texas", "Rome"], q_name: "Ada\nLovelace" });
  await expect
    .poll(() => page.getByRole("group", { name: "History" }).locator(".given").allInnerTexts())
    .toEqual(["Paris, Texas", "Rome", "Ada\nLovelace"]);
  await expect.poll(() => page.evaluate(() => JSON.stringify(sessionStorage))).not.toContain("Lovelace");
});
