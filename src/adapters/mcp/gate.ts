import path from "node:path";
import * as z from "zod/mini";
import { type AgentBody, SealboxError, type Touches } from "../../index.ts";
import { messageOf } from "../../util/errors.ts";
import { validate } from "../../util/validate.ts";
import type { LaunchOptions } from "../program.ts";
import type { Connect } from "./peer.ts";
import { Relay } from "./relay.ts";
import { stdioClient, stdioServer } from "./stdio.ts";
import { serverFolders } from "./touches.ts";
import { type McpTransport, transportClient, transportServer } from "./transport.ts";

/** A server to start, which speaks MCP on its stdin and stdout. No shell is involved. */
export interface McpCommand {
  /** The program to run. */
  readonly command: string;
  /** Its arguments. Default: none. */
  readonly args?: readonly string[] | undefined;
  /** Default: this process's working folder. */
  readonly cwd?: string | undefined;
  /** Its whole environment. Default: this process's, without the `SEALBOX_` variables. */
  readonly env?: Readonly<Record<string, string | undefined>> | undefined;
}

export interface McpGateOptions {
  /** The SERVER of `mcp__SERVER__TOOL`. */
  readonly name: string;
  /** The server behind the gate: a program to start, or a transport that reaches one. */
  readonly server: McpCommand | McpTransport;
  /** The transport to the client whose calls are judged. Default: this process's stdin and stdout. */
  readonly client?: McpTransport | undefined;
  /** Allows the tools that the server lists with `readOnlyHint`, unless a deny or ask rule objects. Default `false`. */
  readonly trustReadOnly?: boolean | undefined;
  /** How long a request waits for its answer. Default: for as long as the client does. */
  readonly timeoutMs?: number | undefined;
  /** How often a waiting call reports progress to the client. Default 5,000. */
  readonly progressMs?: number | undefined;
  /** The files and shell lines of a call. Where it returns `undefined`, they are guessed from the arguments' names. */
  readonly touches?: ((tool: string, input: Record<string, unknown>) => Touches | undefined) | undefined;
}

const isTransport = (given: unknown): given is McpTransport =>
  typeof (given as McpTransport | undefined)?.send === "function";

const commandSchema = z.lazy(() =>
  z.strictObject({
    command: z.string().check(z.minLength(1)),
    args: z._default(z.array(z.string()), []),
    cwd: z._default(z.string(), "."),
    env: z.optional(z.custom<NodeJS.ProcessEnv>((env) => typeof env === "object", "expected an object")),
  }),
);

const optionsSchema = z.lazy(() =>
  z.strictObject({
    name: z
      .string()
      .check(
        z.regex(/^(?=.{1,64}$)[a-z\d-]+(_[a-z\d-]+)*$/i, "expected up to 64 letters, digits, - and single _"),
      ),
    server: z.unknown(),
    client: z.optional(z.custom<McpTransport>(isTransport, "expected a transport of the MCP SDK")),
    trustReadOnly: z._default(z.boolean(), false),
    timeoutMs: z.optional(z.number().check(z.positive())),
    progressMs: z._default(z.number().check(z.positive(), z.lte(3_600_000)), 5000),
    touches: z.optional(
      z.custom<NonNullable<McpGateOptions["touches"]>>(
        (given) => typeof given === "function",
        "expected a function",
      ),
    ),
  }),
);

function launchOptionsOf(server: unknown): LaunchOptions {
  const { cwd, env, ...rest } = validate(commandSchema, server, "server of mcpGate");
  // The store's address may hold a password, and whoever reaches the store can answer requests.
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith("SEALBOX_"));
  return { ...rest, cwd: path.resolve(cwd), env: env ?? Object.fromEntries(inherited) };
}

function serverOf(server: unknown): { connect: Connect; folders: string[] } {
  if (isTransport(server)) return { connect: transportServer(server), folders: [process.cwd()] };
  const options = launchOptionsOf(server);
  return { connect: stdioServer(options), folders: serverFolders(options.cwd, options.args) };
}

/**
 * An agent that stands between one MCP client and one server. Each `tools/call` passes its policy and inbox as
 * `mcp__NAME__TOOL`, and all other messages pass unchanged. It completes when the client leaves and fails when
 * the server does. However it ends, calls that wait never run, and both connections are closed first.
 */
export function mcpGate(options: McpGateOptions): AgentBody<void> {
  const {
    client: clientTransport,
    server: given,
    ...settings
  } = validate(optionsSchema, options, "options of mcpGate");
  const { connect, folders } = serverOf(given);
  return async (ctx) => {
    let end: (ending: { why: string; error?: Error }) => void;
    const ended = new Promise<Parameters<typeof end>[0]>((resolve) => {
      end = resolve;
    });
    const relay: Relay = new Relay(
      ctx,
      { ...settings, folders },
      (message, how) => client.send(message, how),
      (message, how) => server.send(message, how),
    );
    const server = connect({
      message: (value, line) => relay.fromServer(value, line),
      closed: (
        error = new SealboxError("agent_failed", `The MCP server "${settings.name}" closed the connection.`),
      ) => end({ why: error.message, error }),
    });
    const client = (clientTransport ? transportClient(clientTransport) : stdioClient)({
      message: (value, line) => relay.fromClient(value, line),
      closed: (error) => end({ why: "The client has disconnected.", error }),
    });
    const onAbort = (): void => end({ why: `The gate was stopped. ${messageOf(ctx.signal.reason)}` });
    ctx.signal.addEventListener("abort", onAbort);
    const { why, error } = await ended;
    ctx.signal.removeEventListener("abort", onAbort);
    relay.stop(why);
    await server.close();
    relay.failOpenRequests(why);
    await client.close();
    if (error) throw error;
  };
}
