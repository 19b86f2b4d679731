import { reading } from "../util/arguments.ts";
import { toCardBudget } from "../views/budget.ts";
import type { SpawnOptions } from "./types.ts";

/** The options as an HTTP body spells them. The server decides `by`. */
export function spawnBodyOf({ by: _, deadlineMs, stallMs, budget, retry, ...rest }: SpawnOptions): object {
  return reading("The spawn options", () => ({
    ...rest,
    deadline_ms: deadlineMs,
    stall_ms: stallMs,
    retry: retry && { attempts: retry.attempts, delay_ms: retry.delayMs, max_delay_ms: retry.maxDelayMs },
    budget: budget && toCardBudget(budget),
  }));
}
