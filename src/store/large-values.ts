// A result that is too large for a row is kept as an attachment, and the row holds its id.
import { type Upload, uploadOf } from "../mailbox/attachment.ts";
import { MAX_ATTACHMENT_BYTES } from "../mailbox/attachment-schema.ts";
import { exceedsBytes, extended, type JsonLimits } from "../util/json.ts";
import { readAttachment } from "./attachments.ts";
import type { SessionRef, Store } from "./store.ts";

/** The data of a row that may have had one of its fields moved out. */
export interface Referring {
  readonly by_reference?: { readonly field: string; readonly attachment_id: string };
}

/** The limits for a result, which may be as large as an attachment. */
export function resultLimits<L extends JsonLimits>(limits: L): L {
  return extended(limits, { valueBytes: Math.max(limits.valueBytes, MAX_ATTACHMENT_BYTES) });
}

/** `data` with its `field` moved into a file, if that is over `valueBytes` as JSON and a file can hold it. `save` gives the id. */
export function moveOut<T extends object>(
  data: T,
  field: keyof T & string,
  { valueBytes }: JsonLimits,
  save: (file: Upload) => string,
): T & Referring {
  const json = JSON.stringify(data[field]) ?? "";
  if (!exceedsBytes(json, valueBytes) || exceedsBytes(json, MAX_ATTACHMENT_BYTES)) return data;
  const attachment_id = save(uploadOf("result.json", json, { mediaType: "application/json" }));
  return { ...data, [field]: undefined, by_reference: { field, attachment_id } };
}

/** `data` as it was before `moveOut`. */
export async function moveIn<T extends object>(
  store: Store,
  ref: SessionRef,
  data: (T & Referring) | undefined,
): Promise<T | undefined> {
  if (!data?.by_reference) return data;
  const { by_reference, ...rest } = data;
  const { bytes } = await readAttachment(store, ref, by_reference.attachment_id);
  return { ...rest, [by_reference.field]: JSON.parse(new TextDecoder().decode(bytes)) } as T;
}
