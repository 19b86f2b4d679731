import * as z from "zod/mini";
import { inboxesSchema, personSchema } from "../util/names.ts";
import { validate } from "../util/validate.ts";
import type { GatewayOptions } from "./types.ts";

const objectWith = (method: string, what: string): z.ZodMiniType =>
  z.custom((value) => typeof (value as Record<string, unknown>)?.[method] === "function", `expected ${what}`);

const schema = z.lazy(() => {
  const callback = z.custom((value) => typeof value === "function", "expected a function");
  const id = z.string().check(z.minLength(1));
  return z.strictObject({
    client: objectWith("sessions", "a client, such as localClient(runtime)"),
    channel: objectWith("post", "a channel, such as chatSdkChannel(chat)").check(
      z.refine(
        (channel) => Number((channel as { maxLength?: unknown }).maxLength) >= 1000,
        "its maxLength must be at least 1000",
      ),
    ),
    people: z.array(
      z.union(
        [id, z.strictObject({ id, by: z.optional(personSchema), inboxes: z.optional(inboxesSchema) })],
        "expected an id, or { id, by, inboxes }",
      ),
      'expected the ids of those who may answer, such as ["telegram:42"]',
    ),
    mode: z.optional(z.enum(["two-way", "outbound", "disabled"])),
    onMessage: z.optional(callback),
    store: z.optional(objectWith("write", "a store")),
    scope: z.optional(z.string().check(z.minLength(1))),
    name: z.optional(z.string().check(z.minLength(1))),
    pollMs: z.optional(z.number().check(z.positive())),
    clock: z.optional(objectWith("setTimer", "a clock")),
    onError: z.optional(callback),
  });
});

export function checkOptions(options: GatewayOptions): void {
  validate(schema, options, "gateway options");
}
