// What a generated program calls beside `ctx`. It is the only way in which the program touches the world.
import { defineAgent } from "sealbox";

/** What a call may throw in a sound run, beside the program's own errors. */
const EXPECTED_CODES = ["permission_denied", "timeout", "cancelled", "agent_failed"];
export const PLANNED = "Planned failure";

class OwnError extends Error {
  name = "OwnError";
}

const ERRORS = {
  plain: (message) => new Error(message),
  coded: (message) => Object.assign(new Error(message), { code: "busy" }),
  class: (message) => new OwnError(message),
};

/** An error as far as a program may branch on it. The runtime's own messages hold generated ids. */
function describeError(error) {
  const message = error.message.startsWith(PLANNED) ? error.message : "";
  return `threw ${error.name} code=${error.code} own=${error instanceof OwnError} ${message}`;
}

/** A result without generated ids. */
function describeValue(value) {
  if (value?.behavior) return `${value.behavior} ${value.answers?.q ?? ""}`;
  if (value?.agent_id) return [value.status, value.stopped_by ?? null, value.value ?? null];
  if (value?.outcome) return describeValue(value.outcome);
  return value?.reply ?? value ?? null;
}

/** `work()` takes a moment that the clock does not show. `onEffect` is told when an effect begins. */
export function createHelpers({ now, work, onEffect, problems }) {
  const [effects, inputs, counts] = [[], new Map(), new Map()];
  let [delays, delaysBegun] = [0, 0];
  const helpers = {
    defineAgent,
    now,
    isOdd: (seen) => [...JSON.stringify(seen)].reduce((sum, char) => sum + char.charCodeAt(0), 0) % 2 === 1,
    usage: (at, input_tokens) => ({
      route: { provider: "test", model: at },
      usage: { input_tokens, output_tokens: 1 },
      cost_usd: input_tokens / 1000,
    }),

    /** Gives another result each time. With `fails`, it throws that often before each success. */
    async effect(input, { fails = 0, error } = {}) {
      const nth = (counts.get(input.at) ?? 0) + 1;
      counts.set(input.at, nth);
      effects.push({ ...input, time: now() });
      onEffect();
      await work();
      if (nth % (fails + 1) !== 0) throw ERRORS[error](`${PLANNED} of ${input.at} #${nth}`);
      return `${input.at} #${nth}`;
    },

    /** An await of which the runtime knows nothing. */
    async delay() {
      delays++;
      delaysBegun++;
      await work();
      delays--;
    },

    /** Called at the top of each run of a body. */
    begin(ctx) {
      inputs.set(ctx.id, ctx.input);
      let over = false;
      /** A branch that outlives its body, or whose agent is stopped, goes no further. */
      const stopIfOver = () => {
        ctx.signal.throwIfAborted();
        if (over) throw new Error("Its body has returned.");
      };
      return {
        /** Names a place in the program, as `AGENT/BRANCH.NUMBER`. */
        at: (place) => `${ctx.input}/${place}`,
        got: (promise) =>
          promise.then(
            (value) => stopIfOver() ?? describeValue(value),
            (error) => {
              stopIfOver();
              if (!EXPECTED_CODES.includes(error.code) && !error.message.includes(PLANNED))
                problems.push(`a call of ${ctx.input} threw ${error.code ?? error.name}: ${error.message}`);
              return describeError(error);
            },
          ),
        end(seen) {
          over = true;
          return seen;
        },
        fail(seen) {
          over = true;
          ctx.emit("seen", { at: `${ctx.input}/main.end`, last: seen });
          throw new Error(`${PLANNED} of ${ctx.input}`);
        },
      };
    },
  };
  return { helpers, effects, inputs, isDelayed: () => delays > 0, delaysBegun: () => delaysBegun };
}
