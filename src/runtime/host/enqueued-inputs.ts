// A repeat of an enqueue must have the same input. The input itself goes when its agent ends, so a hash is kept.

import { hash } from "node:crypto";
import { canonicalJson } from "../../util/json.ts";
import { comparable } from "../journal/entry.ts";
import type { Agent } from "../kernel/agent.ts";
import type { Session } from "../kernel/session.ts";

/** Of the agents that were enqueued. */
export const inputHashes = new WeakMap<Agent, string>();

export function hashInput({ limits }: Session, input: unknown): string {
  const json = canonicalJson({ input: comparable(input, limits) });
  return hash("sha256", json, "base64url").slice(0, 16);
}
