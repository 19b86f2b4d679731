import { Agent } from "../kernel/agent.ts";
import { restoreDropped } from "../kernel/lifecycle.ts";
import type { Definition } from "../kernel/parts/definition.ts";
import type { Recorded } from "../kernel/parts/replay-index.ts";
import { Restart } from "../kernel/parts/restart.ts";
import { comparable, keyOf } from "./calls.ts";
import { diverge, withdrawOutdated } from "./divergence.ts";
import { differenceOf, labelOf } from "./labels.ts";

/** What spawning a child with a fixed id comes to. */
export interface ChildPlan {
  /** The id to spawn it under. It has a suffix if an earlier child of another input or try has the plain one. */
  readonly id: string;
  /** The child from before a restart or a retry, which is given in place of a new one. */
  readonly old?: Agent | undefined;
  /** The child that did not complete in an earlier try, whose completed work the new one reuses. */
  readonly retryOf?: Agent | undefined;
  /** The row for the parent's record. */
  readonly record?: Recorded | undefined;
}

/** Stands in for a child that ended so long ago that its card was dropped. Its outcome is read from the store. */
function droppedChild(parent: Agent, id: string): Agent {
  const restart = new Restart(undefined, true);
  const child = new Agent(parent.session, id, parent, parent.layer, {}, { restart });
  restoreDropped(child);
  return child;
}

/** The last of `id`, `id~2`, `id~3` and so on, which are the child's tries, and the id for one more. */
function lastTry(parent: Agent, id: string): { readonly last: Agent | undefined; readonly next: string } {
  const { agents } = parent.session;
  let last = agents.get(id);
  let count = 2;
  for (; parent.tryBeganSeq > 0 && agents.has(`${id}~${count}`); count++) last = agents.get(`${id}~${count}`);
  return { last: last?.parent?.origin === parent.origin ? last : undefined, next: `${id}~${count}` };
}

/** Looks the id up in the parent's record, and begins to settle a divergence if it is there for another agent or input. */
function reach(
  parent: Agent,
  id: string,
  definition: Definition | undefined,
  input: unknown,
): Recorded & { readonly child: string } {
  const { limits, registry, agents } = parent.session;
  const name = definition?.name;
  const compared = comparable(input, limits);
  const subject = { what: name === undefined ? "a child" : `the agent ${name}`, input, compared };
  const row = (key: string, child: string) => ({
    ...labelOf(parent, `child:${id}`, key, subject),
    name,
    key,
    child,
  });
  // The name is not in the first key, so that an agent which was renamed is still the same child.
  const plain = keyOf(parent, [{ kind: "child" }, id, compared]);
  const sameAgent = (recorded: Recorded): boolean =>
    recorded.name === name || (recorded.name !== undefined && registry.find(recorded.name)?.name === name);
  const index = parent.restart?.index;
  if (!index) return row(plain, id);
  const other = index.get(plain);
  const key = other && !sameAgent(other) ? keyOf(parent, [plain, name]) : plain;
  const replacement = `${id}~${key.slice(0, 8)}`;
  withdrawOutdated(parent, id, key);
  const conflict = index.reach(`child:${id}`, key);
  if (conflict) void diverge(parent, id, conflict, key, differenceOf(parent, conflict, subject));
  const child = index.get(key)?.child ?? (conflict || agents.has(replacement) ? replacement : id);
  return row(key, child);
}

/** After a restart or a retry, spawning a child under its old id gives that child, once. */
export function planChild(
  parent: Agent,
  given: string,
  definition: Definition | undefined,
  input: unknown,
  external: boolean,
): ChildPlan {
  const record = parent.resumable && !external ? reach(parent, given, definition, input) : undefined;
  const id = record?.child ?? given;
  const { last, next } = lastTry(parent, id);
  if (!last) {
    const dropped = record && parent.restart?.index.get(record.key) && !parent.session.agents.has(id);
    return { id, record, old: dropped ? droppedChild(parent, id) : undefined };
  }
  if (!last.restart?.respawnable) return { id };
  const { state } = last.status;
  const failedEarlier =
    state.tag === "ended" && state.outcome.status !== "completed" && last.endSeq < parent.tryBeganSeq;
  return failedEarlier ? { id: next, record, retryOf: last } : { id: last.id, record, old: last };
}
