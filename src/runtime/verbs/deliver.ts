import type { SendOptions } from "../../mailbox/attachment-schema.ts";
import { withDefined } from "../../util/json.ts";
import type { Agent } from "../kernel/agent.ts";
import { teamChanged } from "../kernel/members.ts";
import { MailEntry } from "../kernel/parts/mail-queue.ts";
import type { MailRecord } from "../kernel/parts/types.ts";

interface Delivery extends Pick<SendOptions, "attachments" | "replaces" | "tools"> {
  readonly id?: string | undefined;
  readonly request_id?: string;
  readonly by?: readonly string[] | undefined;
  readonly team?: MailRecord["team"] | undefined;
}

/** Queues a mail for the agent without looking at any limit. */
export function deliver(
  to: Agent,
  from: string,
  text: string,
  { id: given, request_id, attachments, by, team, replaces, tools }: Delivery = {},
): MailEntry {
  const { session } = to;
  return session.atomically(() => {
    const id = given ?? session.ids("mail");
    const sent = { kind: "mail_sent", agent_id: to.id, mail_id: id, from, text } as const;
    session.emit(to, withDefined(sent, { attachments, team: team?.kind, replaces }));
    const record = withDefined(
      { id, from, to: to.id, text, state: "unread", at: session.clock.now() },
      { by, attachments, request_id, team, replaces, tools },
    );
    const entry = new MailEntry(record, session.seq);
    session.persistence?.saveMail(to, entry);
    to.mail.push(entry);
    teamChanged(to);
    return entry;
  });
}
