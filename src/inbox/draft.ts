import * as z from "zod/mini";
import { signalSchema } from "../mailbox/mailbox.ts";
import {
  type InboxRequest,
  type Question,
  questionSchema,
  touchesSchema,
} from "../mailbox/request-schema.ts";
import { SealboxError } from "../util/errors.ts";
import { copyJson, defined, type JsonLimits } from "../util/json.ts";
import { clip } from "../util/text.ts";
import { shapeOf, validate } from "../util/validate.ts";
import { previewOf } from "../views/preview.ts";
import { answerProblem } from "./answers.ts";
import type { PermitSpec, RequestSpec } from "./types.ts";

/** The part of a request that its asker decides. */
export type Draft = Pick<
  InboxRequest,
  | "kind"
  | "title"
  | "body"
  | "preview"
  | "why"
  | "options"
  | "response_capability"
  | "data"
  | "tool"
  | "input"
  | "touches"
  | "call_id"
  | "asked_by"
  | "execution"
  | "questions"
  | "path"
  | "writable"
>;

const OPTIONS = ["allow", "edit", "session", "always", "deny"] as const;
const TITLE = 200;

const commonSchema = z.lazy(() =>
  z.object({
    title: z.optional(z.string()),
    data: z.optional(z.unknown()),
    signal: z.optional(signalSchema),
    timeoutMs: z.optional(z.union([z.number().check(z.nonnegative()), z.literal(Infinity)])),
  }),
);

/** Compiled, because it checks every tool call. */
export const permitSchema = z.lazy(() =>
  z.compile(
    z.strictObject({
      ...shapeOf(commonSchema),
      tool: z.string().check(z.minLength(1), z.maxLength(TITLE)),
      input: z.optional(z.unknown()),
      touches: z.optional(touchesSchema),
      callId: z.optional(z.string().check(z.minLength(1))),
      reason: z.optional(z.string()),
      options: z.optional(z.array(z.enum(OPTIONS))),
      force: z.optional(z.boolean()),
      harmless: z.optional(z.boolean()),
    }),
  ),
);

const specSchema = z.lazy(() => {
  const common = shapeOf(commonSchema);
  const body = z.optional(z.string());
  return z.compile(
    z.discriminatedUnion("kind", [
      z.strictObject({ ...shapeOf(permitSchema), kind: z.literal("approval") }),
      z.strictObject({
        ...common,
        kind: z.literal("question"),
        body,
        questions: z.array(z.strictObject(shapeOf(questionSchema))).check(z.minLength(1)),
        response_capability: z.optional(z.enum(["live", "message"])),
      }),
      z.strictObject({
        ...common,
        kind: z.literal("plan"),
        title: z.string().check(z.minLength(1)),
        body,
        options: z.optional(z.array(z.string())),
      }),
      z.strictObject({
        ...common,
        kind: z.literal("directory"),
        body,
        path: z.string().check(z.minLength(1)),
        writable: z.optional(z.boolean()),
      }),
      z.strictObject({
        ...common,
        kind: z.literal("notification"),
        title: z.string().check(z.minLength(1)),
        body,
      }),
    ]),
  );
});

function checkQuestions(questions: readonly Question[]): void {
  const ids = new Set<string>();
  for (const question of questions) {
    const { id, options = [], allow_text, initial } = question;
    const problem =
      (ids.has(id) && "its id is used twice; give each question its own") ||
      (new Set(options.map(({ label }) => label)).size < options.length &&
        "two options have the same label") ||
      (options.length === 0 && allow_text === false && "it takes neither an option nor text; add options") ||
      (initial !== undefined && initial.length > 0 && answerProblem(question, initial));
    if (problem) throw new SealboxError("invalid", `Question "${id}" cannot be asked: ${problem}.`);
    ids.add(id);
  }
}

export function approvalDraft(
  spec: PermitSpec,
  why: string,
  askedBy: InboxRequest["asked_by"],
  limits: JsonLimits,
): Draft {
  const what = `The request to use ${spec.tool}`;
  const { body, data } = copyJson({ body: spec.reason ?? "", data: spec.data }, what, limits, {
    frozen: true,
  });
  const input = copyJson(spec.input, `The input of ${spec.tool}`, limits, { exact: true, frozen: true });
  return defined({
    kind: "approval",
    title: clip(spec.title ?? spec.tool, TITLE),
    body,
    preview: previewOf(input),
    why,
    options: Object.freeze(spec.options ? [...spec.options] : [...OPTIONS]),
    response_capability: "live",
    data,
    tool: spec.tool,
    input,
    touches: spec.touches && copyJson(spec.touches, what, limits, { frozen: true }),
    call_id: spec.callId,
    asked_by: askedBy,
  });
}

/** Checks a request and copies it, so that what is shown cannot change afterwards. */
export function draftOf(given: RequestSpec, limits: JsonLimits): Draft {
  const { signal: _, timeoutMs: __, ...parsed } = validate(specSchema, given, "request");
  if (parsed.kind === "approval") return approvalDraft(parsed, "The host asks.", "force", limits);
  const spec = copyJson(parsed, `The ${parsed.kind}`, limits, { frozen: true });
  const make = (title: string, shown: string, why: string, more?: Partial<Draft>): Draft =>
    defined({
      kind: spec.kind,
      title: clip(spec.title ?? title, TITLE),
      body: spec.body ?? "",
      preview: previewOf(shown),
      why,
      options: [],
      response_capability: "live",
      data: spec.data,
      ...more,
    });
  switch (spec.kind) {
    case "question": {
      const { questions, response_capability = "live" } = spec;
      checkQuestions(questions);
      const first = (questions[0] as Question).text;
      return make(first, first, "No rule answers a question.", { questions, response_capability });
    }
    case "plan":
      return make("", spec.body ?? "", "No rule approves a plan.", { options: spec.options ?? [] });
    case "directory": {
      const { path, writable = false } = spec;
      const title = `${writable ? "Read and write" : "Read"} ${path}`;
      return make(title, path, "No rule grants a directory.", { path, writable });
    }
    case "notification":
      return make("", spec.body ?? "", "Nobody waits for an answer.");
  }
}
