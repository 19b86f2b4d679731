// What a model reads of a mail: its text, and the files that came with it.
import type { FilePart, TextPart } from "ai";
import type { Context, Mail } from "../../../index.ts";
import { withAttachments } from "../../../util/attachment-text.ts";
import { promptOfMail } from "../../team-mail.ts";
import { FileRoom } from "../built-ins/attached-files.ts";

export type MailPart = TextPart | (FilePart & { readonly data: string });

/** Providers refuse a message without text. */
export function mailText(text: string): string {
  return text.trim() === "" ? "(empty message)" : text;
}

/** A team's files are only named, since their text could pass for the user's. */
export async function contentOfMail(ctx: Context, mail: Mail): Promise<MailPart[]> {
  if (mail.team) return [{ type: "text", text: await promptOfMail(ctx, mail) }];
  const parts: MailPart[] = [{ type: "text", text: mailText(withAttachments(mail.text, mail.attachments)) }];
  const room = new FileRoom({ documents: true });
  for (const { id, name: filename } of mail.attachments ?? []) {
    const shown = await room.show(ctx, id);
    parts.push("text" in shown ? { type: "text", ...shown } : { type: "file", filename, ...shown });
  }
  return parts;
}
