/**
 * Which folder of src may import which. `npm run lint` holds every import to this table, types included.
 *
 * A row gives a folder and the folders that it may import besides itself. It may name only rows above
 * it, so imports run one way. Each folder needs a row, and "." is the files directly in src.
 */
const BASE = ["util", "mailbox", "views", "schedules"];
const BELOW_RUNTIME = [...BASE, "record", "pricing", "policy", "inbox", "store"];
/** Each may import those before it. */
const RUNTIME = [
  "runtime/kernel/parts",
  "runtime/kernel",
  "runtime/budgets",
  "runtime/journal",
  "runtime/verbs",
  "runtime/api",
  "runtime/host",
];
const OVER_CLIENT = [...BASE, "client"];
const WEB = [...OVER_CLIENT, "ui", "ui/web/parts", "ui/web/data"];
const LIBRARY = [
  ...BELOW_RUNTIME,
  ...RUNTIME,
  ...[
    "policy/settings",
    "runtime/host/worker",
    "store/sqlite",
    "store/postgres",
    "client",
    "server",
    "chat",
    "ui",
    "ui/terminal",
    "ui/web",
    "testing",
    "testing/replay",
    ".",
  ],
];
const FRONT_END = [...BASE, "server", "front-end"];
const ADAPTER = [".", "util", "mailbox", "pricing", "policy", "adapters", "adapters/providers"];
const HOOKS = ["adapters/hooks/programs", "adapters/hooks"];

export const LAYERS = {
  util: [],
  mailbox: ["util"],
  views: ["util", "mailbox"],
  schedules: ["util", "mailbox", "views"],
  pricing: ["util", "mailbox"],
  record: ["util", "mailbox"],
  policy: BASE,
  "policy/settings": [...BASE, "policy"],
  inbox: [...BASE, "policy"],
  store: BASE,
  "store/migrations": [...BASE, "store"],
  "store/sqlite": [...BASE, "store", "store/migrations"],
  "store/postgres": [...BASE, "store", "store/migrations"],

  ...Object.fromEntries(
    RUNTIME.map((folder, index) => [folder, [...BELOW_RUNTIME, ...RUNTIME.slice(0, index)]]),
  ),

  client: [...BELOW_RUNTIME, ...RUNTIME],
  "runtime/host/worker": [...BELOW_RUNTIME, ...RUNTIME, "client"],
  "testing/replay": [...BELOW_RUNTIME, ...RUNTIME],
  testing: [...BASE, "pricing", "policy", "inbox", ...RUNTIME, "testing/replay"],
  ".": [...BELOW_RUNTIME, ...RUNTIME, "runtime/host/worker", "policy/settings", "client"],
  server: OVER_CLIENT,
  "front-end": [...OVER_CLIENT, "server"],
  chat: OVER_CLIENT,
  ui: OVER_CLIENT,
  "ui/terminal": [...OVER_CLIENT, "ui"],
  "ui/web/parts": [...OVER_CLIENT, "ui"],
  "ui/web/data": [...OVER_CLIENT, "ui/web/parts"],
  "ui/web/requests": WEB,
  "ui/web/agents": WEB,
  "ui/web/team": [...WEB, "ui/web/agents"],
  "ui/web/scope": [...WEB, "ui/web/requests"],
  "ui/web": [...WEB, "ui/web/requests", "ui/web/agents", "ui/web/team", "ui/web/scope"],
  "ui/web/page": [...WEB, "ui/web/scope", "ui/web"],

  adapters: [".", "util", "pricing", "policy"],
  "adapters/providers": [".", "util", "mailbox", "pricing"],
  "adapters/acp": ADAPTER,
  "adapters/ag-ui": FRONT_END,
  "adapters/ai-sdk/ui": FRONT_END,
  "adapters/ai-sdk/built-ins": ADAPTER,
  "adapters/ai-sdk/run": [...ADAPTER, "adapters/ai-sdk/built-ins"],
  "adapters/ai-sdk/agents": [...ADAPTER, "adapters/ai-sdk/built-ins", "adapters/ai-sdk/run"],
  "adapters/ai-sdk": [
    ".",
    "front-end",
    "adapters/ai-sdk/ui",
    "adapters/ai-sdk/built-ins",
    "adapters/ai-sdk/run",
    "adapters/ai-sdk/agents",
  ],
  "adapters/claude": ADAPTER,
  "adapters/langgraph": ADAPTER,
  "adapters/mcp": ADAPTER,
  "adapters/openai-agents": ADAPTER,
  "adapters/otel": [...ADAPTER, "views"],
  "adapters/usage": ADAPTER,
  // A hook runs at every tool call, so only its session's host loads the library.
  "adapters/hooks/programs": [],
  "adapters/hooks": ["util", "adapters/hooks/programs"],
  "adapters/hooks/calls": ["util", "policy", ...HOOKS, "adapters", "adapters/claude", "adapters/mcp"],
  "adapters/hooks/host": [
    ...BELOW_RUNTIME,
    ...RUNTIME,
    ...HOOKS,
    "policy/settings",
    "adapters",
    "adapters/claude",
    "adapters/usage",
    "adapters/hooks/calls",
  ],

  "cli/output": LIBRARY,
  "cli/input": [...LIBRARY, "cli/output"],
  "cli/workspace": [...LIBRARY, "cli/output", "cli/input"],
  "cli/hosting": [...LIBRARY, "cli/output", "cli/input", "cli/workspace"],
  "cli/hook": ["util", ...HOOKS, "cli/output", "cli/input"],
  "cli/commands": [
    ...LIBRARY,
    ...HOOKS,
    "cli/hook",
    "adapters/mcp",
    "cli/output",
    "cli/input",
    "cli/workspace",
    "cli/hosting",
  ],
  "cli/syntax": [...LIBRARY, "cli/input", "cli/commands"],
  cli: [
    ...LIBRARY,
    ...HOOKS,
    "cli/hook",
    "adapters/hooks/host",
    "cli/output",
    "cli/input",
    "cli/workspace",
    "cli/hosting",
    "cli/commands",
    "cli/syntax",
  ],
};
