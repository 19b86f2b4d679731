import type { Usage } from "../mailbox/schema.ts";
import type { Call } from "./meter.ts";

/** Calls as columns, which a long session's snapshot parses several times faster than an object for each. */
export interface PackedCalls {
  readonly keys: readonly string[];
  /** Agents, turns and models, each once. */
  readonly names: readonly string[];
  /** For each call: three indexes into `names`, its cost, whether that was reported, and its six counts. */
  readonly numbers: readonly number[];
  /** For each call, its cache savings. A stored snapshot may lack this and `rare`. */
  readonly savings?: readonly number[];
  /** What few calls have, by the call's index. Each holds all the call's counts. */
  readonly rare?: Readonly<Record<number, Rare>>;
}

type Rare = Pick<Call, "usage" | "partial" | "incomplete" | "mail_id">;

/** The counts that have a column. One that a call lacks comes back as 0. */
const PACKED_COUNTS: Usage = {
  input_tokens: 0,
  output_tokens: 0,
  prompt_cache_hit_tokens: 0,
  prompt_cache_miss_tokens: 0,
  prompt_cache_write_tokens: 0,
  reasoning_tokens: 0,
};

const NONE = -1;

export function packCalls(calls: Iterable<readonly [string, Call]>): PackedCalls {
  const names = new Map<string, number>();
  const indexOf = (name: string | undefined): number => {
    if (name !== undefined && !names.has(name)) names.set(name, names.size);
    return name === undefined ? NONE : (names.get(name) as number);
  };
  const keys: string[] = [];
  const numbers: number[] = [];
  const savings: number[] = [];
  const rare: Record<number, Rare> = {};
  for (const [key, call] of calls) {
    const { agent_id, turn_id, model, nanousd, reported, usage, partial, incomplete, mail_id } = call;
    if (partial || incomplete || mail_id || Object.keys(usage).some((count) => !(count in PACKED_COUNTS)))
      rare[keys.length] = {
        usage: { ...PACKED_COUNTS, ...usage },
        partial: partial ?? false,
        incomplete: incomplete ?? false,
        ...(mail_id && { mail_id }),
      };
    keys.push(key);
    savings.push(call.savings ?? 0);
    numbers.push(indexOf(agent_id), indexOf(turn_id), indexOf(model), nanousd ?? NONE, reported ? 1 : 0);
    numbers.push(usage.input_tokens, usage.output_tokens, usage.prompt_cache_hit_tokens ?? 0);
    numbers.push(
      usage.prompt_cache_miss_tokens ?? 0,
      usage.prompt_cache_write_tokens ?? 0,
      usage.reasoning_tokens ?? 0,
    );
  }
  return { keys, names: [...names.keys()], numbers, savings, rare };
}

export function unpackCalls(
  { keys, names, numbers, savings, rare }: PackedCalls,
  add: (key: string, call: Call) => void,
): void {
  let at = 0;
  const next = (): number => numbers[at++] as number;
  for (const [index, key] of keys.entries()) {
    const agent_id = names[next()] as string;
    const turn = next();
    const model = names[next()] as string;
    const cost = next();
    const reported = next() === 1;
    const usage: Usage = {
      input_tokens: next(),
      output_tokens: next(),
      prompt_cache_hit_tokens: next(),
      prompt_cache_miss_tokens: next(),
      prompt_cache_write_tokens: next(),
      reasoning_tokens: next(),
    };
    add(key, {
      agent_id,
      turn_id: turn === NONE ? undefined : names[turn],
      model,
      usage,
      nanousd: cost === NONE ? undefined : cost,
      reported,
      savings: savings?.[index],
      ...rare?.[index],
    });
  }
}
