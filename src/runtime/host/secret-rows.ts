import type { Hidden } from "../../inbox/hiding.ts";
import type { SecretStore } from "../../inbox/secrets.ts";
import type { RememberedRule } from "../../mailbox/request-schema.ts";
import { ROOT } from "../../mailbox/subject.ts";
import { pagesOf } from "../../store/pages.ts";
import { WHOLE_SCOPE } from "../../store/rows.ts";
import type { Row } from "../../store/store.ts";
import type { Session } from "../kernel/session.ts";
import type { Committer } from "./committer.ts";

export async function readSecrets({ reader, ref }: Committer): Promise<Row[]> {
  const rows: Row[] = [];
  for await (const page of pagesOf(reader, ref.scope, { session: ref.session, kind: "secret" }))
    rows.push(...page);
  return rows;
}

class SecretRows implements SecretStore {
  readonly #session: Session;
  readonly #committer: Committer;

  constructor(session: Session, committer: Committer) {
    this.#session = session;
    this.#committer = committer;
  }

  save(...[{ id, agent_id, status }, data]: Parameters<SecretStore["save"]>): void {
    const asker = this.#session.principal(agent_id);
    const agent = asker?.origin ?? agent_id;
    this.#committer.put("secret", id, () => {
      if (status === "pending") return { state: status, agent, data };
      const needed = agent_id === ROOT || (asker && (!asker.ended || asker.retryable));
      return { state: "scratch", agent, data: needed ? data : undefined };
    });
  }

  saveRule(rule: RememberedRule): void {
    const holder = rule.remember !== "session" ? WHOLE_SCOPE : this.#session.name;
    this.#committer.put("rule", rule.id, () => ({ session: holder, at: rule.created_at, data: rule }));
  }
}

/** Keeps the values that the session's inbox masks in rows that no list or view reads. `rows` are those stored so far. */
export function storeSecrets(session: Session, committer: Committer, rows: readonly Row[]): void {
  const kept = rows.map(({ key, agent, data }) => [key, { agentId: agent, hidden: data as Hidden }] as const);
  session.requestManager.secrets.connect(new SecretRows(session, committer), new Map(kept));
}
