import { accessSync, constants } from "node:fs";
import { homedir } from "node:os";
import path from "node:path";
import { mcpGate } from "../../adapters/mcp/index.ts";
import type { McpTransport } from "../../adapters/mcp/transport.ts";
import { storeClient } from "../../client/store.ts";
import { openRuntime } from "../../runtime/host/open.ts";
import { messageOf, noop, SealboxError } from "../../util/errors.ts";
import { randomIds } from "../../util/ids.ts";
import { userName } from "../../util/user-name.ts";
import { applyApprove } from "../hosting/unattended.ts";
import { defaultName, headersOf, type McpFlags, misnamedRules, urlOf } from "../input/mcp-flags.ts";
import { policyOf } from "../input/policy-flags.ts";
import { exitCodeOf, fail, note, readers, shellQuote, usage } from "../output/print.ts";
import { openStore, type StoreLocation, storeExists, storeLocationOf } from "../workspace/store-location.ts";

interface ClientSdk {
  StreamableHTTPClientTransport: new (url: URL, options: { requestInit: RequestInit }) => McpTransport;
}

// The entry is imported through a variable, because the type checker cannot follow it without the optional SDK.
const SDK = "@modelcontextprotocol/client";

async function remoteServer(url: URL, headers: Record<string, string>): Promise<McpTransport> {
  const sdk = (await import(SDK).catch((cause: unknown) => {
    throw new SealboxError("not_found", `--url needs the protocol's SDK. Install ${SDK} beside sealbox.`, {
      cause,
    });
  })) as ClientSdk;
  return new sdk.StreamableHTTPClientTransport(url, { requestInit: { headers } });
}

/** An MCP client starts the gate without a shell, so the gate expands `~` itself. */
const expandHome = (file: string): string => file.replace(/^~(?=[\\/]|$)/, homedir);

function enter(folder: string): void {
  try {
    process.chdir(expandHome(folder));
  } catch (error) {
    usage(`--cwd takes a folder that exists. ${messageOf(error)}`);
  }
}

function isWorkingFolder(folder: string): boolean {
  try {
    accessSync(folder, constants.W_OK);
    return folder !== path.dirname(folder);
  } catch {
    return false;
  }
}

/** Finds the store as every verb does, but allows for a desktop client that starts the gate in `/` or a system folder. */
function locationOf({ store, scope }: McpFlags): StoreLocation {
  const location = storeLocationOf({ store: store && expandHome(store), scope });
  if (store || storeExists(location) || isWorkingFolder(process.cwd())) return location;
  return storeLocationOf({ store: path.join(homedir(), ".sealbox"), scope });
}

/** The command that shows this gate's requests from any folder. A PostgreSQL URL is never printed. */
function inboxCommand({ store, scope }: StoreLocation): string {
  const where = path.isAbsolute(store) ? shellQuote(store) : "URL";
  return `sealbox inbox --store ${where}${scope === "default" ? "" : ` --scope ${shellQuote(scope)}`}`;
}

async function serve(words: string[], flags: McpFlags): Promise<number> {
  const [command, ...args] = words;
  if ((command === undefined) === (flags.url === undefined))
    usage("Give either the server's command after --, or its address with --url.");
  if (flags.header && command !== undefined) usage("--header goes with --url.");
  if (flags.cwd !== undefined) enter(flags.cwd);
  const url = flags.url === undefined ? undefined : urlOf(flags.url);
  const name = flags.name ?? defaultName(url ?? words);
  const policy = policyOf({ ...flags, policy: flags.policy?.map(expandHome) });
  const gate = mcpGate({
    name,
    server: url
      ? await remoteServer(url, headersOf(flags.header ?? []))
      : { command: command as string, args },
    trustReadOnly: flags.trustReadOnly,
    timeoutMs: flags.timeout,
  });
  for (const warning of misnamedRules(policy, name)) note(`sealbox: ${warning}`);
  const location = locationOf(flags);
  const { scope } = location;
  const store = await openStore(location);
  try {
    const id = randomIds("mcp");
    const onError = (error: unknown): void => note(`sealbox: ${messageOf(error)}`);
    const runtime = await openRuntime({ store, scope, session: id, policy, record: flags.record, onError });
    note(`sealbox: tools are judged as mcp__${name}__TOOL in ${id}. To answer: ${inboxCommand(location)}`);
    applyApprove(runtime, flags.approve, (request) =>
      note(`sealbox: ${request.title} waits as ${request.id}.`),
    );
    let wasUsed = false;
    const onCall = (): void => {
      wasUsed = true;
    };
    runtime.mailbox.subscribe(onCall, {
      kinds: ["tool_call_started", "tool_call_denied", "request_opened"],
    });
    const agent = runtime.spawn(gate, { id, type: "mcp", label: name, by: userName() });
    let wasSignalled = false;
    for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
      process.on(signal, () => {
        wasSignalled = true;
        agent.cancel(`Stopped by ${signal}.`);
      });
    }
    // The gate notices by itself that its client is gone, and has to end its server before this process exits.
    readers.on("gone", noop);
    const { status, error, reason } = await agent.wait();
    await runtime.close();
    // MCP clients start every configured server, some twice, so a session in which no tool was called is deleted.
    if (!wasUsed) await storeClient(store, { scope }).session(id).delete().catch(onError);
    if (status === "completed" || wasSignalled) return 0;
    note(`sealbox: ${error ?? reason ?? "The gate was cancelled."}`);
    return 1;
  } finally {
    await store.close();
  }
}

/** Reports its own failure, since stdout is the client's even where the server's arguments hold `--json`. */
export function mcp(words: string[], flags: McpFlags): Promise<number> {
  return serve(words, flags).catch((error: unknown) => {
    fail(error);
    return exitCodeOf(error);
  });
}
