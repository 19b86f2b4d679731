import { execFileSync } from "node:child_process";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { QUIET_MS } from "../../src/ui/quiet.ts";
import { AGENTS, CLI, ROOT, workspace } from "../support/cli.ts";
import { member } from "../support/team.ts";
import { served } from "./support.ts";

/** The command line in a real pseudo-terminal, of a tmux server of its own. Afterwards the pane shows its exit code and mode. */
function terminal(args, { cwd } = workspace(), { width = 80, env = "" } = {}) {
  const tmux = (...words) =>
    execFileSync("tmux", ["-u", "-f", "/dev/null", "-S", path.join(cwd, "tmux"), ...words], {
      encoding: "utf8",
    });
  const script = `${env} "$0" "$@"; echo "exit $? $(stty -a | grep -o -- '-\\?icanon')"; read _`;
  tmux(
    "new-session",
    "-d",
    "-x",
    `${width}`,
    "-y",
    "24",
    "-c",
    cwd,
    "sh",
    "-c",
    script,
    process.execPath,
    CLI,
    ...args,
  );
  onTestFinished(() => tmux("kill-server"));
  const screen = (...flags) => tmux("capture-pane", "-p", ...flags);
  const sees = (text) => expect.poll(() => screen("-S", "-99")).toContain(text);
  const restored = async (code) => {
    await sees(`exit ${code} icanon`);
    expect(tmux("display", "-p", "#{cursor_flag}").trim()).toBe("1");
  };
  const type = (...keys) => tmux("send-keys", ...keys);
  /** The real process has the real clock, and takes keys for a new request only after a pause. */
  const answer = (...keys) => sleep(QUIET_MS + 250).then(() => type(...keys));
  return { tmux, screen, sees, restored, type, answer };
}

test("every kind of request is answered at 40 columns, without colour", async () => {
  const { sees, answer, restored, screen } = terminal(["run", AGENTS, "--agent", "everything"], undefined, {
    width: 40,
    env: "NO_COLOR=1",
  });
  await sees("Which colour?");
  expect(screen("-e")).not.toContain("\x1b[");
  await answer("Down", "Enter", "Space", "Down", "Space", "Enter", " L.", "Enter");
  await sees("2. Test");
  await answer("2");
  await sees("path: /data");
  await answer("r");
  await restored(0);
  expect(screen("-S", "-99").replace(/\s/g, "")).toContain(
    'HeadsupNothingtodo[{"color":"blue","extras":["tests","docs"],"name":"AdaL."},"quick",false]'.replace(
      "Headsup",
      "Headsup:",
    ),
  );
});

test("the survey asks in place, survives a resize, and Ctrl-C restores the terminal", async () => {
  const { sees, type, restored, tmux, screen } = terminal([
    "run",
    path.join(ROOT, "examples/survey.ts"),
    path.join(ROOT, "src"),
  ]);
  await sees("y allow");
  tmux("resize-window", "-x", "44", "-y", "16");
  await expect
    .poll(() =>
      screen()
        .match(/── request 1 of 1 ─+\n(?!─)/g)
        ?.map((rule) => rule.length),
    )
    .toEqual([45]);
  type("C-c");
  await restored(1);
  expect(screen("-S", "-99", "-J")).toMatch(/cancelled: Interrupted with Ctrl-C.\s+Spent [\d,]+ tokens/);
});

test("an agent's escapes do not clear the screen or reach the clipboard", async () => {
  const { restored, screen, tmux } = terminal(["run", AGENTS]);
  await restored(0);
  expect([screen(), tmux("list-buffers")]).toEqual([expect.stringContaining("said by the agent"), ""]);
});

test("watch answers a background agent's request and ends with it", async () => {
  const place = workspace();
  const { sees, type, restored } = terminal(["watch", await place.background("commands", "make")], place);
  await sees("command: make");
  type("y");
  await restored(0);
  await sees("ran make");
});

test("I7: a burst of keys answers one request, and always and deny all each ask first", async () => {
  const place = workspace();
  const { sees, type, answer, restored } = terminal(
    ["run", AGENTS, "ls", "npm test", "make", "--agent", "commands"],
    place,
  );
  await sees("request 1 of 3");
  type(..."yyyyyyyy");
  await sees("It ran.");
  await answer("a", "a");
  await sees("r  Bash(npm test *)");
  type("r", "r", "y");
  await sees("command: make");
  await answer("N", "N");
  await sees("Deny 1 request?");
  type("y", "y");
  await restored(0);
  await sees("ran ls\nran npm test\nThe request was denied.");
});

test("I7: a line typed for a request that was answered elsewhere does not answer the next", async () => {
  const place = workspace();
  const args = ["run", AGENTS, "ls", "make", "--agent", "commands", "--approve", "prompt"];
  const { sees, type, restored } = terminal(args, place, { env: "TERM=dumb" });
  await sees("│ command: ls");
  type("yes");
  await place.sealbox("deny", (await place.json("inbox"))[0].id, "--message", "not ls");
  await sees("Press Enter for the next request.");
  type("Enter");
  await sees("│ command: make");
  type("no, not make", "Enter");
  await restored(0);
  await sees("not ls\nnot make");
});

test("a row streams, and its transcript opens and closes with no line left behind", async () => {
  const recorded = path.join(ROOT, "test/fixtures/recorded.js");
  const { sees, type, screen, restored } = terminal(["run", recorded, "60000", "--record"]);
  const lines = () => screen().trimEnd().split("\n");
  await sees("● recorded  I");
  type("t");
  await sees("user: Sum up the news.");
  await expect
    .poll(() => lines().slice(2, 4))
    .toEqual([expect.stringMatching(/s +input$/), '          ["60000"]']);
  expect(lines().at(-1)).toContain("esc back");
  type("t");
  await expect.poll(() => lines().length).toBe(3);
  type("C-c");
  await restored(1);
});

test("a team's board and messages are shown, and one member is steered and stopped", async () => {
  const space = await served();
  const ann = await member(space.lead, "ann");
  space.lead.tasks.add([{ id: "a", title: "Fix the parser" }]);
  ann.ctx.tasks.claim("a");
  await expect.poll(async () => (await space.json("ls")).length).toBe(1);
  const { sees, type, screen } = terminal(["watch", "s"], space);
  await sees("b board");
  type("b");
  await sees("[>] a Fix the parser");
  type("t", "End", "m");
  await sees("to lead.ann:");
  type("Be quick.", "Enter");
  await sees("Sent to lead.ann.");
  expect(ann.ctx.takeMail()?.text).toBe("Be quick.");
  type("c", "y", "w");
  await sees("ann → lead · cancelled");
  expect(screen()).toContain("(user) → ann\n    Be quick.");
});
