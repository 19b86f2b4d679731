import { gateway, type Tool, wrapLanguageModel } from "ai";
import type { Context } from "../../../index.ts";

type ModelOutput = Awaited<ReturnType<NonNullable<Tool["toModelOutput"]>>>;
type Part = Extract<ModelOutput, { type: "content" }>["value"][number];

/** A provider refuses the whole call for an image of a type that it does not know. */
const IMAGE = /^image\/(png|jpeg|gif|webp)$/i;
const TEXT = /^(text\/|application\/json\b)/i;
/** For one answer. The conversation holds them as base64, and a chat's turn still has to fit in a stored value. */
const MAX_FILE_BYTES = 4 * 1024 * 1024;
const MAX_TEXT_BYTES = 100 * 1024;

/** What is left for the files of one message. */
export class FileRoom {
  readonly #documents: boolean;
  #bytes = MAX_FILE_BYTES;
  #textBytes = MAX_TEXT_BYTES;

  /** Providers take a PDF from a user, and few of them from a tool. */
  constructor({ documents }: { readonly documents: boolean }) {
    this.#documents = documents;
  }

  /** The file as base64, or its text, or a sentence that says it cannot be shown. */
  async show(ctx: Context, id: string): Promise<{ mediaType: string; data: string } | { text: string }> {
    const file = await ctx.attachment(id).catch(() => undefined);
    const mediaType = file?.media_type.toLowerCase() ?? "";
    const isSeen = IMAGE.test(mediaType) || (this.#documents && mediaType === "application/pdf");
    if (file && isSeen && file.size <= this.#bytes) {
      this.#bytes -= file.size;
      return { mediaType, data: Buffer.from(file.bytes).toString("base64") };
    }
    if (!file || !TEXT.test(mediaType) || file.size > this.#textBytes)
      return { text: `${id} cannot be shown to you.` };
    this.#textBytes -= file.size;
    return { text: `The text of ${id}:\n${new TextDecoder().decode(file.bytes)}` };
  }
}

/** The end of a line that `withAttachments` wrote. */
const ATTACHED = /^Attached: .*, (att_[0-9a-f]{32})\)$/gm;

/** Version 6 of the SDK takes only `image-data`, and version 7 warns of it. A wrapped model shows which is installed. */
function imagePart(mediaType: string, data: string): Part {
  const wrapped = wrapLanguageModel({ model: gateway("any"), middleware: { specificationVersion: "v3" } });
  return String(wrapped.specificationVersion) === "v3"
    ? { type: "image-data", mediaType, data }
    : ({ type: "file", mediaType, data: { type: "data", data } } as unknown as Part);
}

/**
 * What the model reads of a tool's text that names attachments: the text, and then the images and the small text
 * files themselves. The ids are taken from the text because that is all that a replayed call gives back.
 */
export async function outputWithFiles(ctx: Context, text: string): Promise<ModelOutput> {
  const parts: Part[] = [];
  const room = new FileRoom({ documents: false });
  for (const id of new Set(Array.from(text.matchAll(ATTACHED), ([, found]) => found as string))) {
    const shown = await room.show(ctx, id);
    parts.push("text" in shown ? { type: "text", ...shown } : imagePart(shown.mediaType, shown.data));
  }
  return parts.length === 0
    ? { type: "text", value: text }
    : { type: "content", value: [{ type: "text", text }, ...parts] };
}
