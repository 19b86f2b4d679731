import type { SendOptions } from "../../mailbox/attachment-schema.ts";
import { defined } from "../../util/json.ts";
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
    session.emit(to, {
      kind: "mail_sent",
      agent_id: to.id,
      mail_id: id,
      from,
      text,
      ...(attachments && { attachments }),
      ...(team && { team: team.kind }),
      ...(replaces !== undefined && { replaces }),
    });
    const record = defined({
      id,
      from,
      by,
      to: to.id,
      text,
      state: "unread",
      attachments,
      request_id,
      team,
      replaces,
      tools,
      at: session.clock.now(),
    } as const);
    const entry = new MailEntry(record, session.seq);
    session.persistence?.saveMail(to, entry);
    to.mail.push(entry);
    teamChanged(to);
    return entry;
  });
}
