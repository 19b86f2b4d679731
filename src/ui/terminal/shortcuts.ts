import type { Answer, InboxRequest } from "../../mailbox/request-schema.ts";
import { isRecord } from "../../util/json.ts";
import { visibleLine } from "../../util/text.ts";
import { parseTypedJson } from "../../util/typed-json.ts";
import { offers, plural } from "../../views/format.ts";
import { formatCoverage, summaryOf } from "../../views/grants.ts";
import { TextField } from "./text-field.ts";

/** `denyAll` holds the ids that the person was shown. */
export type Choice = Answer | "dismiss" | "reveal" | { readonly denyAll: readonly string[] };

export interface TextPrompt {
  readonly prompt: string;
  readonly field: TextField;
  /** May throw, to say what is wrong with the text. */
  readonly answer: (text: string) => Answer;
}

/** A second step, shown in place of the request. None of its keys is the one that opens it. */
export interface Confirmation {
  readonly title: string;
  readonly paragraphs: readonly string[];
  readonly shortcuts: readonly Shortcut[];
}

export type Shortcut = readonly [
  key: string,
  label: string,
  action: Choice | (() => TextPrompt | Confirmation),
];

const ALLOW = { behavior: "allow" } as const;

const when = (condition: unknown, shortcut: Shortcut): Shortcut[] => (condition ? [shortcut] : []);

function editInput({ input }: InboxRequest): TextPrompt {
  const fields = isRecord(input) ? input : {};
  return typeof fields.command === "string"
    ? {
        prompt: "command: ",
        field: new TextField(fields.command),
        answer: (command) => ({ ...ALLOW, updatedInput: { ...fields, command } }),
      }
    : {
        prompt: "JSON: ",
        field: new TextField(JSON.stringify(input)),
        answer: (json) => ({ ...ALLOW, updatedInput: parseTypedJson(json) }),
      };
}

function confirmRemembering(
  request: InboxRequest,
  remember: "session" | "schedule" | "always",
): Confirmation {
  const spans = {
    session: "for the rest of this session",
    schedule: `in every run of schedule "${request.schedule}"`,
    always: "always, in every session",
  };
  const { exact, suggested } = request.saves ?? {};
  return {
    title: `Allow ${spans[remember]}?`,
    paragraphs: [
      // A request that an earlier version opened does not say what it saves.
      `y  ${exact ? formatCoverage(exact) : `exactly ${summaryOf(request)}`}`,
      ...(suggested ? [`r  ${formatCoverage(suggested)}`] : []),
    ],
    shortcuts: [
      ["y", "this call", { ...ALLOW, remember }],
      ...when(suggested, ["r", "the rule", { ...ALLOW, remember, rule: suggested?.rule }]),
    ],
  };
}

function confirmDenyingAll(pending: readonly InboxRequest[]): Confirmation {
  const requests = pending.filter(({ kind }) => kind !== "notification");
  return {
    title: `Deny ${plural(requests.length, "request")}?`,
    paragraphs: requests.map(summaryOf),
    shortcuts: [["y", "deny all", { denyAll: requests.map(({ id }) => id) }]],
  };
}

function textAnswer(
  prompt: string,
  initial: string | undefined,
  answer: TextPrompt["answer"],
): () => TextPrompt {
  return () => ({ prompt, field: new TextField(initial), answer });
}

/** The keys that answer `request`, which is one of `pending`. */
export function shortcutsOf(request: InboxRequest, pending: readonly InboxRequest[] = []): Shortcut[] {
  const reveal = when(request.masked, ["v", "reveal", "reveal"]);
  const denials: Shortcut[] = [
    ["n", "deny", { behavior: "deny" }],
    ["m", "deny, say why", textAnswer("why: ", "", (message) => ({ behavior: "deny", message }))],
    ["x", "deny and cancel", { behavior: "deny", cancel_agent: true }],
    ["N", "deny all", () => confirmDenyingAll(pending)],
  ];
  switch (request.kind) {
    case "approval":
      return [
        ...when(offers(request, "allow"), ["y", "allow", ALLOW]),
        ...when(offers(request, "session"), [
          "s",
          "this session",
          () => confirmRemembering(request, "session"),
        ]),
        ...when(offers(request, "schedule"), [
          "S",
          "this schedule",
          () => confirmRemembering(request, "schedule"),
        ]),
        ...when(offers(request, "always"), ["a", "always", () => confirmRemembering(request, "always")]),
        ...when(offers(request, "edit"), ["e", "edit", () => editInput(request)]),
        ...when(offers(request, "allow"), [
          "t",
          "allow, tell",
          textAnswer("tell it: ", "", (message) => ({ ...ALLOW, message })),
        ]),
        ...denials,
        ...reveal,
      ];
    case "plan":
      return [
        ["y", "approve", ALLOW],
        ...request.options
          .slice(0, 9)
          .map((mode, i): Shortcut => [`${i + 1}`, visibleLine(mode), { ...ALLOW, mode }]),
        ...denials,
        ...reveal,
      ];
    case "directory":
      return [
        ["y", "allow", ALLOW],
        ...when(request.writable, ["r", "read-only", { ...ALLOW, writable: false }]),
        ["e", "other path", textAnswer("path: ", request.path, (path) => ({ ...ALLOW, path: path.trim() }))],
        ...denials,
        ...reveal,
      ];
    default:
      return [["y", "dismiss", "dismiss"], ...reveal];
  }
}
