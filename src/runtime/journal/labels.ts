// What the journal keeps of an input so that a divergence can be shown, with nothing private in it.

import { hash } from "node:crypto";
import { canonicalJson, isRecord } from "../../util/json.ts";
import { clip, visibleLine } from "../../util/text.ts";
import { previewOf } from "../../views/preview.ts";
import type { Agent } from "../kernel/agent.ts";
import type { Entry, Operation } from "./entry.ts";
import { hasEffect, identityOf, isSameCallee } from "./entry.ts";

const MAX_FIELDS = 32;

/** A divergence in words, for the person who is asked. */
export interface Difference {
  readonly recorded: string;
  readonly now: string;
}

function fieldsOf(input: unknown): [string, unknown][] {
  // An input that JSON cannot hold is compared in its encoding, which has no fields of the user's.
  const fields = isRecord(input) && typeof input.encoded !== "string" ? Object.entries(input) : [];
  return fields.length > MAX_FIELDS ? [] : fields;
}

/** 18 bits, salted with the call's identity: enough to notice a change, and too few to confirm a guess at a secret. */
function fieldHash(is: string, field: [string, unknown]): string {
  return hash("sha256", is + canonicalJson(field), "base64url").slice(0, 3);
}

function recordedPreview({ session }: Agent, input: unknown): string | undefined {
  return (session.recorder && previewOf(session.recorder.excerpt(input))) || undefined;
}

export function labelOf(
  agent: Agent,
  op: Operation,
  is: string,
): Pick<Entry, "preview" | "field_hashes"> | undefined {
  const shown = hasEffect(op) || op.kind === "step" || op.kind === "permit";
  if (!shown || op.input === undefined || !agent.resumable) return undefined;
  const hashes = fieldsOf(op.input).map((field) => fieldHash(is, field));
  return { preview: recordedPreview(agent, op.input), field_hashes: hashes.length > 0 ? hashes : undefined };
}

function changedFields({ is, field_hashes: hashes }: Entry, input: unknown): string[] {
  const fields = fieldsOf(input);
  if (!hashes || fields.length === 0) return [];
  const names = fields
    .filter((field) => !hashes.includes(fieldHash(is, field)))
    .map(([name]) => visibleLine(clip(name, 40)));
  return fields.length < hashes.length ? [...names, "fewer fields"] : names;
}

function whatOf({ kind, name }: Pick<Operation, "kind" | "name">): string {
  if (kind === "tool" || kind === "permit") return name as string;
  return kind === "child" && name !== undefined ? `the agent ${name}` : `a ${kind}`;
}

export function differenceOf(agent: Agent, recorded: Entry, op: Operation): Difference {
  const is = whatOf(op);
  const was = isSameCallee(agent.session, recorded, op) ? is : whatOf(recorded);
  const preview = recordedPreview(agent, op.input);
  const before = recorded.preview ? `${was} with ${recorded.preview}` : was;
  if (was !== is || (preview && recorded.preview && preview !== recorded.preview))
    return { recorded: before, now: preview ? `${is} with ${preview}` : is };
  if (identityOf(agent, { ...op, id: recorded.id }) === recorded.is) {
    const other =
      op.id === recorded.id
        ? "a call that cannot be told from it"
        : `the same under ${op.id === undefined ? "no id" : `the id "${op.id}"`}`;
    return { recorded: before, now: other };
  }
  const changed = changedFields(recorded, op.input).join(", ");
  return { recorded: before, now: `${is} with another input${changed && ` (${changed})`}` };
}
