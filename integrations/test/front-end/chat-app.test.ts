import { spawn } from "node:child_process";
import { once } from "node:events";
import { expect, onTestFinished, test } from "vitest";
import { chromium, HOSTILE } from "../../../test/browser/support.ts";
import { install } from "./install.ts";

const visit = await chromium();
const eventually = (look) => expect.poll(look, { timeout: 40_000 });

test("the app chats, survives a reload in a reply, approves and denies, and goes on after its server is killed", async () => {
  const cwd = install();
  let output = "";
  const start = async (PORT = "0") => {
    const child = spawn(process.execPath, ["node_modules/jiti/lib/jiti-cli.mjs", "server.ts"], {
      cwd,
      env: { ...process.env, PORT },
      stdio: ["ignore", "pipe", "inherit"],
    });
    const exited = once(child, "exit");
    const stop = async (signal) => {
      child.kill(signal);
      await exited;
    };
    onTestFinished(() => stop("SIGKILL"));
    const from = output.length;
    child.stdout.on("data", (data) => {
      output += data;
    });
    await eventually(() => output.slice(from)).toContain("Open http");
    return { stop, url: new URL(/http\S+/.exec(output)[0]) };
  };
  let server = await start();
  const page = await visit(server.url.href, { viewport: { width: 800, height: 900 } });
  const shot = (name) =>
    process.env.SCREENSHOTS && page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}.png` });
  const reply = async () => (await page.locator(".assistant").allInnerTexts()).at(-1) ?? "";
  const button = (name) => page.getByRole("button", { name, exact: true });
  const say = async (text) => {
    await page.getByLabel("Message").fill(text);
    await button("Send").click();
  };

  await say(HOSTILE);
  await eventually(reply).toContain("message number 1");

  await say("What is the return policy?");
  await eventually(reply).toContain("You can return");
  await page.reload();
  await eventually(reply).toMatch(/^You can return/);
  await shot("reloaded");
  await eventually(reply).toMatch(/food does not\.$/);
  expect((await reply()).match(/You can return/g)).toHaveLength(1);
  expect(await page.locator(".user").allInnerTexts()).toEqual([HOSTILE, "What is the return policy?"]);

  await say("Refund order 3");
  await button("Deny").click();
  await eventually(reply).toMatch(/denied\s+All right, I have changed nothing\.$/);

  await say("Refund order 7");
  await button("Approve").waitFor();
  await shot("asking");
  await server.stop("SIGKILL");
  await button("Approve").click();
  await eventually(reply).toMatch(/your answer is waiting to be sent$/);
  await shot("answer-unsent");
  server = await start(server.url.port);
  await eventually(reply).toMatch(/Order 7 is refunded\.$/);
  const refunded = await reply();
  expect(refunded.match(/Let me look up/g)).toHaveLength(1);
  await page.reload();
  await eventually(reply).toBe(refunded);

  await say("The return policy again, please");
  await eventually(reply).toContain("You can return");
  await server.stop("SIGKILL");
  await eventually(() => page.getByRole("alert").innerText()).toContain("Reconnecting");
  await shot("away");
  server = await start(server.url.port);
  await eventually(reply).toMatch(/food does not\.$/);
  await say("Thanks");
  await eventually(reply).toContain("message number 6");
  await shot("restarted");
  expect(output.match(/Refunded.*/g)).toEqual(["Refunded order 7"]);

  await say("An outage, please");
  await eventually(reply).toMatch(/^This message could not be answered\. \(error err_\w+\)$/);
  await eventually(() => output).toMatch(new RegExp(`${/err_\w+/.exec(await reply())[0]}: .*llm.example`));
  await shot("failed");

  await say("Trace order 7");
  await eventually(reply).toMatch(/running$/);
  await button("Stop").click();
  await eventually(reply).toMatch(/Stopped\.$/);
  await eventually(reply).toContain("The call was stopped.");
  await shot("stopped");

  await button("Edit").last().click();
  await say("What is my time zone?");
  await eventually(reply).toMatch(/Your time zone is \S+\.$/);
  await button("Retry").last().waitFor();
  await server.stop("SIGKILL");
  await button("Retry").last().click();
  await page.getByRole("alert").waitFor();
  server = await start(server.url.port);
  await eventually(reply).toMatch(/Your time zone is \S+\.$/);

  await say("Refund order 9");
  await button("Approve").waitFor();
  await page.getByLabel("Files").setInputFiles({
    name: "parcel.png",
    mimeType: "image/png",
    buffer: await page.locator("h1").screenshot(),
  });
  await say("Never mind, look at this");
  await eventually(reply).toContain("Thank you for the picture.");
  await page.getByText("The user did not answer").waitFor();

  await say("A voucher, please");
  await eventually(reply).toContain("A member of staff");
  await say("Is anyone there?");
  await eventually(reply).toMatch(/^A member of staff/);
  await shot("staff");
  await button("Allow as staff").click();
  await eventually(reply).toContain("That was your message");
  await button("Retry").last().waitFor();
  const asked = await page.locator(".user").allInnerTexts();
  await page.reload();
  await eventually(() => page.locator(".user").allInnerTexts()).toEqual(asked);
  expect(asked).not.toContain("Trace order 7");
  await eventually(() => page.getByAltText("parcel.png").evaluate((img) => img.naturalWidth)).toBeGreaterThan(
    0,
  );
  await shot("all");

  const stranger = await visit(page.url());
  await stranger.getByText("Ask about the return policy").waitFor();
  expect(await stranger.locator("article").count()).toBe(0);
  await server.stop("SIGTERM");
}, 240_000);
