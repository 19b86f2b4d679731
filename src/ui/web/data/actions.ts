import type { ReactiveControllerHost } from "lit";
import type { AgentActions } from "../../../views/actions.ts";
import { Query } from "./query.ts";
import type { SessionFeed } from "./session-feed.ts";

/** What the runtime says can be done to an agent, read again when its session has changed. */
export function actionsQuery(
  host: ReactiveControllerHost,
  feed: () => SessionFeed | undefined,
  agent: () => string | undefined,
): Query<AgentActions> {
  return new Query(host, {
    subject: () => [feed()?.views && feed(), agent()],
    version() {
      const { summary, views } = feed() ?? {};
      const card = views?.tree.get(agent() as string);
      return [summary?.seq, summary?.status, summary?.owned, card?.status, card?.retried_as];
    },
    read: () => (feed() as SessionFeed).session.actions(agent() as string),
  });
}
