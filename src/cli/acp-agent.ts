import type { Context } from "../runtime/api/types.ts";
import { SealboxError } from "../util/errors.ts";

interface Input {
  readonly command: string;
  readonly args: string[];
  readonly cwd: string;
  readonly prompt: string;
}

interface Adapter {
  acpAgent(options: Omit<Input, "prompt">): (ctx: Context<string>) => Promise<unknown>;
}

// The entry is imported through a variable, because the type checker cannot follow it without the optional SDK.
const ADAPTER = "../adapters/acp/index.js";

const { acpAgent } = (await import(ADAPTER).catch((error: unknown) => {
  throw new SealboxError(
    "not_found",
    '--acp needs the protocol\'s SDK. Run "npm install @agentclientprotocol/sdk"',
    { cause: error },
  );
})) as Adapter;

/** The agent behind `sealbox spawn --acp`. */
export default function acp(ctx: Context<Input>): Promise<unknown> {
  const { prompt, ...program } = ctx.input;
  const prompted = new Proxy(ctx, {
    get: (target, key) => (key === "input" ? prompt : Reflect.get(target, key)),
  });
  return acpAgent(program)(prompted as Context as Context<string>);
}
