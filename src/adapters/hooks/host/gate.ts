// The events that decide something. The runtime's policy and inbox do the deciding.
import path from "node:path";

import { EXPIRED } from "../../../inbox/refusals.ts";
import { type CompiledPolicy, compilePolicy } from "../../../policy/compile.ts";
import { readPolicies } from "../../../policy/settings/load.ts";
import { mergePolicies } from "../../../policy/settings/merge.ts";
import type { Context, Runtime } from "../../../runtime/api/types.ts";
import { canonicalJson } from "../../../util/json.ts";
import { askPermission } from "../../claude/approvals.ts";
import { stringsIn } from "../../touches.ts";
import { callsForPeople, decidingCall, judgedCall, respelled, verdictOn } from "../calls/index.ts";
import { type JudgedCall, movedTo, type NamedCall } from "../calls/judged-call.ts";
import { mentionedFiles } from "../calls/mentions.ts";
import type { HookMessage, HostJob } from "../channel.ts";
import { fieldsOf, textOf } from "../fields.ts";
import type { HookOutcome } from "../programs/types.ts";
import { inputKeyOf, type OpenCall, type OpenCalls } from "./open-calls.ts";

export const WITHDRAWN: HookOutcome = {
  decision: "undecided",
  why: "The request in sealbox's inbox was withdrawn.",
};

interface Limits {
  readonly signal: AbortSignal;
  readonly timeoutMs: number;
}

/** Claude Code takes an allow for these only together with their input. */
const CLAUDE_DIALOGS = new Set(["AskUserQuestion", "ExitPlanMode"]);

export class Gate {
  readonly #runtime: Runtime;
  readonly #job: Pick<HostJob, "program" | "cwd">;
  readonly #calls: OpenCalls;
  readonly #now: () => number;
  #policy: { readonly key: string; readonly compiled: CompiledPolicy } | undefined;

  constructor(runtime: Runtime, job: Pick<HostJob, "program" | "cwd">, calls: OpenCalls, now: () => number) {
    this.#runtime = runtime;
    this.#job = job;
    this.#calls = calls;
    this.#now = now;
  }

  /** Applies deny, ask and approval rules to a call that is about to run. It grants nothing: the program's own checks follow. */
  async beforeTool(ctx: Context, message: HookMessage, signal: AbortSignal): Promise<HookOutcome> {
    const { program, cwd } = this.#job;
    const judged = judgedCall(program, message.event, cwd);
    const policy = this.#loadPolicy(message);
    const deciding = decidingCall(policy, judged);
    const { decision, source, why } = verdictOn(policy, deciding);
    const forPeople = decision === "deny" ? [] : callsForPeople(policy, judged);
    const leftToProgram =
      source === "mode" && (judged.harmless || (decision === "ask" && !judged.unprompted));
    const answered =
      decision === "ask" && judged.tool === "Edit" && this.#calls.isPartOfAllowed(message.event);
    const objects = judged.unseen !== undefined || (decision !== "allow" && !leftToProgram && !answered);
    // Claude Code then sends the prompt's event, and the user can answer in its terminal as well as in the inbox.
    const prompted = objects && forPeople.length === 0 && decision === "ask" && program === "claude";
    const call = this.#calls.add(ctx, message.event, true);
    if (forPeople.length > 0 || (objects && !prompted)) {
      const outcome = await (forPeople.length > 0
        ? this.#askPeople(call, message, signal, forPeople, judged)
        : this.#decide(call, message, signal, (limits) => this.#permit(call, deciding, judged, limits)));
      if (outcome.decision !== "allow") {
        this.#calls.end(call, false, {});
        return outcome;
      }
    }
    call.running = ctx.external.tool(judged.tool, { callId: call.id, recordInput: judged.input });
    return prompted ? { decision: "ask", why } : { decision: "none" };
  }

  /** Answers the prompt that the program is about to show: by a rule, or else by a person. */
  async atPrompt(ctx: Context, message: HookMessage, signal: AbortSignal): Promise<HookOutcome> {
    const { program, cwd } = this.#job;
    const { event } = message;
    const policy = this.#loadPolicy(message);
    // Codex's prompt for a patch names the session's folder, wherever the patch applies.
    const judged = judgedCall(program, event, cwd, this.#calls.foldersOf(ctx, event));
    const deciding = decidingCall(policy, judged);
    const call = this.#calls.find(ctx, event) ?? this.#calls.add(ctx, event, false);
    const forPeople = verdictOn(policy, deciding).decision === "deny" ? [] : callsForPeople(policy, judged);
    const outcome = await (forPeople.length > 0
      ? this.#askPeople(call, message, signal, forPeople, judged)
      : this.#decide(call, message, signal, (limits) =>
          program === "claude"
            ? this.#askAsClaude(call, message, deciding, limits)
            : this.#permit(call, deciding, { unseen: judged.unseen }, limits),
        ));
    if (outcome.decision === "deny") this.#calls.end(call, false, { error: outcome.why });
    return outcome;
  }

  /** Refuses a prompt to which the program would attach a file that a deny rule covers. */
  beforePrompt(message: HookMessage): HookOutcome | undefined {
    const { prompt, cwd } = message.event;
    const files = mentionedFiles(this.#job.program, textOf(prompt) ?? "", path.resolve(String(cwd)));
    if (files.length === 0) return undefined;
    const policy = this.#loadPolicy(message);
    for (const file_path of files) {
      const { decision, source, why } = verdictOn(policy, { tool: "Read", input: { file_path } });
      if (decision === "deny" && source === "rule")
        return { decision: "deny", why: `The prompt was not sent, because it attaches ${file_path}. ${why}` };
    }
    return undefined;
  }

  /** The files are read for each call, so an edit to them holds at once, and one that breaks them allows nothing. */
  #loadPolicy({ rules }: HookMessage): CompiledPolicy {
    const { policy: files = [], allow, deny } = rules;
    const policy = mergePolicies(readPolicies(files).policy, { allow, deny });
    const options = { ...respelled(this.#job.program, policy), cwd: policy.cwd ?? this.#job.cwd };
    const key = canonicalJson(options);
    if (this.#policy?.key !== key) {
      this.#runtime.setPolicy(options);
      this.#policy = { key, compiled: compilePolicy(options) };
    }
    return this.#policy.compiled;
  }

  /** Runs `ask` within the hook's time, and tells a denial from a request that nobody answered. */
  async #decide(
    call: OpenCall,
    { expiresAt }: HookMessage,
    hookSignal: AbortSignal,
    ask: (limits: Limits) => Promise<HookOutcome>,
  ): Promise<HookOutcome> {
    const signal = AbortSignal.any([hookSignal, call.ended.signal]);
    const outcome = await ask({ signal, timeoutMs: Math.max(0, Math.round(expiresAt - this.#now())) });
    if (outcome.decision !== "deny") return outcome;
    if (outcome.why === EXPIRED)
      return { decision: "undecided", why: "Nobody answered in sealbox's inbox in time." };
    if (signal.aborted) return WITHDRAWN;
    return { decision: "deny", why: outcome.why.trim() || "The request was denied." };
  }

  /**
   * For a call that `policy.approvals` matches. It is never left to the program's own prompt, where the user alone
   * would decide. What people allowed before the tool is not asked again at Claude Code's prompt.
   */
  async #askPeople(
    call: OpenCall,
    message: HookMessage,
    signal: AbortSignal,
    parts: readonly NamedCall[],
    judged: JudgedCall,
  ): Promise<HookOutcome> {
    const key = inputKeyOf(message.event);
    const atPrompt = call.allowedByPeople === key;
    call.allowedByPeople = undefined;
    if (atPrompt) return { decision: "allow" };
    for (const part of parts) {
      const outcome = await this.#decide(call, message, signal, (limits) =>
        this.#permit(call, part, judged, limits),
      );
      if (outcome.decision === "undecided") return { ...outcome, decision: "deny" };
      if (outcome.decision !== "allow") return outcome;
    }
    if (message.kind === "tool" && this.#job.program === "claude") call.allowedByPeople = key;
    return { decision: "allow" };
  }

  #idToAskAs(call: OpenCall): string {
    const id = call.asked ? crypto.randomUUID() : call.id;
    call.asked = true;
    return id;
  }

  async #permit(
    call: OpenCall,
    { tool, input, touches }: NamedCall,
    { harmless, unseen }: Pick<JudgedCall, "harmless" | "unseen">,
    limits: Limits,
  ): Promise<HookOutcome> {
    const permit = await call.ctx.permit({
      tool,
      input,
      touches,
      harmless,
      ...limits,
      callId: this.#idToAskAs(call),
      force: unseen !== undefined,
      reason: stringsIn(unseen, input.description).join("\n") || undefined,
      // Codex takes no changed input with an allow, and Gemini CLI's has been renamed for the rules.
      options: unseen ? ["allow", "deny"] : ["allow", "session", "always", "deny"],
    });
    if (permit.behavior === "deny") return { decision: "deny", why: permit.message };
    call.note = permit.feedback?.text ?? call.note;
    return { decision: "allow" };
  }

  async #askAsClaude(
    call: OpenCall,
    { event }: HookMessage,
    { tool, input, touches }: NamedCall,
    limits: Limits,
  ): Promise<HookOutcome> {
    const cwd = movedTo(event, this.#job.cwd);
    // For a shell tool, `askPermission` adds the folder itself, and takes it out of the allowed input again.
    const asked = fieldsOf("cwd" in fieldsOf(input) ? event.tool_input : input);
    const details = {
      ...limits,
      toolUseID: this.#idToAskAs(call),
      prompted: true,
      touches,
      description: textOf(asked.description),
    };
    const result = await askPermission(call.ctx, tool, asked, details, {
      cwd,
      planning: event.permission_mode === "plan",
    });
    if (result.behavior === "deny") return { decision: "deny", why: result.message };
    call.note = result.note;
    const { updatedInput, updatedPermissions } = result;
    const unchanged = !CLAUDE_DIALOGS.has(tool) && canonicalJson(updatedInput) === canonicalJson(asked);
    return unchanged ? { decision: "allow" } : { decision: "allow", updatedInput, updatedPermissions };
  }
}
