import { type CSSResultGroup, css, html, nothing, type TemplateResult } from "lit";
import { repeat } from "lit/directives/repeat.js";
import type { ClientSchedules } from "../../../client/types.ts";
import type { Schedule, ScheduleRun } from "../../../schedules/types.ts";
import { visibleLine } from "../../../util/text.ts";
import { ScopeElement } from "../data/scope-element.ts";
import { Action } from "../parts/action.ts";
import { costOf, dollars } from "../parts/figures.ts";
import { linkTo } from "../parts/links.ts";
import { renderPager } from "../parts/pager.ts";
import { statusPill } from "../parts/session-state.ts";
import { theme } from "../parts/theme.ts";

const PAGE = 20;
/** The overview does not tell of a change to a schedule, so they are also read this often. */
const REREAD_MS = 3000;
/** A schedule that is this late has no running worker. */
const OVERDUE_MS = 15_000;

interface Listed extends Schedule {
  readonly runs: readonly ScheduleRun[];
}

function renderTime(at: number): TemplateResult {
  const date = new Date(at);
  const text = date.toLocaleString(undefined, {
    weekday: "short",
    year: date.getFullYear() === new Date().getFullYear() ? undefined : "numeric",
    month: "short",
    day: "numeric",
    hour: "2-digit",
    minute: "2-digit",
    second: date.getSeconds() === 0 ? undefined : "2-digit",
  });
  return html`<time datetime=${date.toISOString()}>${text}</time>`;
}

/** `<sealbox-schedules>`: each schedule with its next times and last runs, to pause or to run now. */
export class SealboxSchedules extends ScopeElement {
  static override styles: CSSResultGroup = [
    theme,
    css`
      .details { display: grid; grid-template-columns: minmax(0, 1fr) minmax(0, 1.6fr); gap: 10px 24px; align-items: start; }
      h3 { color: var(--muted); font-size: 12.5px; font-weight: 400; }
      code, .details .small { display: inline-block; }
      .details li { padding: 3px 0; }
      @media (max-width: 600px) { .details { grid-template-columns: minmax(0, 1fr); } }
    `,
  ];
  #cursors: readonly string[] = [];
  /** The schedules that show all their runs. */
  readonly #opened = new Set<string>();
  #acted: string | undefined;
  readonly #action = new Action(this);
  readonly #page = this.query<Listed[]>(
    async ({ schedules }) =>
      Promise.all(
        (await schedules.list({ after: this.#cursors.at(-1), limit: PAGE + 1 })).map(async (each) => ({
          ...each,
          runs: this.#opened.has(each.name) ? await schedules.runs(each.name) : [each.last_run ?? []].flat(),
        })),
      ),
    () => [this.#cursors, Math.floor(Date.now() / REREAD_MS)],
  );

  protected override render(): TemplateResult {
    const found = this.#page.value;
    const shown = found?.slice(0, PAGE) ?? [];
    const next = found && found.length > PAGE ? shown.at(-1)?.name : undefined;
    const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
    return html`<div class="stack">
      ${this.renderNotice(this.overview?.error)}${this.#page.renderState()}
      ${found ? html`<p class="muted">${shown.length > 0 ? `Times are in your zone, ${zone}.` : "There are no schedules. Make one with sealbox schedule put."}</p>` : nothing}
      ${repeat(
        shown,
        ({ name }) => name,
        (each) => this.#renderSchedule(each),
      )}
      ${renderPager({ cursors: this.#cursors, next, labels: ["Previous", "Next"], turn: (cursors) => this.#turn(cursors) })}
    </div>`;
  }

  #renderSchedule(schedule: Listed): TemplateResult {
    const {
      name,
      agent,
      cron,
      time_zone,
      paused,
      next_at = Infinity,
      next_times,
      budget,
      skipped,
    } = schedule;
    const toggle = (): Promise<void> =>
      this.#act(name, (all) => all[paused ? "resume" : "pause"](name).then(() => ""));
    const run = (): Promise<void> => this.#act(name, (all) => all.run(name).then(() => "A run was started."));
    return html`<section class="panel stack" aria-label=${visibleLine(name)}>
      <div class="bar">
        <div class="grow"><div class="bar"><h2>${visibleLine(name)}</h2>${paused ? html`<span class="pill interrupted">paused</span>` : nothing}</div>
          <p class="muted small">Runs ${visibleLine(agent)} at <code>${visibleLine(cron)}</code> in ${time_zone}${budget?.usd ? ` · up to ${dollars(budget.usd)} a run` : ""}${skipped > 0 ? ` · ${skipped} skipped` : ""}</p></div>
        ${this.readonly ? nothing : html`<div class="bar"><button @click=${toggle}>${paused ? "Resume" : "Pause"}</button><button @click=${run}>Run now</button></div>`}
      </div>
      ${this.#acted === name ? this.#action.render() : nothing}
      ${next_at < Date.now() - OVERDUE_MS ? html`<p class="callout waiting">It is overdue. ${schedule.catch_up === "all" && schedule.last_run ? "It is catching up, or no worker runs." : "Only a running worker fires it."}</p>` : nothing}
      <div class="details">
        <div><h3>Next</h3>${paused ? html`<p class="muted">None while it is paused.</p>` : html`<ul>${next_times.map((at) => html`<li>${renderTime(at)}</li>`)}</ul>`}</div>
        <div><h3>Last runs</h3>${this.#renderRuns(schedule)}</div>
      </div>
    </section>`;
  }

  #renderRuns({ name, runs }: Listed): TemplateResult {
    if (runs.length === 0) return html`<p class="muted">None yet.</p>`;
    const opened = this.#opened.has(name);
    const toggle = (): void => {
      this.#opened[opened ? "delete" : "add"](name);
      this.#page.refresh();
    };
    return html`<ul>${runs.map(
      ({ session, at, manual, status, spend }) => html`<li class="bar">
        <span class="grow">${linkTo(status === "deleted" ? undefined : this.link, { session }, renderTime(at))}${manual ? html` <span class="muted small">by hand</span>` : nothing}</span>
        ${status === "deleted" ? html`<span class="pill pending">deleted</span>` : statusPill(status)}<span class="number">${costOf(spend)}</span></li>`,
    )}</ul><button class="chip" aria-expanded=${opened} @click=${toggle}>${opened ? "Only the last" : "Earlier runs"}</button>`;
  }

  async #act(name: string, work: (schedules: ClientSchedules) => Promise<string>): Promise<void> {
    const { client } = this;
    if (!client || this.#action.busy) return;
    this.#acted = name;
    await this.#action.run("", () => work(client.schedules));
    this.#page.refresh();
  }

  #turn(cursors: readonly string[]): void {
    this.#cursors = cursors;
    this.requestUpdate();
  }
}
