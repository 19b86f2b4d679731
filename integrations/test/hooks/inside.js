// Runs inside the sandbox. It relays a port on loopback to the test's model, and starts the programs that the test names.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { networkInterfaces } from "node:os";
import { createInterface } from "node:readline";

const [modelSocket, port] = process.argv.slice(2);
if (Object.keys(networkInterfaces()).some((name) => name !== "lo")) throw new Error("This is not isolated.");

const relay = createServer((program) => {
  const model = connect(modelSocket);
  program.on("error", () => model.destroy()).pipe(model);
  model.on("error", () => program.destroy()).pipe(program);
});
await once(relay.listen(Number(port), "127.0.0.1"), "listening");

for await (const line of createInterface(process.stdin)) {
  const { id, command, env } = JSON.parse(line);
  const [file, ...args] = command;
  const child = spawn(file, args, { env: { ...process.env, ...env }, stdio: ["ignore", "pipe", "pipe"] });
  let output = "";
  for (const stream of [child.stdout, child.stderr])
    stream.on("data", (piece) => {
      output += piece;
    });
  child.on("close", (code) => console.log(JSON.stringify({ id, code, output })));
}
process.exit(0);
