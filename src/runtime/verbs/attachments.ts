import { isDeepStrictEqual } from "node:util";
import { unknownAttachment, uploadOf } from "../../mailbox/attachment.ts";
import type { AttachmentContent } from "../../mailbox/attachment-schema.ts";
import {
  type Attachment,
  type AttachmentData,
  type AttachOptions,
  attachmentsSchema,
} from "../../mailbox/attachment-schema.ts";
import { belongsTo, fileOf } from "../../store/attachments.ts";
import { reading } from "../../util/arguments.ts";
import { SealboxError } from "../../util/errors.ts";
import { isRecord } from "../../util/json.ts";
import { validate } from "../../util/validate.ts";
import { ifFailed } from "../journal/entry.ts";
import { perform } from "../journal/perform.ts";
import type { Agent } from "../kernel/agent.ts";
import type { Session } from "../kernel/session.ts";
import { underWay } from "../kernel/waits.ts";
import { report } from "./reports.ts";

/** Keeps a file for a person or the host, who go on to put it on an answer or a mail. */
export async function upload(
  session: Session,
  name: string,
  data: AttachmentData,
  options?: AttachOptions,
): Promise<Attachment> {
  session.requireOpen();
  const file = fileOf(session.attachments.ref, uploadOf(name, data, options));
  await session.attachments.put(file);
  return { ...file.attachment };
}

/** Keeps an agent's file and says so in the log. */
export async function attach(
  agent: Agent,
  name: string,
  data: AttachmentData,
  options?: AttachOptions,
): Promise<Attachment> {
  if (agent.ended) throw agent.inactiveError;
  const file = fileOf(agent.session.attachments.ref, uploadOf(name, data, options));
  const { attachment } = file;
  await perform(agent, { kind: "attachment", name: attachment.id, again: ifFailed }, async () => {
    await underWay(agent, agent.session.attachments.put(file));
    report(agent, { kind: "attached", agent_id: agent.id, attachment });
  });
  return { ...attachment };
}

export async function readAttachmentAs(agent: Agent, id: string): Promise<AttachmentContent> {
  const op = { kind: "read", name: typeof id === "string" ? id : "", reread: true, again: ifFailed };
  return perform(agent, op, () => underWay(agent, agent.session.attachments.read(id)));
}

function mismatch(
  session: Session,
  given: Attachment,
  kept: Attachment | undefined,
): SealboxError | undefined {
  if (!kept) return unknownAttachment(session.name, given.id);
  if (isDeepStrictEqual(given, kept)) return undefined;
  return new SealboxError(
    "invalid",
    `Attachment "${given.id}" has another name, type or size. Pass it as attach gave it.`,
  );
}

function foreign(session: Session, given: Attachment): SealboxError | undefined {
  if (belongsTo(session.attachments.ref, given)) return undefined;
  return new SealboxError(
    "not_found",
    `Session "${session.name}" has no attachment "${given.id}" of this name, type and size. Attach the file to this session, and pass it as attach gave it.`,
  );
}

/**
 * A copy of the references on a mail, or `undefined` for none. A send cannot wait for a store, so with one
 * each is checked against its own id.
 */
export function readReferences(session: Session, given: unknown): readonly Attachment[] | undefined {
  if (given === undefined) return undefined;
  const references = validate(attachmentsSchema, given, "attachments");
  for (const reference of references) {
    const problem = session.persistence
      ? foreign(session, reference)
      : mismatch(session, reference, session.attachments.find(reference.id) as Attachment | undefined);
    if (problem) throw problem;
  }
  return references.length > 0 ? references : undefined;
}

export const hasAttachments = (message: unknown): message is { readonly attachments: unknown } =>
  reading("The answer", () => isRecord(message) && message.attachments !== undefined);

/** Why the session cannot take these references, if one is to a file that it does not have. */
export async function referenceProblem(session: Session, given: unknown): Promise<SealboxError | undefined> {
  // A malformed list is refused where the answer or the mail is read.
  for (const reference of reading("The attachments", () => attachmentsSchema.safeParse(given).data) ?? []) {
    const problem = mismatch(session, reference, await session.attachments.find(reference.id));
    if (problem) return problem;
  }
  return undefined;
}
