import { emitKeypressEvents } from "node:readline";
import { createLogUpdate } from "log-update";
import { deathNotice } from "../../client/death-notice.ts";
import { followSession } from "../../client/follow.ts";
import { noop } from "../../util/errors.ts";
import { plainText } from "../../util/text.ts";
import { isStopped, whyUnreachable } from "../unreachable.ts";
import { Dashboard, type DashboardOptions } from "./dashboard.ts";
import { divert, wantsColor } from "./output.ts";
import type { Key } from "./text-field.ts";

const FRAME_MS = 50;
/** How often to redraw when the log is quiet, so that elapsed times keep counting. */
const IDLE_MS = 500;

export interface ScreenOptions extends Omit<DashboardOptions, "onChange"> {
  readonly output: NodeJS.WriteStream;
  readonly onLeave: (key: "ctrl-c" | "q") => void;
}

/** Shows a session live below what the terminal already holds. Returns the function that restores the terminal. */
export function openScreen(options: ScreenOptions): () => void {
  const { output } = options;
  const { stdin, stdout, stderr } = process;
  const write = output.write.bind(output);
  const paint = createLogUpdate(Object.create(output, { write: { value: write } }));
  const followed = followSession(options.client.session(options.session));
  let timer: NodeJS.Timeout | undefined;
  let printed = "";
  let height = 0;
  let open = true;
  let death: string | undefined;
  let unreachable: ReadonlyMap<string, string> | undefined;
  let checking: Promise<undefined> | undefined;

  const flush = (upTo: number): void => {
    if (upTo === 0) return;
    paint.clear();
    write(plainText(printed.slice(0, upTo)));
    printed = printed.slice(upTo);
  };
  const draw = (): void => {
    clearTimeout(timer);
    timer = undefined;
    if (!open) return;
    flush(printed.lastIndexOf("\n") + 1);
    const { views, status } = followed.snapshot();
    const size = { width: output.columns || 80, height: Math.max(1, (output.rows || 24) - 1) };
    const notice = status === "reconnecting" ? "Reconnecting…" : undefined;
    if (!views) return;
    const frame = dashboard.frame(views, {
      ...size,
      color: wantsColor(output),
      now: Date.now(),
      status: notice,
      death,
      unreachable,
    });
    // log-update 7.2 does not redraw the last lines of a frame if they are as before, even when they have moved.
    if (frame.length !== height) paint.clear();
    height = frame.length;
    paint(frame.join("\n"));
  };
  const drawSoon = (): void => {
    if (open) timer ??= setTimeout(draw, FRAME_MS);
  };
  const dashboard = new Dashboard({ ...options, onChange: drawSoon });
  const onKey = (_: unknown, key: Key): void => {
    if (key.ctrl && key.name === "c") options.onLeave("ctrl-c");
    else if (key.sequence === "q" && !dashboard.takesText) options.onLeave("q");
    else dashboard.press(key);
    drawSoon();
  };
  // The terminal has rewrapped the old frame, so there is no telling how many lines to erase.
  const onResize = (): void => {
    paint.clear();
    write("\x1b[2J\x1b[H");
    draw();
  };

  const undivert = divert(
    [stdout, stderr].filter((stream) => stream.isTTY),
    (text) => {
      printed += text;
      drawSoon();
    },
  );
  // A process that dies writes nothing to the log, so its death is polled for. `followed` reports a read that fails.
  const checkOwner = async (): Promise<void> => {
    const summary = await options.client.session(options.session).summary();
    const { request } = dashboard;
    death = deathNotice(summary);
    unreachable = request && isStopped(summary) ? await whyUnreachable(options.client, [request]) : undefined;
  };
  const idle = setInterval(() => {
    checking ??= checkOwner()
      .catch(noop)
      .then(() => (checking = undefined));
    drawSoon();
  }, IDLE_MS);
  const close = (): void => {
    if (!open) return;
    open = false;
    clearTimeout(timer);
    clearInterval(idle);
    followed.close();
    undivert();
    paint.clear();
    flush(printed.length);
    paint.done();
    output.off("resize", onResize);
    process.off("exit", close).off("uncaughtExceptionMonitor", close);
    stdin.off("keypress", onKey).pause();
    if (!stdin.destroyed) stdin.setRawMode(false);
  };
  followed.subscribe(drawSoon);
  emitKeypressEvents(stdin);
  stdin.setRawMode(true).on("keypress", onKey).resume();
  output.on("resize", onResize);
  process.on("exit", close).on("uncaughtExceptionMonitor", close);
  return close;
}
