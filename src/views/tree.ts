import type { Envelope, MessageOf } from "../mailbox/schema.ts";
import { ROOT, subjectOf } from "../mailbox/subject.ts";
import { Fifo } from "../util/fifo.ts";
import { type AgentStatus, isFinal, NO_TODO, type TreeSnapshot, type TreeView } from "./card.ts";
import { appendText } from "./latest-text.ts";
import { Listeners } from "./listeners.ts";
import { TreeNode } from "./node.ts";
import { Tally } from "./tally.ts";

const KEPT_FINISHED = 10_000;

export class TreeFold {
  readonly listeners = new Listeners();
  readonly #root = new TreeNode(ROOT, undefined, 0);
  readonly #nodes = new Map<string, TreeNode>();
  readonly #finished = new Fifo<TreeNode>();
  /** How many open requests block each agent. In a log that starts late, one may ask before it has a card. */
  readonly #asking = new Map<string, number>();
  readonly #onDrop: (id: string) => void;
  #tally = new Tally();
  #snapshot: TreeSnapshot | undefined;

  readonly view: TreeView = {
    subscribe: this.listeners.subscribe,
    get: (id) => this.#nodes.get(id)?.build(),
    children: (id = ROOT) => (id === ROOT ? this.#root : this.#nodes.get(id))?.children ?? [],
    status: (id) => this.#nodes.get(id)?.status,
    counts: () => this.#tally.read(),
    snapshot: () => {
      this.#snapshot ??= {
        roots: this.#root.children,
        agents: Array.from(this.#nodes.values(), (node) => node.build()),
        counts: this.view.counts(),
      };
      return this.#snapshot;
    },
  };

  constructor(onDrop: (id: string) => void) {
    this.#onDrop = onDrop;
  }

  get size(): number {
    return this.#nodes.size;
  }

  node(id: string): TreeNode | undefined {
    return this.#nodes.get(id);
  }

  /** The agent's ancestor that the host spawned, which may be the agent itself. */
  topOf(id: string): string {
    let node = this.#nodes.get(id);
    while (node?.parent && node.parent !== this.#root) node = node.parent;
    return node?.id ?? id;
  }

  restore({ agents, counts }: TreeSnapshot): void {
    for (const card of agents) this.#add(card.id, card.parent_id, card.spawned_at).restore(card);
    // A snapshot of format 1 or 2 links a retry only to the try before it.
    for (const { id, retry_of, try_number } of agents)
      if (try_number === undefined) this.#linkRetry(this.#nodes.get(id) as TreeNode, retry_of);
    this.#tally = new Tally(counts);
    const ended = agents.filter((card) => card.ended_at !== undefined);
    ended.sort(
      (a, b) => (a.ended_at as number) - (b.ended_at as number) || (a.ended_seq ?? 0) - (b.ended_seq ?? 0),
    );
    for (const card of ended) this.#finish(this.#nodes.get(card.id) as TreeNode);
  }

  apply({ seq, at, message }: Envelope): void {
    if (message.kind === "child_spawned") {
      // A card for the host would be its own child.
      if (message.child_id !== ROOT && !this.#nodes.has(message.child_id)) this.#spawn(message, at);
      return;
    }
    const id = subjectOf(message);
    if (id === undefined || id === ROOT) return;
    let node = this.#nodes.get(id);
    // A mailbox without a runtime may start an agent that it never announced.
    if (!node && message.kind === "started") node = this.#spawn({ child_id: id, parent_id: ROOT }, at);
    // The budget of an agent that has ended still binds its detached descendants.
    if (!node || (isFinal(node.status) && message.kind !== "budget_changed")) return;
    switch (message.kind) {
      case "started":
        node.type = message.agent_type;
        node.startedAt ??= at;
        node.waitingFor = node.keptBecause = undefined;
        this.#move(node, this.#asking.has(id) ? "waiting" : "running", at, "");
        break;
      case "progress":
        node.addAction(message.status);
        break;
      case "tool_call_started":
        node.addAction(message.tool_name);
        break;
      case "tool_call_completed":
        if (message.ok) return;
        node.addAction(`${message.tool_name} failed`);
        break;
      case "tool_call_denied":
        node.addAction(`${message.tool_name} denied`);
        break;
      case "text":
        node.latestText = appendText(node.latestText, message);
        break;
      case "step_completed":
        node.addAction(message.ok ? message.step_id : `${message.step_id} failed`);
        break;
      case "waiting":
        node.waitingFor = message.waiting_for;
        node.topics = message.topics;
        node.keptBecause = message.kept_because;
        this.#showWait(node, at);
        break;
      case "work_state":
        node.todo = message.todo ?? NO_TODO;
        break;
      case "budget_changed":
        node.budget = message.budget;
        break;
      case "detached":
        node.detached = true;
        break;
      case "interrupted":
        node.keptBecause = undefined;
        this.#move(node, "interrupted", at, message.reason);
        break;
      case "completed":
        this.#move(node, "completed", at, message.summary);
        break;
      case "failed":
        node.stoppedBy = message.stopped_by;
        node.causes = message.causes;
        this.#move(node, "failed", at, message.error);
        break;
      case "cancelled":
        this.#move(node, "cancelled", at, message.reason ?? "");
        break;
      default:
        return;
    }
    if (isFinal(node.status)) {
      node.endedSeq = seq;
      node.keptBecause = undefined;
    }
    this.#touch(node);
  }

  /** A request that blocks the agent was opened (1) or settled (-1). */
  ask(id: string, change: 1 | -1, at: number): void {
    const node = this.#nodes.get(id);
    const open = (this.#asking.get(id) ?? 0) + change;
    if (open > 0) this.#asking.set(id, open);
    else this.#asking.delete(id);
    if (!node || node.asking === open > 0) return;
    node.asking = open > 0;
    node.keptBecause = undefined;
    // What it waited for before it asked is reported anew.
    if (node.waitingFor !== "budget") node.waitingFor = undefined;
    this.#showWait(node, at);
    this.#touch(node);
  }

  #add(id: string, parentId: string, at: number): TreeNode {
    const parent = this.#nodes.get(parentId) ?? this.#root;
    const node = new TreeNode(id, parent, at);
    node.parentId = parentId;
    node.asking = this.#asking.has(id);
    this.#nodes.set(id, node);
    parent.setChild(id, true);
    return node;
  }

  #spawn(message: Omit<MessageOf<"child_spawned">, "kind">, at: number): TreeNode {
    const node = this.#add(message.child_id, message.parent_id, at);
    node.type = message.agent_type ?? node.type;
    node.label = message.label;
    node.detached = message.detached === true;
    node.member = message.member;
    node.needsWorkerFor = message.needs_worker_for;
    this.#linkRetry(node, message.retry_of);
    node.budget = message.budget;
    node.tags = message.tags ?? node.parent?.tags;
    node.parent?.countChild(undefined, "pending");
    this.#tally.move(undefined, "pending");
    this.#touch(node);
    return node;
  }

  #linkRetry(node: TreeNode, earlierId: string | undefined): void {
    if (earlierId === undefined) return;
    const earlier = this.#nodes.get(earlierId);
    node.retryOf = earlierId;
    node.tryNumber ??= (earlier?.tryNumber ?? 1) + 1;
    if (!earlier) return;
    earlier.retriedAs = node.id;
    this.#touch(earlier);
  }

  /** An agent at work is `waiting` while a request or a budget's question holds it. */
  #showWait(node: TreeNode, at: number): void {
    if (node.status === "running" || node.status === "waiting")
      this.#move(node, node.asking || node.waitingFor === "budget" ? "waiting" : "running", at, "");
  }

  #move(node: TreeNode, status: AgentStatus, at: number, summary: string): void {
    node.summary = summary;
    if (node.status === status) return;
    this.#tally.move(node.status, status);
    node.setStatus(status, at);
    if (isFinal(status)) this.#finish(node);
  }

  #finish(node: TreeNode): void {
    this.#finished.push(node);
    if (this.#finished.size <= KEPT_FINISHED) return;
    let old = this.#finished.shift();
    if (old) old.overdue = true;
    for (; old?.overdue && old.childless; old = old.parent) {
      this.#nodes.delete(old.id);
      old.parent?.setChild(old.id, false);
      this.#onDrop(old.id);
    }
  }

  #touch(node: TreeNode): void {
    node.card = this.#snapshot = undefined;
    this.listeners.changed = true;
  }
}
