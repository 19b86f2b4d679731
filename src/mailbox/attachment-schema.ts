import * as z from "zod/mini";
import type { Describes } from "./describes.ts";

export const MAX_ATTACHMENT_BYTES = 64 * 1024 * 1024;
/** On one answer or mail. */
export const MAX_ATTACHMENTS = 32;

export const fileNameSchema = z.lazy(() => z.string().check(z.minLength(1), z.maxLength(255)));

export const mediaTypeSchema = z.lazy(() =>
  z
    .string()
    .check(
      z.maxLength(255),
      z.regex(/^[\w!#$&^.+-]+\/[\w!#$&^.+-]+(;[ -~]*)?$/, 'expected a media type, such as "image/png"'),
    ),
);

export const attachmentSchema = z.lazy(() =>
  z.object({
    id: z.string().check(z.regex(/^att_[0-9a-f]{32}$/, "expected the id of an attachment")),
    name: fileNameSchema,
    media_type: mediaTypeSchema,
    size: z.number(),
  }),
);

export const attachmentsSchema = z.lazy(() =>
  z.readonly(z.array(attachmentSchema).check(z.maxLength(MAX_ATTACHMENTS))),
);

/** A reference to a file that a session keeps. It is small, and is JSON. */
export interface Attachment {
  readonly id: string;
  /** Only a label, of up to 255 characters. It may hold anything, so never use it as a path. */
  readonly name: string;
  /** Such as `image/png`. */
  readonly media_type: string;
  /** In bytes. */
  readonly size: number;
}

true satisfies Describes<typeof attachmentSchema, Attachment>;

export interface AttachmentContent extends Attachment {
  readonly bytes: Uint8Array;
}

/** A string is kept as UTF-8. */
export type AttachmentData = Uint8Array | ArrayBuffer | string;

export interface AttachOptions {
  /** Default `text/plain` for a string, and otherwise `application/octet-stream`. */
  readonly mediaType?: string | undefined;
}

export interface MailOptions {
  /** Up to 32 files that `attach` has kept with the same session. */
  readonly attachments?: readonly Attachment[] | undefined;
}

/** A tool that a mail's sender runs itself, such as one in a browser. */
export interface ClientTool {
  /** Up to 64 letters, digits, `_` and `-`. */
  readonly name: string;
  readonly description?: string | undefined;
  /** The JSON Schema of its input. */
  readonly parameters?: unknown;
}

export const clientToolsSchema = z.lazy(() =>
  z
    .array(
      z.strictObject({
        name: z.string().check(z.regex(/^[\w-]{1,64}$/, "expected up to 64 letters, digits, _ and -")),
        description: z.optional(z.string()),
        parameters: z.optional(z.unknown()),
      }),
    )
    .check(z.maxLength(128)),
);

export interface SendOptions extends MailOptions {
  /** The id of an earlier mail. In a conversation, this one takes the place of that and of all that followed it. */
  readonly replaces?: string | undefined;
  /**
   * Says that the sender runs tools, and lists up to 128 that it offers. A `chatAgent` also leaves it the tools that
   * have no `execute`.
   */
  readonly tools?: readonly ClientTool[] | undefined;
  /** Up to 256 characters. A repeat with the same key to the same agent sends nothing, and gives the first mail's id. */
  readonly key?: string | undefined;
  /**
   * The person who sends it. They cannot approve a call that this mail leads to, if `policy.approvals` matches that
   * call.
   */
  readonly by?: string | undefined;
}
