import * as z from "zod/mini";
import { attachmentsSchema, clientToolsSchema } from "../mailbox/attachment-schema.ts";
import { requestStatusSchema } from "../mailbox/request-schema.ts";
import { CATCH_UPS, OVERLAPS } from "../schedules/types.ts";
import { shapeOf } from "../util/validate.ts";
import { COST_GROUPS } from "../views/cost-report.ts";
import { SESSION_STATUSES } from "../views/summary.ts";
import { spawnBody } from "./spawn-body.ts";

export const text = z.lazy(() => z.optional(z.string()));

export const count = z.lazy(() =>
  z.pipe(z.string().check(z.regex(/^\d{1,15}$/, "expected a whole number from 0 up")), z.transform(Number)),
);

const time = z.lazy(() => {
  const epochMs = z.string().check(z.regex(/^-?\d{1,15}(\.\d+)?$/, "expected epoch milliseconds"));
  return z.optional(z.pipe(epochMs, z.transform(Number)));
});

export const requestQuery = z.lazy(() =>
  z.object({
    status: z.optional(requestStatusSchema),
    session: text,
    agent_id: text,
    under: text,
    inbox: text,
    visibility: z.optional(z.enum(["inline", "inbox"])),
    since: time,
    until: time,
    mine: z.optional(z.literal("true")),
    limit: z.optional(count),
    after: text,
  }),
);
export const approvalQuery = z.lazy(() =>
  z.object({
    since: time,
    until: time,
    session: text,
    inbox: text,
    format: z.optional(z.enum(["json", "csv"])),
  }),
);
export const sessionQuery = z.lazy(() =>
  z.object({
    status: z.optional(z.enum(SESSION_STATUSES)),
    search: text,
    order: z.optional(z.enum(["oldest", "newest"])),
    limit: z.optional(count),
    after: text,
  }),
);
export const costQuery = z.lazy(() => {
  const by = z.optional(z.enum(COST_GROUPS));
  return z.object({ by, since: time, until: time, session: text, under: text, tag: text });
});
export const pageQuery = z.lazy(() => z.object({ after: z.optional(count), limit: z.optional(count) }));
export const deleteQuery = z.lazy(() => z.object({ erase: z.optional(z.enum(["true", "false"])) }));
export const waitQuery = z.lazy(() => z.object({ timeout_ms: z.optional(count) }));
export const mailBody = z.lazy(() =>
  z.strictObject({
    text: z.string(),
    attachments: z.optional(attachmentsSchema),
    key: text,
    replaces: text,
    tools: z.optional(clientToolsSchema),
  }),
);
export const postBody = z.lazy(() =>
  z.strictObject({ topic: z.string(), data: z.optional(z.unknown()), key: text }),
);
export const listQuery = z.lazy(() => z.object({ after: text, limit: z.optional(count) }));

export const scheduleBody = z.lazy(() => {
  const { name: agent, enqueue: _, ...options } = shapeOf(spawnBody);
  const [overlap, catch_up] = [z.optional(z.enum(OVERLAPS)), z.optional(z.enum(CATCH_UPS))];
  return z.strictObject({ ...options, agent, cron: z.string(), time_zone: text, overlap, catch_up });
});
