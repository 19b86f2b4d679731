import { unknownAttachment } from "../../../mailbox/attachment.ts";
import type { Attachment, AttachmentContent } from "../../../mailbox/attachment-schema.ts";
import { readAttachment } from "../../../store/attachments.ts";
import type { SessionRef, Store, StoredFile } from "../../../store/store.ts";
import { SealboxError } from "../../../util/errors.ts";

/** What a session without a store keeps in all. */
const MAX_IN_MEMORY = 2 ** 30;

/** Where a session keeps its attachments. */
export interface Attachments {
  readonly ref: SessionRef;
  put(file: StoredFile): Promise<void>;
  /** Rejects with `not_found`. */
  read(id: string): Promise<AttachmentContent>;
  /** `undefined` if there is none. Only a store has to be waited for. */
  find(id: string): Attachment | undefined | Promise<Attachment | undefined>;
}

export function storedAttachments(store: Store, ref: SessionRef): Attachments {
  return {
    ref,
    put: (file) => store.attach(ref, file),
    read: (id) => readAttachment(store, ref, id),
    find: async (id) =>
      (await store.attachments(ref.scope, { session: ref.session, prefix: id, limit: 1 }))[0]?.attachment,
  };
}

export function memoryAttachments(session: string): Attachments {
  const files = new Map<string, StoredFile>();
  const byHash = new Map<string, Uint8Array>();
  let total = 0;
  return {
    ref: { scope: "", session },
    async put({ attachment, hash, bytes }) {
      const known = byHash.get(hash);
      if (!known && total + bytes.length > MAX_IN_MEMORY) {
        throw new SealboxError(
          "too_large",
          `Session "${session}" has no store, so its attachments may take 1 GiB in all. Open it with openRuntime to keep more.`,
        );
      }
      if (!known) total += bytes.length;
      byHash.set(hash, known ?? bytes);
      files.set(attachment.id, { attachment, hash, bytes: known ?? bytes });
    },
    async read(id) {
      const file = files.get(id);
      if (!file) throw unknownAttachment(session, id);
      return { ...file.attachment, bytes: file.bytes.slice() };
    },
    find: (id) => files.get(id)?.attachment,
  };
}
