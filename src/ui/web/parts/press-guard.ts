import type { ReactiveController, ReactiveControllerHost } from "lit";
import { QUIET_MS } from "../../quiet.ts";

const SAMPLE_MS = 100;

/** How many guarded elements have left the page. That can scroll the others without changing their layout. */
let removals = 0;

/** The place of an element in the window, and in the layout, which scrolling does not change. */
function placeOf(element: HTMLElement): { window: string; layout: string; removals: number } {
  let [x, y] = [0, 0];
  for (let at: Element | null = element; at instanceof HTMLElement; at = at.offsetParent) {
    x += at.offsetLeft;
    y += at.offsetTop;
  }
  const { left, top } = element.getBoundingClientRect();
  return { window: `${Math.round(left)} ${Math.round(top)}`, layout: `${x} ${y}`, removals };
}

/**
 * Tells a click that is meant for some buttons from one that was meant for what stood there before. The buttons
 * count once they have stayed in place for `QUIET_MS`. The person's own scrolling or typing does not count as a move.
 */
export class PressGuard implements ReactiveController {
  /** Whether the buttons take clicks. The host is redrawn when this changes. */
  ready = false;
  readonly #host: ReactiveControllerHost;
  readonly #buttons: () => HTMLElement | null;
  #place: ReturnType<typeof placeOf> | undefined;
  #movedAt = 0;
  /** How many changes that the person made have yet to be laid out. */
  #ownChanges = 0;
  #timer: ReturnType<typeof setInterval> | undefined;

  constructor(host: ReactiveControllerHost, buttons: () => HTMLElement | null) {
    this.#host = host;
    this.#buttons = buttons;
    host.addController(this);
  }

  hostConnected(): void {
    this.#place = undefined;
    this.#timer = setInterval(() => this.#sample(), SAMPLE_MS);
  }

  /** A redraw often moves the host, so its place is checked at once, and the buttons are disabled in the same frame. */
  hostUpdated(): void {
    requestAnimationFrame(() => this.#sample());
  }

  hostDisconnected(): void {
    removals++;
    clearInterval(this.#timer);
  }

  /** Whether a click counts. One made by the keyboard always does, since the focus follows its button. Of a double click only the first does. */
  admits({ detail: clicks }: MouseEvent): boolean {
    if (clicks === 0) return true;
    this.#sample();
    return this.ready && clicks === 1;
  }

  /** Call it when the person has done something in the host that may move its buttons. */
  expectOwnMove(): void {
    this.#ownChanges++;
    void this.#host.updateComplete.then(() =>
      requestAnimationFrame(() => {
        this.#sample();
        this.#ownChanges--;
      }),
    );
  }

  #sample(): void {
    const buttons = this.#buttons();
    const [was, now] = [this.#place, buttons ? placeOf(buttons) : undefined];
    const own = (was?.layout === now?.layout || this.#ownChanges > 0) && was?.removals === now?.removals;
    if (!was || !now || (was.window !== now.window && !own)) this.#movedAt = performance.now();
    this.#place = now;
    const ready = performance.now() - this.#movedAt >= QUIET_MS;
    if (ready !== this.ready) this.#host.requestUpdate();
    this.ready = ready;
  }
}
