import { localClient } from "sealbox";
import { openGateway } from "sealbox/chat";
import { onTestFinished } from "vitest";
import { setup, tick } from "../support/harness.ts";

export const ANA = { id: "ana", bot: false };

/** A channel that keeps what is posted, and lets a test speak. */
export function memoryChannel() {
  let receive;
  let count = 0;
  const posts = [];
  const hear = async (message) => receive?.({ thread: "t", from: ANA, ...message });
  return {
    maxLength: 1000,
    posts,
    last: () => posts.at(-1).text,
    listened: () => receive !== undefined,
    post: async (thread, message) => `m${posts.push({ thread, id: `m${posts.length + 1}`, ...message })}`,
    async edit(_thread, id, { text, buttons }) {
      Object.assign(posts[Number(id.slice(1)) - 1], { text, buttons });
    },
    listen(listener) {
      receive = listener;
      return () => {
        receive = undefined;
      };
    },
    type: (text, more) => hear({ id: `in${++count}`, text, ...more }),
    press: (post, label, more) =>
      hear({ button: post.buttons.find((button) => button.label === label).value, ...more }),
  };
}

/** A runtime whose session is bound to the thread `t`. */
export async function bound({ channel = memoryChannel(), thread = "t", ...options } = {}) {
  const world = setup();
  const { runtime, clock, errors } = world;
  const client = localClient(runtime);
  const gateway = await openGateway({
    client,
    channel,
    clock,
    people: ["ana"],
    onError: (error) => errors.push(error),
    ...options,
  });
  onTestFinished(() => gateway.close());
  const [{ session }] = await client.sessions();
  await gateway.bind(thread, { session });
  const flush = async () => {
    await tick();
    await gateway.flush();
  };
  /** Has a new agent ask, and gives a function that reads the request as it is now. */
  const open = async (spec = { tool: "Bash", input: { command: "make" } }, spawnOptions = undefined) => {
    const agent = runtime.spawn((ctx) => (spec.kind ? ctx.request(spec) : ctx.permit(spec)), spawnOptions);
    await tick();
    return () => runtime.inbox.list({ agentId: agent.id })[0];
  };
  const thenFlush =
    (act) =>
    async (...args) => {
      const result = await act(...args);
      await flush();
      return result;
    };
  return {
    ...world,
    client,
    channel,
    gateway,
    flush,
    open,
    ask: thenFlush(open),
    type: thenFlush(channel.type),
    press: thenFlush(channel.press),
  };
}

export const tagOf = (post) => /#\w{5}/.exec(post.text)[0];
