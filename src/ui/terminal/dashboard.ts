import { denyEach } from "../../client/deny-all.ts";
import type { Client } from "../../client/types.ts";
import type { InboxRequest } from "../../mailbox/request-schema.ts";
import { messageOf } from "../../util/errors.ts";
import { plainLine } from "../../util/text.ts";
import { formatCost, formatCount, formatCounts, tokensOf } from "../../views/format.ts";
import { forShown, ownFirst, waitsFor, whyNotAnswer } from "../../views/terms.ts";
import type { Views } from "../../views/views.ts";
import { keyOf, Outline, type OutlineRow } from "../outline.ts";
import { hasTeam } from "../team.ts";
import { renderCard, renderRow } from "./cards.ts";
import { isEnter, KeyGuard } from "./key-guard.ts";
import { line, type RenderOptions, type Span, spread, widthOf, wrap } from "./line.ts";
import { MailPrompt } from "./mail-prompt.ts";
import { renderOutcome } from "./request.ts";
import { RequestPanel } from "./request-panel.ts";
import type { Choice } from "./shortcuts.ts";
import { TeamPanel } from "./team-panel.ts";
import type { Key } from "./text-field.ts";
import { TranscriptPanel } from "./transcript-panel.ts";

export interface DashboardOptions {
  readonly client: Client;
  readonly session: string;
  readonly under?: string | undefined;
  readonly by: string;
  /** Whether requests are shown for answering. */
  readonly answers: boolean;
  /** The key hint that says how to quit. */
  readonly leave: string;
  readonly onChange: () => void;
}

/** How many lines the outcome of the last request may take. An agent's details have all of it. */
const OUTCOME_LINES = 4;
const CONFIRM_CANCEL = "Press y to cancel it and all below it.";
const NOTICE_LINES = 3;
const SETTLED_IN_DETAILS = 20;

function pack(hints: readonly string[], options: RenderOptions): string[] {
  const lines: string[] = [];
  for (const hint of hints) {
    const joined = `${lines.at(-1)} · ${hint}`;
    if (lines.length > 0 && widthOf(joined) <= options.width) lines[lines.length - 1] = joined;
    else lines.push(hint);
  }
  // Each hint begins with its key, which stands out from the words after it.
  const spansOf = (hint: string, i: number): Span[] => [
    [i > 0 ? " · " : "", "dim"],
    [hint.split(" ")[0] as string, "bold"],
    [hint.replace(/^\S+/, ""), "dim"],
  ];
  return lines.map((text) => line(text.split(" · ").flatMap(spansOf), options));
}

/** The interactive view, as frames and keys. It holds only what the person has selected, folded and typed. */
export class Dashboard {
  readonly #options: DashboardOptions;
  readonly #outline: Outline;
  readonly #panels = new Map<string, RequestPanel>();
  #rows: readonly OutlineRow[] = [];
  #pending: readonly InboxRequest[] = [];
  /** The ids of those that wait for this person. */
  #own: ReadonlySet<string> = new Set();
  #now = 0;
  #panel: RequestPanel | undefined;
  readonly #guard = new KeyGuard();
  /** The panel in the last frame, which is the only one that a key may answer. */
  #drawn: RequestPanel | undefined;
  /** The id of the last request that was settled while it was on screen. */
  #lastSettled: string | undefined;
  /** Set when that happened in the middle of typing. The rest of the text must not act as shortcuts. */
  #typingCutOff = false;
  #onTree = false;
  #selected: string | undefined;
  #index = 0;
  #top = 0;
  #page = 1;
  #details: number | undefined;
  /** What is shown in place of the tree. */
  #reading: TranscriptPanel | TeamPanel | undefined;
  #mail: MailPrompt | undefined;
  #cancelling: string | undefined;
  #notice = "";

  constructor(options: DashboardOptions) {
    this.#options = options;
    this.#outline = new Outline(options.under);
  }

  get takesText(): boolean {
    return (
      this.#mail !== undefined || this.#typingCutOff || (!this.#onTree && this.#panel?.takesText === true)
    );
  }

  frame(
    views: Views,
    options: RenderOptions & {
      readonly height: number;
      readonly status?: string | undefined;
      /** What to say of a session whose process died. */
      readonly death?: string | undefined;
    },
  ): string[] {
    this.#refresh(views, options.now ?? Date.now());
    const { tree, meter } = views;
    const { under = "root" } = this.#options;
    const spend = meter.subtree(under);
    const head = spread(
      [[options.status ?? formatCounts(tree.counts()), options.status ? "yellow" : "bold"]],
      [`${formatCount(tokensOf(spend))} tok  ${formatCost(spend)}`],
      options,
    );
    const foot = [
      ...(options.death?.split(/(?<=^Its process died\.) /) ?? []).map((text) =>
        line([[text, "red"]], options),
      ),
      ...(this.#notice
        ? wrap(plainLine(this.#notice), options.width)
            .slice(0, NOTICE_LINES)
            .map((text) => line([[text, "yellow"]], options))
        : []),
      ...(this.#mail?.render(options) ?? []),
      ...pack(this.#mail?.hints ?? this.#hints(views), options),
    ];
    const outcome = this.#outcome(views, options, Math.min(OUTCOME_LINES, Math.floor(options.height / 5)));
    const room = Math.max(1, options.height - 1 - outcome.length - foot.length);
    const reading = this.#panel && !this.#onTree ? undefined : this.#reading;
    if (reading) return [head, ...reading.render(views, options, room), ...foot].slice(0, options.height);
    const below = this.#below(
      views,
      options,
      Math.max(room - Math.min(this.#rows.length, Math.floor(room / 3)), 3),
    );
    this.#page = Math.max(0, room - below.length);
    const scrolls = this.#rows.length > this.#page && this.#page > 1;
    if (scrolls) this.#page--;
    this.#top = Math.max(
      0,
      Math.min(
        Math.max(this.#top, this.#index - this.#page + 1),
        this.#index,
        this.#rows.length - this.#page,
      ),
    );
    const rows = this.#rows
      .slice(this.#top, this.#top + this.#page)
      .map((row, i) =>
        renderRow(views, row, options, this.#top + i === this.#index && (this.#onTree || !this.#panel)),
      );
    if (scrolls)
      rows.push(
        line(
          [[`  … rows ${this.#top + 1}-${this.#top + rows.length} of ${this.#rows.length}`, "dim"]],
          options,
        ),
      );
    this.#drawn = this.#onTree ? undefined : this.#panel;
    return [head, ...rows, ...outcome, ...below, ...foot].slice(0, options.height);
  }

  press(key: Key, now: number = Date.now()): void {
    const admitted = this.#guard.admits(key, now);
    const cancelling = this.#cancelling;
    this.#notice = "";
    this.#cancelling = undefined;
    if (this.#mail) this.#mail.press(key);
    else if (this.#typingCutOff) {
      this.#typingCutOff = key.name !== "escape" && !isEnter(key);
      this.#guard.block(now);
    } else if (cancelling !== undefined && key.sequence !== "c") {
      if (key.sequence === "y")
        this.#act(
          this.#options.client
            .session(this.#options.session)
            .cancel(cancelling, `Cancelled by ${this.#options.by}.`),
        );
    } else if (key.name === "tab") {
      this.#panel?.leave();
      this.#onTree = !this.#onTree;
    } else if (this.#panel && !this.#onTree) this.#pressOnRequest(this.#panel, key, admitted, now);
    else if (!this.#reading) this.#pressOnTree(key);
    else if (key.sequence === "b" || key.sequence === "w") this.#pressOnTree(key);
    else if (key.name === "escape" || key.sequence === "t") this.#reading = undefined;
    else this.#reading.press(key);
  }

  #refresh({ tree, requests }: Views, now: number): void {
    const { under, answers, by } = this.#options;
    this.#rows = this.#outline.rows(tree, now);
    this.#index = Math.max(
      0,
      this.#outline.indexOf(this.#selected) ?? Math.min(this.#index, this.#rows.length - 1),
    );
    const pending = answers ? requests.list({ status: "pending", under }) : [];
    const person = { by };
    this.#now = now;
    const isNotice = ({ kind }: InboxRequest): number => Number(kind === "notification");
    const ownBefore = this.#own;
    this.#pending = ownFirst(pending, person, now).sort((a, b) => isNotice(a) - isNotice(b));
    this.#own = new Set(pending.filter((request) => waitsFor(request, person, now)).map(({ id }) => id));
    for (const [id, panel] of this.#panels) {
      const request = requests.get(id);
      if (request?.status === "pending" && request.revision === panel.request.revision)
        panel.follow(request, person, now);
      else this.#panels.delete(id);
    }
    const shown = this.#panel?.request;
    const [first] = this.#pending;
    const current = shown && requests.get(shown.id);
    if (shown && current?.status === "pending" && !this.#panels.has(shown.id)) {
      this.#typingCutOff ||= !this.#onTree && this.#panel?.halfAnswered === true;
      this.#replace(current, now);
      return;
    }
    // Once the person has allowed it, or a first request of their own has come, that is the one to show.
    const movesOn = shown && !this.#own.has(shown.id) && (ownBefore.has(shown.id) || ownBefore.size === 0);
    if (
      movesOn &&
      this.#panels.has(shown.id) &&
      first &&
      this.#own.has(first.id) &&
      !this.#panel?.halfAnswered
    ) {
      this.#replace(first, now);
      return;
    }
    if (shown && this.#panels.has(shown.id) && shown.kind !== "notification") return;
    if (shown && this.#panels.has(shown.id) && first?.kind === "notification") return;
    if (shown && !this.#panels.has(shown.id)) {
      this.#lastSettled = shown.id;
      this.#typingCutOff ||= !this.#onTree && this.#panel?.halfAnswered === true;
    }
    if (shown || first) this.#replace(first, now);
  }

  /** Shows another request, or none, without the person having asked for that. */
  #replace(request: InboxRequest | undefined, now: number): void {
    if (this.#panel || this.#cancelling !== undefined) this.#guard.block(now);
    else this.#guard.blockIfBusy();
    if (this.#cancelling !== undefined) this.#notice = "";
    this.#cancelling = undefined;
    this.#show(request);
  }

  /** Whether the call ran comes last, and is kept when the rest is cut. */
  #outcome({ requests }: Views, options: RenderOptions, height: number): string[] {
    const request = this.#lastSettled === undefined ? undefined : requests.get(this.#lastSettled);
    const lines = request ? renderOutcome(request, options) : [];
    if (lines.length <= height) return lines;
    return height < 3 ? lines.slice(0, height) : [...lines.slice(0, height - 2), "  …", ...lines.slice(-1)];
  }

  #show(request: InboxRequest | undefined): void {
    this.#panel?.leave();
    this.#panel = request && (this.#panels.get(request.id) ?? new RequestPanel(request));
    if (request) this.#panel?.follow(request, { by: this.#options.by }, this.#now);
    if (this.#panel) this.#panels.set(this.#panel.request.id, this.#panel);
    else this.#onTree = false;
  }

  #below(views: Views, options: RenderOptions, height: number): string[] {
    const rule = (title: string, style: "dim" | "yellow"): string =>
      line([[`── ${title} `.padEnd(options.width, "─"), style]], options);
    if (this.#panel && !this.#onTree) {
      const place = this.#pending.findIndex(({ id }) => id === this.#panel?.request.id) + 1;
      return [
        rule(`request ${place} of ${this.#pending.length}`, "yellow"),
        ...this.#panel.render(views.tree, options, height - 1),
      ];
    }
    if (this.#details === undefined) return [];
    const agentId = this.#rows[this.#index]?.id ?? "";
    const settled = views.requests.list({ agentId }).filter(({ status }) => status !== "pending");
    const card = [
      ...renderCard(views, agentId, options),
      ...settled.slice(-SETTLED_IN_DETAILS).flatMap((request) => renderOutcome(request, options)),
    ];
    this.#details = Math.max(0, Math.min(this.#details, card.length - height + 1));
    return [
      rule(card.length >= height ? "agent, [ and ] scroll" : "agent", "dim"),
      ...card.slice(this.#details, this.#details + height - 1),
    ];
  }

  #hints(views: Views): string[] {
    const panel = this.#panel;
    if (this.#typingCutOff)
      return ["esc go on", `It was ${panel?.request.revision ? "edited" : "settled"} while you typed.`];
    if (panel && !this.#onTree)
      return [
        ...panel.hints,
        ...(this.#pending.length > 1 && !panel.takesArrows ? ["←→ other"] : []),
        "tab tree",
      ];
    return [
      ...(this.#reading?.hints ?? [
        "↑↓ move",
        "←→ fold",
        "enter open",
        "t transcript",
        "m mail",
        "c cancel",
        ...(hasTeam(views) ? ["b board", "w messages"] : []),
      ]),
      ...(panel ? [`tab ${this.#pending.length} waiting`] : []),
      this.#options.leave,
    ];
  }

  #pressOnTree({ name, sequence }: Key): void {
    const row = this.#rows[this.#index];
    if (!row) return;
    const steps: Record<string, number> = {
      up: -1,
      k: -1,
      down: 1,
      j: 1,
      pageup: -this.#page,
      pagedown: this.#page,
      home: -Infinity,
      end: Infinity,
    };
    let next =
      this.#rows[Math.max(0, Math.min(this.#rows.length - 1, this.#index + (steps[name ?? ""] ?? 0)))] ?? row;
    if (name === "right" || (name === "return" && row.hidden)) this.#outline.setOpen(row, true);
    else if (name === "left" && row.open) this.#outline.setOpen(row, false);
    else if (name === "left") next = row.above ?? row;
    else if (name === "return" || name === "escape")
      this.#details = name === "return" && this.#details === undefined ? 0 : undefined;
    else if ((sequence === "[" || sequence === "]") && this.#details !== undefined)
      this.#details += sequence === "]" ? 3 : -3;
    else if (sequence === "t" && !row.hidden) {
      const { client, session, onChange } = this.#options;
      this.#reading = new TranscriptPanel(client.session(session), row.id, onChange);
    } else if (sequence === "b" || sequence === "w")
      this.#reading = new TeamPanel(sequence === "b" ? "board" : "messages");
    else if (sequence === "m" && !row.hidden) this.#writeTo(row.id);
    else if (sequence === "c" && !row.hidden) {
      this.#cancelling = row.id;
      this.#notice = CONFIRM_CANCEL;
      this.#act(this.#explainCancel(row.id));
    }
    this.#selected = keyOf(next);
    this.#index = this.#outline.indexOf(this.#selected) ?? this.#index;
  }

  #writeTo(agentId: string): void {
    const { client, session, by, onChange } = this.#options;
    const prompt: MailPrompt = new MailPrompt({
      to: agentId,
      send: (text) => client.session(session).send(agentId, text, { by }),
      onChange,
      onClose: (sent) => {
        if (this.#mail === prompt) this.#mail = undefined;
        if (sent) this.#notice = `Sent to ${agentId}.`;
        // A request may have come meanwhile, which a key that follows is not meant for.
        this.#guard.block(this.#now);
      },
    });
    this.#mail = prompt;
  }

  #pressOnRequest(panel: RequestPanel, key: Key, admitted: boolean, now: number): void {
    if (!panel.takesArrows && (key.name === "left" || key.name === "right")) {
      const place = this.#pending.findIndex(({ id }) => id === panel.request.id);
      this.#show(this.#pending.at((place + (key.name === "left" ? -1 : 1)) % this.#pending.length));
      return;
    }
    if (!admitted || panel !== this.#drawn) {
      this.#notice = "Too soon, so that key did nothing. Pause, then press it again.";
      return;
    }
    const theirs = this.#pending.filter((request) => !whyNotAnswer(request, { by: this.#options.by }, now));
    const choice = panel.press(key, theirs);
    if (!choice) return;
    this.#guard.block(now);
    this.#act(this.#choose(panel, choice));
  }

  async #explainCancel(agentId: string): Promise<void> {
    const { cancel } = await this.#options.client.session(this.#options.session).actions(agentId);
    if (this.#cancelling !== agentId) return;
    this.#notice = cancel.possible ? [CONFIRM_CANCEL, cancel.note].filter(Boolean).join(" ") : cancel.why;
    if (!cancel.possible) this.#cancelling = undefined;
  }

  async #choose(panel: RequestPanel, choice: Choice): Promise<void> {
    const { client, by } = this.#options;
    const { id } = panel.request;
    if (choice === "reveal") return panel.reveal(await client.inbox.reveal(id));
    if (choice !== "dismiss" && "denyAll" in choice) {
      this.#notice = (await denyEach(client.inbox, choice.denyAll, { by })).join(" ");
      return;
    }
    const result = await (choice === "dismiss"
      ? client.inbox.dismiss(id, { by })
      : client.inbox.answer(id, forShown(panel.request, choice), { by }));
    if (!result.ok) this.#notice = result.message;
  }

  #act(action: Promise<void>): void {
    void action
      .catch((error: unknown) => {
        this.#notice = messageOf(error);
      })
      .then(this.#options.onChange);
  }
}
