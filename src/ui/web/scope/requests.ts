import { type CSSResultGroup, html, nothing, type TemplateResult } from "lit";
import type { Client, SessionSummary } from "../../../client/types.ts";
import type { InboxRequest } from "../../../mailbox/request-schema.ts";
import { hasCode } from "../../../util/errors.ts";
import { isUnfinished } from "../../../views/executions.ts";
import { nameOf, totalOf } from "../../../views/format.ts";
import { waitsFor } from "../../../views/terms.ts";
import { personOf } from "../data/person.ts";
import { ScopeElement } from "../data/scope-element.ts";
import { theme } from "../parts/theme.ts";
import type { Listing } from "../requests/request-list.ts";

const PAGE = 20;
const KEPT_SETTLED = 10;
/** Labels are only in a session's snapshot. In a session of more agents, an id stands in for the label. */
const MAX_LABELLED = 1000;

interface Source {
  readonly summary: SessionSummary;
  readonly labels: ReadonlyMap<string, string>;
}

interface Inbox {
  readonly pending: readonly InboxRequest[];
  /** Those that were pending while this element was shown, newest first. */
  readonly settled: readonly InboxRequest[];
  readonly sources: ReadonlyMap<string, Source | undefined>;
}

async function readSource(
  client: Client,
  name: string,
  agents: string[],
  before?: Source,
): Promise<Source | undefined> {
  try {
    const summary = await client.session(name).summary();
    const labels = new Map(before?.labels);
    const unknown = agents.filter((id) => !labels.has(id));
    if (unknown.length > 0 && totalOf(summary.counts) <= MAX_LABELLED) {
      for (const id of unknown) labels.set(id, id);
      for (const card of (await client.session(name).snapshot()).tree.agents)
        labels.set(card.id, nameOf(card));
    }
    return { summary, labels };
  } catch (error) {
    // One session that was just deleted, or is damaged, must not hide the requests of the others.
    if (hasCode(error, "unreachable")) throw error;
    return undefined;
  }
}

/** The oldest, with those that wait for the person first, however many of other people's are older. */
async function readPending({ inbox }: Client, limit: number): Promise<InboxRequest[]> {
  const [oldest, person] = await Promise.all([inbox.list({ status: "pending", limit }), personOf(inbox)]);
  if (oldest.length < limit || oldest.every((request) => waitsFor(request, person, Date.now())))
    return oldest;
  const own = await inbox.list({ waitingFor: person, limit });
  return [...own, ...oldest.filter(({ id }) => !own.some((request) => request.id === id))].slice(0, limit);
}

async function readInbox(client: Client, limit: number, before: Inbox | undefined): Promise<Inbox> {
  const pending = await readPending(client, limit);
  const gone = before?.pending.filter(({ id }) => !pending.some((request) => request.id === id)) ?? [];
  const reread = await Promise.all(
    [...gone.toReversed(), ...(before?.settled ?? [])]
      .slice(0, KEPT_SETTLED)
      .map((request) =>
        request.status === "pending" || isUnfinished(request) ? client.inbox.get(request.id) : request,
      ),
  );
  const settled = reread.flatMap((request) => (request && request.status !== "pending" ? request : []));
  const askers = new Map<string, string[]>();
  for (const { session, ancestors, agent_id } of [...pending, ...settled])
    askers.set(session, [...(askers.get(session) ?? []), ...ancestors, agent_id]);
  const sources = await Promise.all(
    Array.from(
      askers,
      async ([name, agents]) =>
        [name, await readSource(client, name, agents, before?.sources.get(name))] as const,
    ),
  );
  return { pending, settled, sources: new Map(sources) };
}

/** `<sealbox-requests>`: the pending requests of all sessions, the person's own and the oldest first. */
export class SealboxRequests extends ScopeElement {
  static override styles: CSSResultGroup = theme;
  #shown = PAGE;
  readonly #inbox = this.query<Inbox>(
    (client, before) => readInbox(client, this.#shown, before),
    () => [this.#shown],
  );

  protected override render(): TemplateResult {
    const inbox = this.#inbox.value;
    return html`<div class="stack">${this.renderNotice(this.overview?.error)}${this.#inbox.renderState()}${
      inbox
        ? html`<sealbox-request-list .listing=${this.#listing(inbox)} .client=${this.client} .readonly=${this.readonly} .link=${this.link}></sealbox-request-list>`
        : nothing
    }</div>`;
  }

  #listing({ pending, settled, sources }: Inbox): Listing {
    const counted = this.overview?.value?.pending_requests ?? 0;
    return {
      pending,
      settled,
      mixed: true,
      historyTitle: "Just settled",
      total: pending.length < PAGE ? pending.length : Math.max(pending.length, counted),
      all: async () => (await this.client?.inbox.list({ status: "pending" })) ?? [],
      more: () => {
        this.#shown += PAGE;
        this.requestUpdate();
      },
      originOf: ({ session }) => ({
        summary: sources.get(session)?.summary,
        labelOf: (id) => sources.get(session)?.labels.get(id),
      }),
      onAnswered: () => void this.overview?.refresh(),
    };
  }
}
