import type { RunState, RunToolApprovalItem } from "@openai/agents";
import type { PermitSpec } from "../../index.ts";
import { perform } from "./operations.ts";
import type { AnyAgent, Scope } from "./scope.ts";
import { idOf, inputOf, keyOf, touchesOfCall } from "./tool-calls.ts";

type Decision = { readonly denial: string } | { readonly askedAs: string; readonly note: string | undefined };

function ownerOf(scope: Scope, id: string): Scope {
  const nested = [...scope.nested].find(({ pausedOn }) => pausedOn.includes(id));
  return nested ? ownerOf(nested, id) : scope;
}

/** Some providers use a call id again, and an earlier allow must not cover the later call. The first keeps the id. */
async function uniqueCallId({ settings }: Scope, id: string, key: string): Promise<string> {
  const first = await settings.top.external.operation("call id", () => key, { id: "call id", input: id });
  return first === key ? id : `${id}#${key.slice(-12)}`;
}

/** Asks about one call. The function that it gives applies the deny rules of that later moment to an allow. */
async function ask(owner: Scope, item: RunToolApprovalItem, key: string): Promise<() => Promise<Decision>> {
  const { rawItem } = item;
  const server: unknown = rawItem.providerData?.server_label;
  const askedAs = await uniqueCallId(owner, idOf(rawItem), key);
  const spec: PermitSpec = {
    tool: item.name ?? rawItem.type,
    input: inputOf(rawItem),
    touches: touchesOfCall(rawItem),
    reason: typeof server === "string" ? `It runs on the hosted MCP server "${server}".` : undefined,
    callId: askedAs,
    // The SDK binds an approval to the arguments that the model wrote.
    options: ["allow", "session", "always", "deny"],
  };
  const first = await owner.ctx.permit(spec);
  return async () => {
    const permit = first.behavior === "allow" ? await owner.ctx.permit(spec) : first;
    return permit.behavior === "deny" ? { denial: permit.message } : { askedAs, note: permit.feedback?.text };
  };
}

/** Puts all of a run's interruptions to the policy and the inbox at once, and writes the answers into its state. */
export async function resolveApprovals(scope: Scope, state: RunState<unknown, AnyAgent>): Promise<void> {
  const calls = state.getInterruptions().map((item) => ({ item, owner: ownerOf(scope, idOf(item.rawItem)) }));
  const key = scope.nextKey("approvals");
  const decisions = await perform(scope, "approvals", { key }, async () => {
    const asked = await Promise.all(
      calls.map(({ owner, item }, index) => ask(owner, item, `${key}.${index}`)),
    );
    const decided = await Promise.all(asked.map((decide) => decide()));
    scope.signal.throwIfAborted();
    return decided;
  });
  for (const [index, { item, owner }] of calls.entries()) {
    const decision = decisions[index] as Decision;
    if ("denial" in decision) {
      state.reject(item, { message: decision.denial });
      continue;
    }
    owner.approved.set(keyOf(item.rawItem), decision.askedAs);
    state.approve(item);
    if (decision.note)
      owner.notes.push(`About your call ${idOf(item.rawItem)} of ${item.name}: ${decision.note}`);
  }
}
