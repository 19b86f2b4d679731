import { execFileSync } from "node:child_process";
import path from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { AGENTS, CLI, ROOT, workspace } from "../support/cli.ts";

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
  return { tmux, screen, sees, restored, type: (...keys) => tmux("send-keys", ...keys) };
}

test("every kind of request is answered at 40 columns, without colour", async () => {
  const { sees, type, restored, screen } = terminal(["run", AGENTS, "--agent", "everything"], undefined, {
    width: 40,
    env: "NO_COLOR=1",
  });
  await sees("Which colour?");
  expect(screen("-e")).not.toContain("\x1b[");
  type("Down", "Enter", "Space", "Down", "Space", "Enter", " L.", "Enter");
  await sees("2. Test");
  type("2");
  await sees("path: /data");
  type("r");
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
