import * as z from "zod/mini";
import type { Describes } from "./describes.ts";

export const errorInfoSchema = z.lazy(() =>
  z.object({
    name: z.string(),
    message: z.string(),
    code: z.optional(z.union([z.string(), z.number()])),
    stack: z.optional(z.string()),
  }),
);

/** An error, and then its causes. */
export const errorChainSchema = z.lazy(() => z.readonly(z.array(errorInfoSchema)));

export const promptItemSchema = z.lazy(() =>
  z.union([
    z.object({ from: z.int().check(z.nonnegative()), count: z.int().check(z.positive()) }),
    z.object({ number: z.int().check(z.nonnegative()), message: z.unknown() }),
  ]),
);

/** One error of a chain of causes. */
export interface ErrorInfo {
  readonly name: string;
  readonly message: string;
  readonly code?: string | number | undefined;
  /** Its stack frames. Only with `record`. */
  readonly stack?: string | undefined;
}

/**
 * An agent's prompts hold each distinct message once. The messages are numbered as they first appear, and
 * `{ from, count }` stands for a run of earlier ones.
 */
export type PromptItem =
  { readonly from: number; readonly count: number } | { readonly number: number; readonly message: unknown };

true satisfies Describes<typeof errorInfoSchema, ErrorInfo>;
true satisfies Describes<typeof promptItemSchema, PromptItem>;

export type TextChannel = "answer" | "thought";

export type ModelPart =
  | { readonly type: "text" | "reasoning"; readonly text: string }
  | {
      readonly type: "tool_call";
      readonly id?: string | undefined;
      readonly name: string;
      readonly input: unknown;
    }
  | {
      readonly type: "tool_result";
      readonly id?: string | undefined;
      readonly name?: string | undefined;
      readonly result: unknown;
    }
  /** A file is only named. Its bytes are not recorded. */
  | { readonly type: "file"; readonly name?: string | undefined; readonly media_type?: string | undefined }
  | { readonly type: "other"; readonly data: unknown };

/** One message of a conversation with a model, in a form that is the same for every provider. */
export interface ModelMessage {
  /** `system`, `user`, `assistant` or `tool`. */
  readonly role: string;
  readonly content: string | readonly ModelPart[];
}
