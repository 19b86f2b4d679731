import type * as FastCheck from "fast-check";
import type { Message, TodoItem } from "../mailbox/schema.ts";
import { SealboxError } from "../util/errors.ts";
import type { AgentStep, AgentTree } from "./agent-tree.ts";
import { type Fc, messages } from "./messages.ts";

type Arbitrary<T> = FastCheck.Arbitrary<T>;

export interface Arbitraries {
  /** Valid messages of every kind, about a few agents, with awkward text. In a list they follow no lifecycle. */
  readonly message: Arbitrary<Message>;
  /** Plans for `treeAgent`, up to four agents deep. Their times are under 100 ms. */
  readonly agentTree: Arbitrary<AgentTree>;
}

const REQUESTS = [
  { kind: "question", questions: [{ id: "q", text: "Go on?", initial: "yes" }] },
  { kind: "plan", title: "Plan", body: "" },
  { kind: "directory", path: "/d" },
] as const;

function trees(fc: Fc, todo: Arbitrary<TodoItem[]>): Arbitrary<AgentTree> {
  const record = (fields: Record<string, Arbitrary<unknown>>): Arbitrary<object> =>
    fc.record(fields, { noNullPrototype: true });
  const sometimes = <T>(arbitrary: Arbitrary<T>): Arbitrary<T | undefined> =>
    fc.oneof({ weight: 4, arbitrary: fc.constant(undefined) }, { weight: 1, arbitrary });
  const step = (weight: number, op: AgentStep["op"], fields = {}): FastCheck.WeightedArbitrary<object> => ({
    weight,
    arbitrary: record({ op: fc.constant(op), ...fields }),
  });
  const upTo = (max: number): Arbitrary<number> => fc.integer({ min: 1, max });
  const [target, timeoutMs] = [fc.nat(7), sometimes(upTo(60))];
  const steps = [
    step(4, "work"),
    step(12, "tool", {
      tool: fc.constantFrom("Write", "Write", "Write", "Read", "Delete"),
      idempotent: fc.nat(3).map((n) => n === 3),
      timeoutMs,
    }),
    step(4, "usage", { source: target, tokens: upTo(9) }),
    step(3, "wait", { target, timeoutMs }),
    step(2, "ask", { target, timeoutMs }),
    step(2, "send", { target }),
    step(1, "cancel", { target }),
    step(2, "answer", { behavior: fc.constantFrom("allow", "deny") }),
    step(2, "request", {
      spec: fc
        .tuple(fc.constantFrom(...REQUESTS), timeoutMs)
        .map(([spec, ms]) => ({ ...spec, timeoutMs: ms })),
    }),
    step(1, "progress", { status: fc.string() }),
    step(1, "todo", { items: todo }),
    ...(["checkpoint", "outcomes", "interrupt", "hang"] as const).map((op) => step(2, op)),
    step(1, "notify"),
    step(1, "fail"),
  ];
  const options = record({
    detached: sometimes(fc.constant(true)),
    approver: sometimes(fc.constant(true)),
    deadlineMs: sometimes(upTo(90)),
    budget: sometimes(fc.oneof(record({ tokens: upTo(20) }), record({ toolCalls: fc.nat(2) }))),
  });
  /** A plan with up to `levels` of agents below its own. Deeper agents spawn less often. */
  const tree = (levels: number): Arbitrary<object> => {
    const spawn =
      levels > 0 ? [step(5 * levels, "spawn", { tree: tree(levels - 1), wait: fc.boolean() })] : [];
    return record({
      steps: fc.array(fc.oneof(...steps, ...spawn), { maxLength: 7 }),
      serves: fc.boolean(),
      options,
    });
  };
  return tree(3) as Arbitrary<AgentTree>;
}

/** Takes your own copy of fast-check 4 or 5, so that the rest of `sealbox/testing` works without it. */
export function arbitraries(fc: Fc): Arbitraries {
  if (typeof fc?.oneof !== "function") {
    throw new SealboxError(
      "invalid",
      'arbitraries takes fast-check. Install it, and pass what import * as fc from "fast-check" gives.',
    );
  }
  const { message, todoItems } = messages(fc);
  return { message, agentTree: trees(fc, todoItems) };
}
