import { randomUUID } from "node:crypto";
import { MemorySession, type Session } from "@openai/agents";
import { perform } from "./operations.ts";
import type { Scope } from "./scope.ts";

/** The methods with which the SDK reads a session or changes it. */
const READS = /^(getSessionId|getItems)/;
const WRITES = /^(addItems|popItem|clearSession|replaceHistory|applyHistory|runCompaction)/;

/**
 * For each session that lives in memory, the ids of the changes made to it. A session that a replay has built anew
 * has none, and so gets them again.
 */
const applied = new WeakMap<Session, Set<string>>();

/** The session as a run uses it: a replay reads the history as it was, and adds nothing twice. */
export function recordedSession(scope: Scope, session: Session): Session {
  const change = async (
    id: string,
    call: () => Promise<unknown>,
  ): Promise<{ id: string; value: unknown }> => {
    if (session instanceof MemorySession) applied.set(session, (applied.get(session) ?? new Set()).add(id));
    return { id, value: await call() };
  };
  return new Proxy(session, {
    get(_, name) {
      const member: unknown = Reflect.get(session, name);
      if (typeof member !== "function") return member;
      const writes = WRITES.test(String(name));
      if (!writes && !READS.test(String(name))) return member.bind(session);
      return async (...args: unknown[]) => {
        const call = (): Promise<unknown> => member.apply(session, args);
        const recording = { key: scope.nextKey("session", name) };
        if (!writes) return perform(scope, "session", recording, call);
        const { id, value } = await perform(scope, "session", recording, () => change(randomUUID(), call));
        if (session instanceof MemorySession && !applied.get(session)?.has(id)) await change(id, call);
        return value;
      };
    },
  });
}
