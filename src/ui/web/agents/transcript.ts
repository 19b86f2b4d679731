import {
  type CSSResultGroup,
  css,
  html,
  LitElement,
  nothing,
  type PropertyDeclarations,
  type PropertyValues,
  type TemplateResult,
} from "lit";
import { guard } from "lit/directives/guard.js";
import { ref } from "lit/directives/ref.js";
import { plainLine, plainText } from "../../../util/text.ts";
import type { StoryStep } from "../../story.ts";
import { shortAmounts } from "../parts/figures.ts";
import { longText } from "../parts/long-text.ts";
import { recall, remember } from "../parts/memory.ts";
import { theme } from "../parts/theme.ts";

const CHUNK = 25;
/** The height of a step that has not been drawn yet. */
const GUESSED_PX = 70;
const DETAIL_LINES = 12;

function renderStep({ time, title, facts, failed, details }: StoryStep): TemplateResult {
  return html`<div class="step" role="listitem"><span class="muted small number">${time}</span><div class="stack tight">
    <p><bdi class="title ${failed ? "problem" : ""}">${plainLine(title)}</bdi> <span class="muted small">${plainLine(shortAmounts(facts.join(" · ")))}</span></p>
    ${details.map(([label, text]) => html`${label ? html`<p class="muted small">${plainLine(label)}</p>` : nothing}${longText(plainText(text), DETAIL_LINES)}`)}
  </div></div>`;
}

/**
 * An agent's steps. They differ in height, so they are cut into chunks: those near the viewport are drawn, and each of the
 * others is an empty box as tall as it last was. It follows new steps while it is scrolled to the end.
 */
export class TranscriptView extends LitElement {
  static override properties: PropertyDeclarations = {
    steps: { attribute: false },
    owner: { attribute: false },
  };
  static override styles: CSSResultGroup = [
    theme,
    css`
      [role="list"] { max-height: var(--sealbox-transcript-height, 60vh); overflow-y: auto; }
      .step { display: grid; grid-template-columns: 52px minmax(0, 1fr); gap: 10px; align-items: baseline; padding: 7px 4px 7px 0; border-top: 1px solid var(--border); }
      .title { font-weight: 580; }
      pre { unicode-bidi: plaintext; }
      input[type="search"] { padding-block: 3px; }
    `,
  ];
  declare steps: readonly StoryStep[];
  /** Names the agent, under which its filter is remembered. */
  declare owner: string;
  #shown: readonly StoryStep[] = [];
  #search = "";
  #failedOnly = false;
  #following = true;
  #lastTop = 0;
  readonly #near = new Set<number>();
  readonly #heights = new Map<number, number>();
  #observer: IntersectionObserver | undefined;

  protected override willUpdate(changed: PropertyValues): void {
    if (changed.has("owner")) {
      const { search = "", failedOnly = false } = recall<{ search: string; failedOnly: boolean }>(
        `transcript ${this.owner}`,
      );
      [this.#search, this.#failedOnly] = [search, failedOnly];
    }
    if (changed.has("steps")) this.#select();
  }

  protected override updated(): void {
    const list = this.#list;
    if (this.#following) list.scrollTop = list.scrollHeight;
    this.#lastTop = list.scrollTop;
  }

  protected override render(): TemplateResult {
    const { steps } = this;
    const chunks = Array.from({ length: Math.ceil(this.#shown.length / CHUNK) }, (_, i) => i);
    const count = `${steps.length.toLocaleString("en-US")} ${steps.length === 1 ? "entry" : "entries"}`;
    return html`<div class="stack">
      <div class="bar">
        <span class="muted small">${this.#shown === steps ? count : `${this.#shown.length.toLocaleString("en-US")} of ${count}`}</span>
        <button class="chip" aria-pressed=${this.#failedOnly} @click=${() => this.#filter(this.#search, !this.#failedOnly)}>Only failures</button>
        <input class="grow" type="search" aria-label="Search the transcript" placeholder="Search" .value=${this.#search} @input=${(event: Event) => this.#filter((event.target as HTMLInputElement).value, this.#failedOnly)}>
      </div>
      <div role="list" aria-label="Transcript" tabindex="0" @scroll=${this.#onScroll} @keydown=${this.#onKey}>${chunks.map(
        (i) => {
          const near = this.#near.has(i) || i === chunks.length - 1;
          return guard([near, near && this.#shown, this.#heights.get(i)], () => this.#renderChunk(i, near));
        },
      )}</div>
    </div>`;
  }

  get #list(): HTMLElement {
    return this.renderRoot.querySelector("[role=list]") as HTMLElement;
  }

  #renderChunk(i: number, near: boolean): TemplateResult {
    const steps = near ? this.#shown.slice(i * CHUNK, (i + 1) * CHUNK) : [];
    const style = near
      ? ""
      : `height: ${this.#heights.get(i) ?? CHUNK * GUESSED_PX}px; overflow-anchor: none`;
    return html`<div data-chunk=${i} style=${style} ${ref(this.#observe)}>${steps.map((step) => guard([step], () => renderStep(step)))}</div>`;
  }

  /** In a microtask, because a chunk is not in the list yet when its `ref` is called. */
  readonly #observe = (chunk: Element | undefined): void =>
    chunk &&
    queueMicrotask(() => {
      this.#observer ??= new IntersectionObserver(this.#onIntersect, {
        root: this.#list,
        rootMargin: "1500px 0px",
      });
      this.#observer.observe(chunk);
    });

  readonly #onIntersect = (entries: IntersectionObserverEntry[]): void => {
    for (const { target, isIntersecting, boundingClientRect } of entries) {
      const i = Number((target as HTMLElement).dataset.chunk);
      if (!target.isConnected) this.#observer?.unobserve(target);
      else if (isIntersecting) this.#near.add(i);
      else if (this.#near.delete(i)) this.#heights.set(i, boundingClientRect.height);
    }
    this.requestUpdate();
  };

  readonly #onScroll = (): void => {
    const { scrollTop, scrollHeight, clientHeight } = this.#list;
    this.#following =
      scrollHeight - scrollTop - clientHeight < 4 || (this.#following && scrollTop >= this.#lastTop);
    this.#lastTop = scrollTop;
  };

  /** The browser's own glide to an end would stop short, as the chunks on the way take their real heights. */
  readonly #onKey = (event: KeyboardEvent): void => {
    if (event.key !== "Home" && event.key !== "End") return;
    event.preventDefault();
    this.#following = event.key === "End";
    this.#list.scrollTop = this.#following ? this.#list.scrollHeight : 0;
  };

  #filter(search: string, failedOnly: boolean): void {
    [this.#search, this.#failedOnly] = [search, failedOnly];
    remember(`transcript ${this.owner}`, search || failedOnly ? { search, failedOnly } : undefined);
    this.#heights.clear();
    this.#select();
    this.#following = true;
    this.requestUpdate();
  }

  #select(): void {
    const words = this.#search.trim().toLowerCase();
    const has = (text: string): boolean => text.toLowerCase().includes(words);
    const wanted = ({ failed, title, details }: StoryStep): boolean =>
      (failed || !this.#failedOnly) && (has(title) || details.some(([, text]) => has(text)));
    this.#shown = words || this.#failedOnly ? this.steps.filter(wanted) : this.steps;
  }
}
