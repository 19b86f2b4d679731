import { denyEach } from "../../client/deny-all.ts";
import type { Client } from "../../client/types.ts";
import type { InboxRequest } from "../../mailbox/request-schema.ts";
import { messageOf } from "../../util/errors.ts";
import { plainLine } from "../../util/text.ts";
import { formatCost, formatCount, formatCounts, tokensOf } from "../../views/format.ts";
import { forShown, ownFirst, waitsFor, whyNotAnswer } from "../../views/terms.ts";
import type { Views } from "../../views/views.ts";
import { hasTeam } from "../team.ts";
import { UNREACHABLE } from "../unreachable.ts";
import { renderHints } from "./hints.ts";
import { isEnter, KeyGuard } from "./key-guard.ts";
import { divider, line, type RenderOptions, spread, wrap } from "./line.ts";
import { MailPrompt } from "./mail-prompt.ts";
import { renderOutcome } from "./request.ts";
import { RequestPanel } from "./request-panel.ts";
import type { Choice } from "./shortcuts.ts";
import { TeamPanel } from "./team-panel.ts";
import type { Key } from "./text-field.ts";
import { TranscriptPanel } from "./transcript-panel.ts";
import { TreePanel } from "./tree-panel.ts";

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

interface FrameOptions extends RenderOptions {
  readonly height: number;
  /** Shown in place of the counts of agents. */
  readonly status?: string | undefined;
  /** What to say of a session whose process died. */
  readonly death?: string | undefined;
  /** By the id of a request, why no answer would reach its agent. */
  readonly unreachable?: ReadonlyMap<string, string> | undefined;
}

/** How many lines the outcome of the last request may take. An agent's details have all of it. */
const OUTCOME_LINES = 4;
const CONFIRM_CANCEL = "Press y to cancel it and all below it.";
const NOTICE_LINES = 3;

/** The interactive view, as frames and keys. It holds only what the person has selected, folded and typed. */
export class Dashboard {
  readonly #options: DashboardOptions;
  readonly #tree: TreePanel;
  readonly #panels = new Map<string, RequestPanel>();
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
  /** Set when a request was settled or edited while the person typed, so that the rest of their text does not act as shortcuts. */
  #typingCutOff = false;
  #onTree = false;
  /** What is shown in place of the tree. */
  #reading: TranscriptPanel | TeamPanel | undefined;
  #mail: MailPrompt | undefined;
  #cancelling: string | undefined;
  #notice = "";

  constructor(options: DashboardOptions) {
    this.#options = options;
    this.#tree = new TreePanel(options.under);
  }

  /** The request that is up for answering, if there is one. */
  get request(): InboxRequest | undefined {
    return this.#panel?.request;
  }

  get takesText(): boolean {
    return (
      this.#mail !== undefined || this.#typingCutOff || (!this.#onTree && this.#panel?.takesText === true)
    );
  }

  frame(views: Views, options: FrameOptions): string[] {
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
      ...renderHints(this.#mail?.hints ?? this.#hints(views), options),
    ];
    const outcome = this.#outcome(views, options, Math.min(OUTCOME_LINES, Math.floor(options.height / 5)));
    const room = Math.max(1, options.height - 1 - outcome.length - foot.length);
    const reading = this.#panel && !this.#onTree ? undefined : this.#reading;
    if (reading) return [head, ...reading.render(views, options, room), ...foot].slice(0, options.height);
    const below = this.#below(
      views,
      options,
      Math.max(room - Math.min(this.#tree.size, Math.floor(room / 3)), 3),
    );
    const rows = this.#tree.render(
      views,
      options,
      Math.max(0, room - below.length),
      this.#onTree || !this.#panel,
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
    this.#tree.refresh(tree, now);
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
    // A request that now waits only for other people gives way to one that waits for this person.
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

  /** What became of the last settled request. If that is cut, its last line stays, which says whether the call ran. */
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

  #below(views: Views, options: FrameOptions, height: number): string[] {
    if (!this.#panel || this.#onTree) return this.#tree.renderDetails(views, options, height);
    const { id } = this.#panel.request;
    const place = this.#pending.findIndex((request) => request.id === id) + 1;
    const why = options.unreachable?.get(id);
    const above = [
      divider(`request ${place} of ${this.#pending.length}`, "yellow", options),
      ...(why ? wrap(plainLine(`${UNREACHABLE} ${why}`), options.width) : []).map((text) =>
        line([[text, "red"]], options),
      ),
    ];
    return [...above, ...this.#panel.render(views.tree, options, Math.max(2, height - above.length))];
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

  #pressOnTree(key: Key): void {
    const { sequence } = key;
    const { agentId } = this.#tree;
    this.#tree.press(key);
    if (sequence === "b" || sequence === "w")
      this.#reading = new TeamPanel(sequence === "b" ? "board" : "messages");
    else if (agentId === undefined) return;
    else if (sequence === "t") {
      const { client, session, onChange } = this.#options;
      this.#reading = new TranscriptPanel(client.session(session), agentId, onChange);
    } else if (sequence === "m") this.#writeTo(agentId);
    else if (sequence === "c") {
      this.#cancelling = agentId;
      this.#notice = CONFIRM_CANCEL;
      this.#act(this.#explainCancel(agentId));
    }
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
        // A request may have come while the person typed, and their next key must not answer it.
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
