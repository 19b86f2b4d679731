import { once } from "node:events";
import { connect, createServer } from "node:net";
import { onTestFinished } from "vitest";

/**
 * Stands between a store and the test server, on loopback. `loseReplyTo(text)` lets the next statement
 * that holds `text` run and commit, and cuts its connection in place of the reply.
 */
export async function proxy(serverUrl) {
  const url = new URL(serverUrl);
  const target = { host: url.hostname, port: Number(url.port || 5432) };
  const sockets = new Set();
  const state = { doomed: undefined, lost: 0, silent: false, rewrite: (bytes) => bytes };
  const server = createServer((near) => {
    const far = connect(target);
    let swallowed;
    for (const [socket, other] of [
      [near, far],
      [far, near],
    ]) {
      sockets.add(socket);
      socket.on("error", () => {}).on("close", () => sockets.delete(socket) && other.destroy());
    }
    near.on("data", (bytes) => {
      if (state.doomed && bytes.includes(state.doomed))
        [swallowed, state.doomed] = [Buffer.alloc(0), undefined];
      if (!state.silent) far.write(state.rewrite(bytes));
    });
    far.on("data", (bytes) => {
      if (!swallowed) return state.silent || near.write(bytes);
      swallowed = Buffer.concat([swallowed, bytes]);
      // ReadyForQuery, outside a transaction: the commit is done.
      if (!swallowed.includes("Z\0\0\0\x05I")) return;
      state.lost++;
      near.destroy();
    });
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  url.host = `127.0.0.1:${server.address().port}`;
  return Object.assign(state, {
    url: url.href,
    connections: () => sockets.size / 2,
    loseReplyTo: (text) => (state.doomed = text),
    cut: () => sockets.forEach((socket) => void socket.destroy()),
  });
}
