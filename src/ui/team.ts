// A session's teams in words, for the terminal and the page to draw. The texts are agents' own, so whoever draws them has to escape them.

import { ROOT } from "../mailbox/subject.ts";
import { isFinished, type Task } from "../views/board.ts";
import { type Card, isFinal, type TreeView } from "../views/card.ts";
import { plural } from "../views/format.ts";
import type { TeamMessage } from "../views/messages.ts";
import type { Views } from "../views/views.ts";

export interface Party {
  /** Not set for a person or the host. */
  readonly id?: string | undefined;
  readonly name: string;
}

export interface ToldMessage {
  readonly seq: number;
  readonly at: number;
  readonly from: Party;
  readonly to: Party;
  /** Such as `failed` or `not read yet`. */
  readonly facts: readonly string[];
  readonly failed: boolean;
  readonly text: string;
}

export interface ToldTask extends Pick<Task, "id" | "title" | "description" | "status" | "result"> {
  readonly owner: Party | undefined;
  /** Why a pending task is not taken. */
  readonly facts: readonly string[];
}

export interface ToldBoard {
  readonly id: string;
  readonly title: string;
  readonly tasks: readonly ToldTask[];
}

const KINDS: Partial<Record<TeamMessage["kind"], string>> = {
  reply: "reply",
  unread: "returned unread",
  waiting: "waits for mail",
};

/**
 * The name to show for an agent. A person is "(user)", which no member can be called.
 * Members of different teams may share a name, so below the top team a name begins with that of its lead.
 */
export function partyOf(id: string, tree: TreeView): Party {
  if (id === ROOT) return { name: "(user)" };
  const card = tree.get(id);
  if (!card) return { id, name: id };
  const isNested = card.member !== undefined && tree.get(card.parent_id)?.member !== undefined;
  return { id, name: isNested ? `${partyOf(card.parent_id, tree).name}/${card.label}` : card.label };
}

/** The members of all teams, with those of one team together. */
export function membersOf({ messages, tree }: Pick<Views, "messages" | "tree">): Card[] {
  const children = messages.snapshot().leads.flatMap((lead) => tree.children(lead));
  return children.map((id) => tree.get(id) as Card).filter(({ member }) => member !== undefined);
}

export function hasTeam({ board, messages }: Pick<Views, "board" | "messages">): boolean {
  return board.snapshot().boards.length > 0 || messages.snapshot().leads.length > 0;
}

function tellTask(task: Task, all: ReadonlyMap<string, Task>, tree: TreeView): ToldTask {
  const { status, owner, blocked_by, returned_by } = task;
  const isOpen = (id: string): boolean => all.has(id) && !isFinished(all.get(id) as Task);
  const blockers = status === "pending" ? blocked_by.filter(isOpen) : [];
  return {
    ...task,
    owner: owner === undefined ? undefined : partyOf(owner, tree),
    facts: [
      ...(blockers.length > 0 ? [`blocked by ${blockers.join(", ")}`] : []),
      ...(returned_by === undefined ? [] : [`${partyOf(returned_by, tree).name} ended without finishing it`]),
    ],
  };
}

export function boardsOf({ board, tree }: Pick<Views, "board" | "tree">): ToldBoard[] {
  return board.snapshot().boards.map(({ id, agent_id, added, tasks }) => {
    const all = new Map(tasks.map((task) => [task.id, task]));
    const finished = added - tasks.filter((task) => !isFinished(task)).length;
    return {
      id,
      title: `Board of ${partyOf(agent_id, tree).name} · ${finished} of ${added} finished`,
      tasks: tasks.map((task) => tellTask(task, all, tree)),
    };
  });
}

function tellMessage(message: TeamMessage, tree: TreeView): ToldMessage {
  const { seq, at, from, to, kind, text, status, files = [], unread } = message;
  const reader = tree.status(to);
  const facts = [
    kind === "outcome" || kind === "ended" ? (status ?? "ended") : KINDS[kind],
    ...files.map((name) => `file ${name}`),
    unread !== undefined && (reader && !isFinal(reader) ? "not read yet" : "never read"),
  ].filter((fact) => typeof fact === "string");
  return {
    seq,
    at,
    from: partyOf(from, tree),
    to: partyOf(to, tree),
    facts,
    failed: status === "failed",
    text,
  };
}

/** Oldest first. `note` says where those are that are no longer kept. */
export function messagesOf({ messages, tree }: Pick<Views, "messages" | "tree">): {
  readonly told: ToldMessage[];
  readonly note: string | undefined;
} {
  const { latest, earlier } = messages.snapshot();
  return {
    told: latest.map((message) => tellMessage(message, tree)),
    note: earlier > 0 ? `The agents' transcripts have ${plural(earlier, "earlier message")}.` : undefined,
  };
}
