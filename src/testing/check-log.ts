import type { Envelope, Message } from "../mailbox/schema.ts";
import { ROOT, subjectOf } from "../mailbox/subject.ts";
import { callKey } from "../views/meter.ts";
import { BoardChecker } from "./check-board.ts";
import { RequestChecker } from "./check-requests.ts";
import type { Problem } from "./problem.ts";

interface CheckLogOptions {
  /** For a log that starts late, the `seq` that it comes after. Default 0. */
  readonly after?: number | undefined;
}

export interface Violation {
  /** The guarantee that was broken, such as `M1`, or `format` for what is not an envelope. */
  readonly rule: string;
  readonly seq: number;
  readonly message: string;
}

interface Tracked {
  readonly id: string;
  /** The id of its first try. */
  readonly origin: string;
  readonly parent: Tracked | undefined;
  phase: "queued" | "running" | "parked" | "ended";
  turn: string | undefined;
  detached: boolean;
  todo?: string;
  /** Its attached children that have not ended. */
  readonly children: Set<Tracked>;
  readonly asking: Set<string>;
  readonly tools: Set<number>;
  /** The `seq` of each model call that has started and not completed. */
  readonly modelCalls: Set<number>;
  /** How many distinct messages its prompts have held. */
  promptMessages: number;
  readonly unread: string[];
}

class Checker {
  readonly #agents = new Map<string, Tracked>();
  readonly #turns = new Map<string, Set<Tracked>>();
  readonly #requests: RequestChecker;
  readonly #mail = new Map<string, "unread" | "read" | "replied">();
  readonly #board = new BoardChecker((id, other) => this.#isAbove(id, other));

  /** The model calls that have been reported as complete. */
  readonly #completeCalls = new Set<string>();
  readonly #completedTurns = new Set<string | undefined>();
  /** In a log that starts late, whatever is unknown may have begun before it. */
  readonly #whole: boolean;

  constructor(whole: boolean) {
    this.#whole = whole;
    this.#requests = new RequestChecker(whole, (id) => this.#agents.get(id)?.asking);
  }

  check({ seq, turn_id, message }: Envelope): Problem {
    if (message.kind === "turn_started") {
      if (turn_id === undefined || this.#turns.has(turn_id))
        return ["M7", `Turn "${turn_id}" starts while it is open.`];
      this.#turns.set(turn_id, new Set());
      return undefined;
    }
    if (
      turn_id !== undefined &&
      !this.#turns.has(turn_id) &&
      (this.#whole || this.#completedTurns.has(turn_id))
    ) {
      return ["M7", `A ${message.kind} message belongs to turn "${turn_id}", which is not open.`];
    }
    if (message.kind === "turn_completed") {
      const members = [...(this.#turns.get(turn_id ?? "") ?? [])];
      const left = members.find(
        ({ phase, turn }) => turn === turn_id && (phase === "queued" || phase === "running"),
      );
      this.#turns.delete(turn_id ?? "");
      this.#completedTurns.add(turn_id);
      return left && ["R4", `Turn "${turn_id}" completes while its agent "${left.id}" is at work.`];
    }
    return (
      (message.kind === "token_usage" && this.#usage(message)) ||
      this.#requests.check(message) ||
      this.#agent(message, turn_id) ||
      this.#record(message, seq) ||
      this.#task(message)
    );
  }

  #task(message: Message): Problem {
    const problem = this.#board.check(message);
    return problem !== undefined && ["B1", problem];
  }

  #isAbove(id: string, other: string): boolean {
    const origin = this.#agents.get(id)?.origin ?? id;
    for (let agent = this.#agents.get(other); agent; agent = agent.parent)
      if (agent.origin === origin) return true;
    return !this.#whole;
  }

  #usage({ route, source_id, incomplete }: Extract<Message, { kind: "token_usage" }>): Problem {
    // A log written by hand for a test may leave the route out.
    const key = callKey(route?.provider ?? "", source_id);
    if (incomplete)
      return this.#completeCalls.has(key) && ["V4", `Call "${source_id}" is cut off after it was complete.`];
    this.#completeCalls.add(key);
    return undefined;
  }

  #spawn(message: Extract<Message, { kind: "child_spawned" }>, turnId: string | undefined): Problem {
    const { child_id: id, parent_id, detached } = message;
    const parent = this.#agents.get(parent_id);
    const earlier = this.#agents.get(id);
    if (earlier && earlier.phase !== "ended") return ["R1", `Agent "${id}" is spawned while it is live.`];
    if (parent_id !== ROOT && (parent ? parent.phase === "ended" : this.#whole)) {
      return ["R1", `Agent "${id}" is spawned by "${parent_id}", which is not live.`];
    }
    const turn = detached || parent_id !== ROOT ? undefined : turnId;
    const agent: Tracked = {
      id,
      origin: this.#agents.get(message.retry_of ?? "")?.origin ?? id,
      parent,
      phase: "queued",
      turn,
      detached: detached === true,
      children: new Set(),
      asking: new Set(),
      tools: new Set(),
      modelCalls: new Set(),
      promptMessages: 0,
      unread: [],
    };
    this.#agents.set(id, agent);
    if (!detached) parent?.children.add(agent);
    if (turn !== undefined) this.#turns.get(turn)?.add(agent);
    return undefined;
  }

  #agent(message: Message, turnId: string | undefined): Problem {
    if (message.kind === "child_spawned") return this.#spawn(message, turnId);
    const id = subjectOf(message);
    const mayFollow = ["token_usage", "request_voted", "request_settled", "budget_changed"].includes(
      message.kind,
    );
    if (id === undefined || id === ROOT || mayFollow) return undefined;
    const agent = this.#agents.get(id);
    if (!agent)
      return this.#whole && ["R1", `A ${message.kind} message is about "${id}", which was never spawned.`];
    if (agent.phase === "ended") return ["R1", `A ${message.kind} message follows the end of "${id}".`];
    if (agent.detached && turnId !== undefined)
      return ["R4", `Agent "${id}" is detached, and sends within turn "${turnId}".`];
    if (message.kind === "work_state") {
      const [before, now] = [agent.todo, JSON.stringify(message.todo)];
      agent.todo = now;
      if (now !== undefined && now === before)
        return ["R10", `Agent "${id}" sends a to-do list that has not changed.`];
    }
    switch (message.kind) {
      case "started":
        if (agent.phase === "running") return ["R1", `Agent "${id}" starts while it is running.`];
        agent.phase = "running";
        return undefined;
      case "interrupted":
        agent.phase = "parked";
        return undefined;
      case "detached":
        if (agent.phase !== "parked")
          return ["R2", `Agent "${id}" is let go by its parent or turn while it is at work.`];
        agent.parent?.children.delete(agent);
        agent.turn = undefined;
        agent.detached = true;
        return undefined;
      case "completed":
      case "failed":
      case "cancelled":
        return this.#end(agent, message.kind);
      case "tool_call_completed":
        return (
          !agent.tools.delete(message.step) && [
            "R1",
            `Tool call ${message.step} of "${id}" completes, and it is not running.`,
          ]
        );
      case "mail_sent":
      case "mail_read":
      case "mail_replied":
        return this.#post(agent, message.kind, message.mail_id);
      case "tool_call_started":
      case "step_completed":
      case "progress":
      case "work_state":
      case "task_changed":
      case "request_opened":
        if (message.kind === "tool_call_started") agent.tools.add(message.step);
        return (
          agent.phase === "queued" && ["R1", `Agent "${id}" sends ${message.kind} before it has started.`]
        );
      default:
        return undefined;
    }
  }

  #record(message: Message, seq: number): Problem {
    const agent = this.#agents.get(subjectOf(message) ?? "");
    if (!agent) return undefined;
    const { id } = agent;
    if (message.kind === "text")
      return agent.phase === "queued" && ["T1", `Agent "${id}" sends text before it has started.`];
    if (message.kind === "model_call_completed")
      return (
        !agent.modelCalls.delete(message.started_seq) && [
          "T2",
          `A model call of "${id}" completes, and it is not running.`,
        ]
      );
    if (message.kind !== "model_call_started") return undefined;
    agent.modelCalls.add(seq);
    for (const item of message.prompt) {
      if (
        "number" in item
          ? item.number !== agent.promptMessages++
          : item.from + item.count > agent.promptMessages
      )
        return [
          "T2",
          `A prompt of "${id}" skips or repeats a message's number, or refers to one that it never had.`,
        ];
    }
    return undefined;
  }

  #end(agent: Tracked, kind: string): Problem {
    const { id, phase } = agent;
    const [child] = agent.children;
    const [request] = agent.asking;
    agent.phase = "ended";
    agent.parent?.children.delete(agent);
    if (kind === "completed" && phase === "queued")
      return ["R1", `Agent "${id}" completes without having started.`];
    if (child) return ["R2", `Agent "${id}" ends before its attached child "${child.id}".`];
    return request !== undefined && ["R3", `Agent "${id}" ends while it waits for request "${request}".`];
  }

  #post(agent: Tracked, kind: "mail_sent" | "mail_read" | "mail_replied", id: string): Problem {
    const was = this.#mail.get(id);
    this.#mail.set(id, kind === "mail_sent" ? "unread" : kind === "mail_read" ? "read" : "replied");
    if (kind === "mail_sent") agent.unread.push(id);
    if (kind === "mail_sent") return was !== undefined && ["R9", `Mail "${id}" is sent twice.`];
    if (kind === "mail_read")
      return agent.unread.shift() !== id && ["R9", `Mail "${id}" is read twice or out of order.`];
    return was !== "read" && ["R9", `Mail "${id}" gets a reply while it is unread or already answered.`];
  }
}

/**
 * The first broken guarantee in a runtime's log, or `undefined` if there is none. A log that stops
 * early breaks nothing.
 */
export function checkLog(
  envelopes: Iterable<Envelope>,
  { after = 0 }: CheckLogOptions = {},
): Violation | undefined {
  const checker = new Checker(after === 0);
  let expected = after;
  for (const envelope of envelopes) {
    expected++;
    let problem: Problem;
    try {
      if (envelope.seq === expected) problem = checker.check(envelope);
      else problem = ["M1", `seq ${envelope.seq} stands where ${expected} should.`];
    } catch {
      problem = ["format", "This is not a whole envelope. parseEnvelope says what it lacks."];
    }
    if (problem) return { rule: problem[0], seq: envelope?.seq ?? expected, message: problem[1] };
  }
  return undefined;
}
