import { once } from "node:events";
import { createServer } from "node:http";
import { Socket } from "node:net";
import { text } from "node:stream/consumers";
import { createMemoryState } from "@chat-adapter/state-memory";
import { Chat, ConsoleLogger } from "chat";
import { chatSdkChannel } from "sealbox/chat";
import { expect, onTestFinished, vi } from "vitest";
import { bound, instantClock, NEVER } from "../../../test/chat/support.ts";

export const logger = new ConsoleLogger("silent");

/** Ends a mock's handling of a call with this response. */
export function refuse(status, body, headers = {}) {
  throw { status, body, headers };
}

/** Serves `handle` on loopback. For the rest of the test, a connection to anything else is stopped, and fails it. */
export async function serve(handle) {
  const refusals = [];
  const server = createServer(async (request, response) => {
    let reply;
    try {
      reply = { status: 200, body: handle(request.method, new URL(request.url, url), await text(request)) };
    } catch (refusal) {
      refusals.push(refusal);
      reply = refusal;
    }
    response.writeHead(reply.status ?? 500, { "content-type": "application/json", ...reply.headers });
    response.end(JSON.stringify(reply.body ?? {}));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${server.address().port}`;

  const strays = [];
  const { connect } = Socket.prototype;
  const guard = vi.spyOn(Socket.prototype, "connect").mockImplementation(function (...args) {
    const { host, port } = args.flat()[0];
    if (`http://${host}:${port}` === url) return connect.apply(this, args);
    strays.push(`${host}:${port}`);
    throw new Error(`${host}:${port} is not the mock`);
  });
  onTestFinished(async () => {
    const connections = guard.mock.calls.length;
    guard.mockRestore();
    server.closeAllConnections();
    await new Promise((resolve) => server.close(resolve));
    expect(strays).toEqual([]);
    // The guard saw the adapter's own connections, so it would have seen a stray one.
    expect(connections).toBeGreaterThan(0);
  });
  return { url, refusals };
}

/** A limit of `most` calls in any `ms`. The function admits a call and gives 0, or gives the milliseconds to wait. */
export function rateLimit(clock, most, ms) {
  const times = [];
  return () => {
    const wait = Math.max(0, (times.at(-most) ?? -Infinity) + ms - clock.now());
    if (wait === 0) times.push(clock.now());
    return wait;
  };
}

/** A runtime whose session is bound to a channel of a mocked service, through the service's real adapter. */
export async function connect(mock, { bindTo = (service) => service.channel, inboxes, ...options } = {}) {
  const clock = instantClock();
  const service = await mock(clock, options);
  const { adapter } = service;
  const chat = new Chat({
    userName: "sealbot",
    adapters: { [adapter.name]: adapter },
    state: createMemoryState(),
    concurrency: "concurrent",
    logger,
  });
  onTestFinished(() => chat.shutdown());
  await chat.initialize();
  const turns = [];
  const world = await bound({
    channel: chatSdkChannel(chat),
    thread: bindTo(service),
    people: [{ id: service.person, inboxes }],
    onMessage(turn) {
      turns.push(turn);
      return "noted";
    },
    clock,
    pollMs: NEVER,
  });
  const deliver = async (init) => {
    const tasks = [];
    // A webhook is handed over in memory: nothing is sent to this address.
    const request = init && new Request(service.url, { method: "POST", ...init });
    const response =
      request && (await chat.webhooks[adapter.name](request, { waitUntil: (task) => tasks.push(task) }));
    expect(response?.status ?? 200).toBe(200);
    await Promise.all(tasks);
    await world.flush();
  };
  return {
    ...world,
    ...service,
    clock,
    turns,
    type: async (typed, how = {}) => deliver(await service.typed(typed, how)),
    press: (message, label, how = {}) =>
      deliver(
        service.pressed(
          message,
          message.buttons.find((button) => button.label === label),
          how,
        ),
      ),
  };
}
