import { hash } from "node:crypto";
import { checkName } from "../../util/names.ts";
import type { Session } from "../kernel/session.ts";

/** The id of the mail to an agent, or of the event of a topic, that has a sender's `key`. A repeat is known by it. */
export function idForKey({ name }: Session, kind: "mail" | "event", to: string, key: string): string {
  checkName(key, "key");
  return `${kind}_key${hash("sha256", JSON.stringify([name, to, key])).slice(0, 24)}`;
}

export const hasKey = (mailId: string): boolean => mailId.startsWith("mail_key");
