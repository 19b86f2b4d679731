import { type CSSResultGroup, html, nothing, type PropertyDeclarations, type TemplateResult } from "lit";
import { keyed } from "lit/directives/keyed.js";
import type { ClientInbox } from "../../../client/types.ts";
import type { InboxRequest } from "../../../mailbox/request-schema.ts";
import { ROOT } from "../../../mailbox/subject.ts";
import { plainLine } from "../../../util/text.ts";
import { budgetAskedAbout } from "../../../views/budget.ts";
import { isFinal } from "../../../views/card.ts";
import { nameOf } from "../../../views/format.ts";
import { ownFirst, type Person } from "../../../views/terms.ts";
import type { Views } from "../../../views/views.ts";
import { personOf } from "../data/person.ts";
import { Query } from "../data/query.ts";
import { SessionElement } from "../data/session-element.ts";
import { theme } from "../parts/theme.ts";
import type { Listing } from "./request-list.ts";

const PAGE = 20;

/** `<sealbox-inbox>`: a session's pending requests, to answer, and what became of the others. */
export class SealboxInbox extends SessionElement {
  static override properties: PropertyDeclarations = { agent: {}, request: {} };
  static override styles: CSSResultGroup = theme;
  /** Shows only the requests of this agent and its descendants, and the question of a budget that holds it. */
  declare agent: string | undefined;
  /** Shows only this request. */
  declare request: string | undefined;
  #pendingShown = PAGE;
  #settledShown = PAGE;

  /** Without a process, nothing logs that a request has expired. The summary's count of pending requests still drops, so they are read then. */
  readonly #expired = new Query<InboxRequest[]>(this, {
    subject: () => [this.feed, this.summary?.owned === false || undefined],
    version: () => [this.summary?.pending_requests],
    read: async () => (await this.client?.inbox.list({ session: this.session, status: "expired" })) ?? [],
  });

  /** The views keep only the latest settled requests, and a link may name an older one. */
  readonly #linked = new Query<InboxRequest | null>(this, {
    subject: () => [this.feed, this.request ?? undefined],
    version: () => [],
    read: async () => (await this.client?.inbox.get(this.request as string)) ?? null,
  });

  readonly #person = new Query<Person>(this, {
    subject: () => [this.client],
    version: () => [],
    read: () => personOf(this.client?.inbox as ClientInbox),
  });

  protected override renderViews(views: Views): TemplateResult {
    const { request: only } = this;
    const { pending, settled } = this.#requests(views);
    if (only && pending.length + settled.length === 0) {
      return this.#linked.value === undefined
        ? html`${this.#linked.renderState()}`
        : html`<p class="empty">This session has no request "${plainLine(only)}".</p>`;
    }
    const origin = {
      summary: this.summary,
      labelOf: (id: string) => nameOf(views.tree.get(id) ?? { label: id }),
    };
    const person = this.#person.value;
    const listing: Listing = {
      pending: (person ? ownFirst(pending, person, Date.now()) : pending).slice(0, this.#pendingShown),
      settled: settled.slice(-this.#settledShown).toReversed(),
      originOf: () => origin,
      all: async () => pending,
      more: () => this.#show(PAGE, 0),
      ...(only ? { unfolded: true } : { total: pending.length, historyTitle: "History" }),
    };
    const left = settled.length - this.#settledShown;
    return html`${keyed(
      `${this.session} ${this.agent} ${only}`,
      html`<sealbox-request-list .listing=${listing} .client=${this.client} .readonly=${this.readonly} .link=${this.link}></sealbox-request-list>`,
    )}${left > 0 ? html`<div><button @click=${() => this.#show(0, PAGE)}>Show older (${left.toLocaleString("en-US")} left)</button></div>` : nothing}`;
  }

  #requests({ requests, tree }: Views): Record<"pending" | "settled", readonly InboxRequest[]> {
    const { agent, request: only } = this;
    let { pending, settled } = requests.snapshot();
    if (only) {
      const found = requests.get(only) ?? this.#linked.value;
      const one = found && found.session === this.session ? [found] : [];
      [pending, settled] = found?.status === "pending" ? [one, []] : [[], one];
    }
    const expired = new Map(this.#expired.value?.map((request) => [request.id, request]));
    if (expired.size > 0) {
      settled = [...settled, ...pending.flatMap(({ id }) => expired.get(id) ?? [])];
      pending = pending.filter(({ id }) => !expired.has(id));
    }
    if (!agent) return { pending, settled };
    const under = ({ agent_id, ancestors }: InboxRequest): boolean =>
      agent_id === agent || ancestors.includes(agent);
    const above = new Set([ROOT]);
    for (let card = tree.get(agent); card; card = tree.get(card.parent_id)) above.add(card.id);
    const holds = (request: InboxRequest): boolean =>
      !isFinal(tree.status(agent) ?? "completed") && above.has(budgetAskedAbout(request)?.agent_id ?? "");
    return { pending: pending.filter((each) => under(each) || holds(each)), settled: settled.filter(under) };
  }

  #show(pending: number, settled: number): void {
    this.#pendingShown += pending;
    this.#settledShown += settled;
    this.requestUpdate();
  }
}
