import type { Envelope, MessageOf } from "../mailbox/schema.ts";
import { noop, type Report, reporter } from "../util/errors.ts";
import { BoardFold, type BoardSnapshot, type BoardView } from "./board.ts";
import type { TreeSnapshot, TreeView } from "./card.ts";
import { isOfTeam, MessagesFold, type MessagesSnapshot, type MessagesView } from "./messages.ts";
import { type Charged, MeterFold, type MeterSnapshot, type MeterView } from "./meter.ts";
import { type PackedCalls, packCalls, unpackCalls } from "./packed-calls.ts";
import { blocks, RequestsFold, type RequestsSnapshot, type RequestsView } from "./requests.ts";
import { NO_SPEND, type Spend } from "./spend.ts";
import { TreeFold } from "./tree.ts";

/** All the views as they stand after `seq`. */
export interface Snapshot {
  readonly seq: number;
  readonly tree: TreeSnapshot;
  readonly meter: MeterSnapshot;
  readonly requests: RequestsSnapshot;
  readonly board: BoardSnapshot;
  readonly messages: MessagesSnapshot;
  /** What `createViews` needs in order to go on from here. Its shape is not part of the API. */
  readonly carry: unknown;
}

interface Carry {
  readonly calls: PackedCalls;
  readonly turns: readonly string[];
}

export interface Views {
  /** Folds in the next envelope. One whose `seq` is not past the last changes nothing. */
  readonly apply: (envelope: Envelope) => void;
  readonly tree: TreeView;
  readonly meter: MeterView;
  readonly requests: RequestsView;
  readonly board: BoardView;
  readonly messages: MessagesView;
  snapshot(): Snapshot;
}

/** The folds behind the views. Folding and telling listeners are separate steps. */
export class Folds {
  seq = 0;
  onDrop: (id: string) => void = noop;
  readonly openTurns = new Set<string>();
  /** Called when the meter changes. */
  onCharge: ((charged: Charged) => void) | undefined;
  readonly tree: TreeFold = new TreeFold((id) => {
    this.#meter?.drop(id);
    this.#board?.drop(id);
    this.#messages?.drop(id);
    this.onDrop(id);
  });
  readonly requests = new RequestsFold();
  // These are made on first use, which keeps a short run cheap.
  #meter: MeterFold | undefined;
  #board: BoardFold | undefined;
  #messages: MessagesFold | undefined;

  constructor(from?: Snapshot) {
    if (!from) return;
    const { calls, turns } = from.carry as Carry;
    this.seq = from.seq;
    this.meter.restore(from.meter);
    unpackCalls(calls, (key, call) => this.meter.calls.set(key, call));
    this.tree.restore(from.tree);
    this.requests.restore(from.requests);
    // A snapshot of format 1 or 2 has no board and no messages.
    if (from.board) this.board.restore(from.board);
    if (from.messages) this.messages.restore(from.messages);
    for (const id of turns) this.openTurns.add(id);
    for (const request of from.requests.pending.filter(blocks)) {
      this.tree.ask(request.agent_id, 1, request.created_at);
    }
  }

  get meter(): MeterFold {
    this.#meter ??= new MeterFold(this.tree);
    return this.#meter;
  }

  get board(): BoardFold {
    this.#board ??= new BoardFold((id) => this.tree.topOf(id));
    return this.#board;
  }

  get messages(): MessagesFold {
    this.#messages ??= new MessagesFold(this.tree);
    return this.#messages;
  }

  get spend(): Spend {
    return this.#meter?.view.total() ?? NO_SPEND;
  }

  /** Roughly how many entries a snapshot would hold. */
  get size(): number {
    const others = (this.#meter?.calls.size ?? 0) + (this.#board?.size ?? 0) + (this.#messages?.size ?? 0);
    return this.tree.size + this.requests.size + others;
  }

  accept(envelope: Envelope): void {
    if (envelope.seq <= this.seq) return;
    this.seq = envelope.seq;
    const { message } = envelope;
    switch (message.kind) {
      case "token_usage":
        this.meter.apply(envelope as Envelope<MessageOf<"token_usage">>, this.onCharge);
        break;
      case "request_opened":
      case "request_settled": {
        const opened = message.kind === "request_opened";
        const request = opened
          ? this.requests.open(message.request)
          : this.requests.settle(envelope as Envelope<MessageOf<"request_settled">>);
        if (request && blocks(request)) this.tree.ask(request.agent_id, opened ? 1 : -1, envelope.at);
        break;
      }
      case "request_voted":
        this.requests.vote(message);
        break;
      case "turn_started":
        this.openTurns.add(envelope.turn_id ?? "");
        break;
      case "turn_completed":
        this.openTurns.delete(envelope.turn_id ?? "");
        break;
      default:
        (message.kind === "task_changed" ? this.board : this.#board)?.apply(message);
        this.tree.apply(envelope);
        (this.#messages ?? (isOfTeam(message) ? this.messages : undefined))?.apply(envelope);
        this.requests.follow(message);
    }
  }

  notify(report: Report): void {
    this.tree.listeners.notify(report);
    this.#meter?.listeners.notify(report);
    this.requests.listeners.notify(report);
    this.#board?.listeners.notify(report);
    this.#messages?.listeners.notify(report);
  }

  snapshot(): Snapshot {
    const carry: Carry = { calls: packCalls(this.meter.calls.entries()), turns: [...this.openTurns] };
    return {
      seq: this.seq,
      tree: this.tree.view.snapshot(),
      meter: this.meter.view.snapshot(),
      requests: this.requests.lightSnapshot(),
      board: this.board.view.snapshot(),
      messages: this.messages.view.snapshot(),
      carry,
    };
  }
}

/** The agent tree, the cost meter, the requests, the board and the teams' messages, as folds of a log: from its start, or from a snapshot. */
export function createViews(from?: Snapshot): Views {
  const folds = new Folds(from);
  const report = reporter(undefined);
  return {
    apply(envelope) {
      folds.accept(envelope);
      folds.notify(report);
    },
    tree: folds.tree.view,
    meter: folds.meter.view,
    requests: folds.requests.view,
    board: folds.board.view,
    messages: folds.messages.view,
    snapshot: () => folds.snapshot(),
  };
}
