// What the record keeps of a call, step or child so that a divergence can be shown, with no private input in it.
import { hash } from "node:crypto";
import { canonicalJson, isRecord } from "../../util/json.ts";
import { clip, visibleLine } from "../../util/text.ts";
import { previewOf } from "../../views/preview.ts";
import type { Agent } from "../kernel/agent.ts";
import type { CallLabel } from "../kernel/parts/call-cache.ts";
import type { Recorded } from "../kernel/parts/replay-index.ts";

const MAX_FIELDS = 32;

/** A call, step or child as the body gives it. */
export interface Subject {
  /** Such as "Bash", "a step" or "the agent review". */
  readonly what: string;
  readonly input: unknown;
  /** The input as JSON, as `comparable` gives it. */
  readonly compared: unknown;
}

/** The same for the person who is asked. */
export interface Difference {
  readonly recorded: string;
  readonly now: string;
}

function fieldsOf({ input, compared }: Subject): [string, unknown][] {
  if (!isRecord(input) || !isRecord(compared)) return [];
  const fields = Object.entries(compared).filter(([name]) => Object.hasOwn(input, name));
  return fields.length > MAX_FIELDS ? [] : fields;
}

/** 18 bits, salted with the row's key: enough to notice a change, and too few to confirm a guess at a secret. */
function hashOf(key: string, field: [string, unknown]): string {
  return hash("sha256", key + canonicalJson(field), "base64url").slice(0, 3);
}

function recordedPreview({ session }: Agent, input: unknown): string | undefined {
  return previewOf(session.recorder?.excerpt(input)) || undefined;
}

export function labelOf(agent: Agent, id: string, key: string, subject: Subject): CallLabel {
  const hashes = fieldsOf(subject).map((field) => hashOf(key, field));
  return {
    id,
    what: subject.what,
    preview: recordedPreview(agent, subject.input),
    field_hashes: hashes.length > 0 ? hashes : undefined,
  };
}

function changedFields({ key, field_hashes: hashes }: Recorded, now: Subject): string[] {
  const fields = fieldsOf(now);
  if (!hashes || fields.length === 0) return [];
  const names = fields
    .filter((field) => !hashes.includes(hashOf(key, field)))
    .map(([name]) => visibleLine(clip(name, 40)));
  return fields.length < hashes.length ? [...names, "fewer fields"] : names;
}

export function differenceOf(agent: Agent, recorded: Recorded, now: Subject): Difference {
  const preview = recordedPreview(agent, now.input);
  const before = recorded.preview ? `${recorded.what} with ${recorded.preview}` : `${recorded.what}`;
  const after = preview ? `${now.what} with ${preview}` : now.what;
  if (recorded.what !== now.what || (preview && recorded.preview && preview !== recorded.preview))
    return { recorded: before, now: after };
  const changed = changedFields(recorded, now).join(", ");
  return { recorded: before, now: `${now.what} with another input${changed && ` (${changed})`}` };
}
