import { gateway, type Tool, wrapLanguageModel } from "ai";
import type { Context } from "../../../index.ts";

type ModelOutput = Awaited<ReturnType<NonNullable<Tool["toModelOutput"]>>>;
type Part = Extract<ModelOutput, { type: "content" }>["value"][number];

/** A provider refuses the whole call for an image of a type that it does not know. */
const IMAGE = /^image\/(png|jpeg|gif|webp)$/i;
const TEXT = /^(text\/|application\/json\b)/i;
/** For one answer. The conversation holds them as base64, and a chat's turn still has to fit in a stored value. */
const MAX_IMAGE_BYTES = 4 * 1024 * 1024;
const MAX_TEXT_BYTES = 100 * 1024;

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
  let [imageRoom, textRoom] = [MAX_IMAGE_BYTES, MAX_TEXT_BYTES];
  for (const id of new Set(Array.from(text.matchAll(ATTACHED), ([, found]) => found as string))) {
    const file = await ctx.attachment(id).catch(() => undefined);
    if (file && IMAGE.test(file.media_type) && file.size <= imageRoom) {
      imageRoom -= file.size;
      parts.push(imagePart(file.media_type.toLowerCase(), Buffer.from(file.bytes).toString("base64")));
    } else if (file && TEXT.test(file.media_type) && file.size <= textRoom) {
      textRoom -= file.size;
      parts.push({ type: "text", text: `The text of ${id}:\n${new TextDecoder().decode(file.bytes)}` });
    } else {
      parts.push({ type: "text", text: `${id} cannot be shown to you.` });
    }
  }
  return parts.length === 0
    ? { type: "text", value: text }
    : { type: "content", value: [{ type: "text", text }, ...parts] };
}
