import { localClient } from "sealbox";
import { Dashboard } from "../../src/ui/terminal/dashboard.ts";
import { tick } from "./harness.ts";

const NAMES = ["up", "down", "left", "right", "return", "tab", "escape", "space", "end", "backspace"];

/** The terminal's live view of a runtime, driven by keys and read as text. */
export function dashboard(runtime, size = { width: 80, height: 24 }) {
  const view = new Dashboard({
    client: localClient(runtime),
    session: runtime.session,
    by: "me",
    answers: true,
    leave: "q quit",
    onChange() {},
  });
  const requests = { list: runtime.inbox.list, get: runtime.inbox.get };
  let now = 0;
  const frame = () => view.frame({ ...runtime, requests }, { ...size, now }).join("\n");
  /** Presses each key `gapMs` after a frame was drawn. */
  const pressEvery = async (gapMs, ...keys) => {
    for (const key of keys.flatMap((each) =>
      NAMES.includes(each)
        ? [{ name: each, sequence: each === "space" ? " " : "" }]
        : [...each].map((sequence) => ({ name: sequence, sequence })),
    )) {
      frame();
      now += gapMs;
      view.press(key, now);
      await tick();
    }
    return frame();
  };
  return { view, frame, pressEvery, press: (...keys) => pressEvery(1000, ...keys) };
}
