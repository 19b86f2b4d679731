import { defineAgent } from "sealbox";
import { gate } from "./harness.ts";

/** Starts a member of `lead`'s team. Gives its context for the test to act through, and `end`, which calls a function as its last act. */
export async function member(lead, name) {
  const [started, ended] = [gate(), gate()];
  const run = async (ctx) => {
    started.open(ctx);
    ctx.signal.addEventListener("abort", () => ended.open(() => {}));
    return (await ended)();
  };
  const definition = defineAgent({ name: `${name}-agent`, run });
  lead.external.team.open([definition]);
  lead.external.team.start(definition, name);
  return { ctx: await started, end: ended.open };
}
