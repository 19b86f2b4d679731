import type {
  CreateElicitationRequest,
  CreateElicitationResponse,
  ElicitationContentValue,
  ElicitationSchema,
  EnumOption,
} from "@agentclientprotocol/sdk/unstable";
import type { Context, Question } from "../../index.ts";

interface Choices {
  readonly enum?: readonly string[] | null;
  readonly oneOf?: readonly EnumOption[] | null;
  readonly anyOf?: readonly EnumOption[] | null;
}

/** What is read of the protocol's several kinds of property. */
interface Field extends Choices {
  readonly type: string;
  readonly title?: string | null;
  readonly description?: string | null;
  readonly default?: ElicitationContentValue | null;
  readonly items?: Choices;
}

/** The inbox takes no blank text, so this stands for an optional field that is left out. */
const NO_ANSWER = "(none)";

const YES_OR_NO: readonly EnumOption[] = [
  { const: "true", title: "Yes" },
  { const: "false", title: "No" },
];

function choicesOf(field: Field): readonly EnumOption[] {
  if (field.type === "boolean") return YES_OR_NO;
  const { oneOf, anyOf, enum: values } = field.items ?? field;
  return oneOf ?? anyOf ?? values?.map((value) => ({ const: value, title: value })) ?? [];
}

function questionOf(id: string, field: Field, required: boolean): Question {
  const choices = choicesOf(field);
  const labelOf = (value: unknown): string =>
    choices.find((choice) => choice.const === String(value))?.title ?? String(value);
  const multi = field.type === "array";
  const options = choices.map(({ title, description }) => ({
    label: title,
    description: description ?? undefined,
  }));
  if (!required && !multi && options.length > 0) options.push({ label: NO_ANSWER, description: undefined });
  const blank = required ? undefined : multi ? [] : NO_ANSWER;
  const given = field.default ?? undefined;
  return {
    id,
    text: field.description || field.title || id,
    header: field.title ?? undefined,
    options,
    multi,
    initial: given === undefined ? blank : Array.isArray(given) ? given.map(labelOf) : labelOf(given),
  };
}

/** `undefined` if the text is not of the field's type. */
function valueFor(field: Field, answer: string | readonly string[]): ElicitationContentValue | undefined {
  const choices = choicesOf(field);
  const values = [answer].flat().map((label) => choices.find(({ title }) => title === label)?.const ?? label);
  if (field.type === "array") return values;
  if (field.type === "boolean") return values[0] === "true";
  if (field.type !== "number" && field.type !== "integer") return values[0];
  const number = Number(values[0]);
  return (field.type === "integer" ? Number.isInteger : Number.isFinite)(number) ? number : undefined;
}

/** Puts a form in the inbox as questions, and asks again while an answer is not a number that should be. */
export async function askForm(
  ctx: Context | undefined,
  request: CreateElicitationRequest,
  signal: AbortSignal,
): Promise<CreateElicitationResponse> {
  if (!ctx || request.mode !== "form") return { action: "decline" };
  const { properties = {}, required } = request.requestedSchema as ElicitationSchema;
  const fields = Object.entries(properties) as [string, Field][];
  const questions = fields.map(([id, field]) => questionOf(id, field, required?.includes(id) ?? false));
  if (fields.length === 0)
    questions.push({ id: "go_on", text: "Go on?", options: [{ label: "Yes" }], initial: "Yes" });
  for (let body = ""; ; ) {
    const title = request.message || undefined;
    const answer = await ctx.request({
      kind: "question",
      title,
      body: body + request.message,
      questions,
      signal,
    });
    if (answer.behavior === "deny") return { action: ctx.signal.aborted ? "cancel" : "decline" };
    const values = fields
      .filter(([id]) => answer.answers[id] !== NO_ANSWER)
      .map(([id, field]) => [id, valueFor(field, answer.answers[id] ?? "")] as const);
    const wrong = values.find(([, value]) => value === undefined)?.[0];
    if (wrong === undefined) return { action: "accept", content: Object.fromEntries(values) };
    body = `"${wrong}" takes ${properties[wrong]?.type === "integer" ? "a whole number" : "a number"}.\n`;
  }
}
