// Files in a chat: how they come in a message, and how they are served again.
import type { SessionClient } from "../client/types.ts";
import type { Attachment, AttachmentContent } from "../mailbox/attachment-schema.ts";
import { DOWNLOAD_HEADERS } from "../server/attachments.ts";
import { hasCode, SealboxError } from "../util/errors.ts";
import { clip } from "../util/text.ts";

export interface PostedFile {
  /** A `data:` URL, or one that `fileUrl` gave. No other is fetched. */
  readonly url: string;
  readonly name: string | undefined;
  readonly mediaType: string | undefined;
}

/** Gives the address at which the handler serves a file. */
export type FileUrl = (attachment: Attachment) => string;

/** The types that a browser shows and cannot run. */
const PICTURE = /^image\/(png|jpeg|gif|webp)$/i;

export function fileUrl(base: string, session: string): FileUrl {
  return ({ id }) => `${base.replace(/\/+$/, "")}/${encodeURIComponent(session)}/files/${id}`;
}

export function fileResponse({ bytes, media_type, name }: AttachmentContent): Response {
  const named = `attachment; filename*=UTF-8''${encodeURIComponent(name.replace(/\p{Cs}/gu, "?")).replace(/['()*]/g, (c) => `%${c.charCodeAt(0).toString(16)}`)}`;
  const own = PICTURE.test(media_type)
    ? { "content-type": media_type, "content-disposition": "inline" }
    : { "content-disposition": named };
  return new Response(bytes as Uint8Array<ArrayBuffer>, { headers: { ...DOWNLOAD_HEADERS, ...own } });
}

/** Keeps the file with the session, or finds it there. The same file gives the same reference. */
export async function attachFile(
  session: SessionClient,
  { url, name, mediaType }: PostedFile,
): Promise<Attachment> {
  const shown = clip(name || "file", 200);
  const refusal = new SealboxError(
    "invalid",
    `The file "${shown}" cannot be read. Send its content, as a data: URL, and not a link to it.`,
  );
  if (!/^data:/i.test(url)) {
    const [, id] = /\/files\/(att_[0-9a-f]{32})$/.exec(url.slice(-64)) ?? [];
    if (id === undefined) throw refusal;
    const { bytes: _, ...known } = await session
      .attachment(id)
      .catch((error: unknown) => Promise.reject(hasCode(error, "not_found") ? refusal : error));
    return known;
  }
  // For a data: URL, `fetch` only decodes.
  const response = await fetch(url).catch(() => Promise.reject(refusal));
  const type = mediaType || (response.headers.get("content-type") ?? undefined);
  return session.attach(shown, await response.arrayBuffer(), { mediaType: type });
}
