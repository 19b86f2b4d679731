import { question, site } from "./site.ts";

/**
 * Runs `before` and then a question, deploys `after` in its place, and answers. Each gets `ctx` and the site, which
 * also has `op`: an adapter's operation that gives `NAME #N`, where N counts all that ran.
 */
export async function redeployed(before, after = before, options = {}) {
  const place = site();
  place.op = (ctx, name, more) =>
    ctx.external.operation(name, () => `${name} #${place.ran.push(name)}`, more);
  const agentsOf = (body) => ({
    echo: (ctx) => ctx.input,
    async main(ctx) {
      const got = await body(ctx, place);
      await question(ctx, "Last?");
      return got;
    },
  });
  await place.start(agentsOf(before), { onDiverge: "fail", ...options });
  await place.deploy(agentsOf(after), { onDiverge: "fail", ...options });
  await place.answer();
  return { ...place, ...(await place.outcome()) };
}

/** The error of a call as its value. */
export const caught = (promise) => promise.catch((error) => error);
export const fail = (message = "It is down.") => Promise.reject(new Error(message));
