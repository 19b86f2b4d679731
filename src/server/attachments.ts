import type { Context, Hono, MiddlewareHandler } from "hono";
import * as z from "zod/mini";
import type { SessionClient } from "../client/types.ts";
import { fileNameSchema, MAX_ATTACHMENT_BYTES, mediaTypeSchema } from "../mailbox/attachment-schema.ts";
import { SealboxError } from "../util/errors.ts";
import { validate } from "../util/validate.ts";
import type { Env } from "./access.ts";
import { limitBodyTo } from "./body.ts";

const PATH = "/api/sessions/:session/attachments";
const BYTES = "application/octet-stream";

const uploadQuery = z.lazy(() => z.object({ name: fileNameSchema, media_type: z.optional(mediaTypeSchema) }));

/** Nothing that an uploader chose is among them, so no browser runs or renders what it downloads. */
export const DOWNLOAD_HEADERS = {
  "content-type": BYTES,
  "content-disposition": "attachment",
  "content-security-policy": "sandbox; default-src 'none'",
};

/** Add them before the limit on other bodies, which an upload may exceed. */
export function addAttachmentRoutes(
  app: Hono<Env>,
  sessionOf: (c: Context<Env>) => SessionClient,
  maxBytes: number = MAX_ATTACHMENT_BYTES,
): void {
  const maxSize = Math.min(maxBytes, MAX_ATTACHMENT_BYTES);
  const tooLarge = (): never => {
    throw new SealboxError(
      "too_large",
      `The file is over ${maxSize} bytes, the limit for an attachment. Send a part of it, or where to find it.`,
    );
  };
  const checkBeforeReading: MiddlewareHandler<Env> = async (c, next) => {
    // A form on another site cannot send this type.
    if (c.req.header("content-type")?.toLowerCase() !== BYTES)
      throw new SealboxError(
        "invalid",
        `Send the file's bytes as the body, with Content-Type: ${BYTES}. Its own type goes in ?media_type=.`,
      );
    validate(uploadQuery, c.req.query(), "query");
    await sessionOf(c).summary();
    return next();
  };
  app.post(PATH, checkBeforeReading, limitBodyTo(maxSize, tooLarge), async (c) => {
    const { name, media_type: mediaType } = validate(uploadQuery, c.req.query(), "query");
    return Response.json(await sessionOf(c).attach(name, await c.req.arrayBuffer(), { mediaType }));
  });
  app.get(`${PATH}/:id`, async (c) => {
    const { bytes, ...attachment } = await sessionOf(c).attachment(c.req.param("id"));
    // The first line describes the file, for a client that wants both in one reply.
    const described = c.req.query("described") === undefined ? [] : [`${JSON.stringify(attachment)}\n`];
    return new Response(new Blob([...described, bytes as Uint8Array<ArrayBuffer>]), {
      headers: DOWNLOAD_HEADERS,
    });
  });
}
