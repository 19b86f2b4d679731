import * as z from "zod/mini";
import { type Message, type TodoItem, todoItemSchema } from "../../mailbox/schema.ts";
import { requireText } from "../../util/arguments.ts";
import { copyJson } from "../../util/json.ts";
import { clip } from "../../util/text.ts";
import { validate } from "../../util/validate.ts";
import { countDone } from "../../views/card.ts";
import { isRepeat } from "../journal/frame.ts";
import type { Agent } from "../kernel/agent.ts";
import { restartStall } from "../kernel/timing.ts";

const MAX_PROGRESS_LENGTH = 1000;
const MAX_TODO_LENGTH = 500;
const MAX_TODO_ITEMS = 200;

const todoListSchema = z.lazy(() => z.array(todoItemSchema));

/** Sends one of the agent's own events. Nothing follows its ending. */
export function report(agent: Agent, message: Message): void {
  if (agent.ended) return;
  restartStall(agent);
  agent.session.emit(agent, message);
}

export function progress(agent: Agent, status: string): void {
  requireText(status, "A progress status");
  const shown = clip(status, MAX_PROGRESS_LENGTH);
  if (!isRepeat(agent, ["progress", shown]))
    report(agent, { kind: "progress", agent_id: agent.id, status: shown });
}

export function todo(agent: Agent, given: readonly TodoItem[]): void {
  const all = validate(todoListSchema, given, "to-do list");
  const done = countDone(all);
  const items = all
    .slice(0, MAX_TODO_ITEMS)
    .map((item) => ({ ...item, content: clip(item.content, MAX_TODO_LENGTH) }));
  const rounded = Math.round((100 * done) / (all.length || 1));
  const next = {
    items,
    completion_pct: done < all.length ? Math.min(rounded, 99) : rounded,
    in_progress_id: all.find(({ status }) => status === "in_progress")?.id ?? null,
  };
  if (isRepeat(agent, ["todo", next])) return;
  if (JSON.stringify(next) === JSON.stringify(agent.session.folds.tree.node(agent.id)?.todo)) return;
  report(agent, { kind: "work_state", agent_id: agent.id, todo: next });
}

export function emitCustom(agent: Agent, name: string, given: unknown): void {
  requireText(name, "An event's name");
  const data = copyJson(given, `The data of the event "${name}"`, agent.session.limits);
  if (!isRepeat(agent, ["event", name, data]))
    report(agent, { kind: "custom", agent_id: agent.id, name, ...(data !== undefined && { data }) });
}
