import type { ErrorInfo } from "../../mailbox/record-schema.ts";
import { messageOf } from "../../util/errors.ts";
import { clip } from "../../util/text.ts";
import type { Agent } from "./agent.ts";
import { StopReason } from "./parts/status.ts";
import { stopAgents } from "./stopping.ts";

const MAX_ERROR_LENGTH = 2000;

/** Stops an agent that is still active as `failed`, and cancels its attached descendants. */
export function failAgent(
  agent: Agent,
  error: unknown,
  text: string = messageOf(error),
  causes?: readonly ErrorInfo[],
): void {
  if (!agent.active) return;
  const ending = {
    status: "failed",
    error: clip(text, MAX_ERROR_LENGTH),
    ...(causes && { causes }),
  } as const;
  const reason = `Agent "${agent.id}" failed: ${ending.error}`;
  agent.body.recordThrow(error);
  stopAgents([agent], { ending, below: { status: "cancelled", reason }, reason: new StopReason(reason) });
}
