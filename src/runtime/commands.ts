import { answerAs, dismissAs, revoke } from "../inbox/answering.ts";
import { lateAnswer } from "../inbox/refusals.ts";
import type { AnswerResult } from "../inbox/types.ts";
import { SealboxError } from "../util/errors.ts";
import type { WaitOptions } from "../util/wait.ts";
import { Agent } from "./agent.ts";
import type { Core } from "./core.ts";
import { checkCycle } from "./cycles.ts";
import { Handle } from "./handle.ts";
import { checkMailText } from "./mail.ts";
import { awaitsRestart, resume } from "./parking.ts";
import { loadRequest } from "./records.ts";
import { checkMayControl, checkMayWait } from "./rights.ts";
import { checkParent, spawn } from "./spawn.ts";
import type { SpawnOptions } from "./types.ts";

export interface Actor {
  readonly agent: string;
  /** By default, the session that the command goes to. */
  readonly session?: string | undefined;
}

/** What a client asks of a session's owner. It is JSON, and part of the stored format while it waits. */
export type Command = { readonly as?: Actor | undefined } & (
  | { readonly op: "answer"; readonly id: string; readonly answer: unknown; readonly by?: string | undefined }
  | { readonly op: "dismiss"; readonly id: string; readonly by?: string | undefined }
  | { readonly op: "revoke"; readonly id: string }
  /** Only the command line sets `file`, and only an owner that it started loads one. */
  | {
      readonly op: "spawn";
      readonly name: string;
      readonly options?: SpawnOptions | undefined;
      readonly file?: string;
    }
  | { readonly op: "send"; readonly agent: string; readonly text: string; readonly asks?: boolean }
  | { readonly op: "cancel"; readonly agent: string; readonly reason?: string | undefined }
  | { readonly op: "resume"; readonly agent: string; readonly input?: unknown }
  /** An agent's wait from outside its body, which frees its slot and can be part of a cycle. */
  | {
      readonly op: "wait";
      readonly agent: string;
      readonly mail?: string | undefined;
      readonly timeout_ms?: number | undefined;
    }
  | { readonly op: "close"; readonly reason: string }
);

/** How an owner differs from a plain runtime. */
export interface Owner {
  /** It has none of the agents' code, and is there only to apply commands. */
  readonly brief?: boolean;
  /** Registers an agent of a file, and gives the name that it now has. */
  load?(file: string, name: string, bodies: Core["bodies"]): Promise<string>;
  close(reason: string): Promise<void>;
}

export function agentOf(core: Core, id: string): Agent {
  const agent = core.agents.get(id);
  if (agent) return agent;
  throw new SealboxError(
    "not_found",
    `Session "${core.session}" has no agent "${id}". Look at its tree for the ids.`,
  );
}

export function actorOf(core: Core, as: Actor | undefined): Agent {
  if (!as) return core.host;
  if ((as.session ?? core.session) === core.session) return agentOf(core, as.agent);
  // An agent of another session has the rights of one in another tree.
  const stranger = new Agent(core, `${as.session}/${as.agent}`, core.host, core.host.layer, {});
  stranger.external = true;
  return stranger;
}

function needsOwner(core: Core, owner: Owner, what: string): void {
  if (!owner.brief) return;
  throw new SealboxError(
    "no_owner",
    `No process is running session "${core.session}", so nobody can ${what}. Open it with openRuntime first.`,
  );
}

/** Resumes the agent, and the attached agents below it that a restart interrupted. */
function resumeSubtree(top: Agent, input: unknown): boolean {
  const resumed = resume(top, { input });
  const below = [...(top.children ?? [])];
  for (const agent of below) {
    if (agent.detached) continue;
    if (awaitsRestart(agent)) resume(agent);
    for (const child of agent.children ?? []) below.push(child);
  }
  return resumed;
}

/**
 * Does what a command needs to await, and returns the step that applies it. That step changes the
 * session at once, so its effects and its result fall into the same commit.
 */
export async function prepareCommand(core: Core, owner: Owner, command: Command): Promise<() => unknown> {
  const name =
    command.op === "spawn" && command.file && owner.load
      ? await owner.load(command.file, command.name, core.bodies)
      : undefined;
  const forgotten =
    (command.op === "answer" || command.op === "dismiss") && !core.requests.view.get(command.id);
  const stored = forgotten ? await loadRequest(core, command.id) : undefined;
  return () => {
    const actor = actorOf(core, command.as);
    const settle = (id: string, act: () => AnswerResult): AnswerResult =>
      stored ? lateAnswer(id, stored) : act();
    switch (command.op) {
      case "answer":
        return settle(command.id, () => answerAs(core.desk, actor, command.id, command.answer, command.by));
      case "dismiss":
        return settle(command.id, () => dismissAs(core.desk, actor, command.id, command.by));
      case "revoke":
        return revoke(core.desk, command.id);
      case "spawn":
        if (core.party(actor.id) !== actor) {
          throw new SealboxError("forbidden", `Agent "${actor.id}" can spawn only in its own session.`);
        }
        checkParent(actor);
        needsOwner(core, owner, "run a new agent");
        if (command.name === "" && name === undefined) {
          throw new SealboxError(
            "invalid",
            `The owner of session "${core.session}" loads no files. Name one of its registered agents with --agent.`,
          );
        }
        return spawn(actor, name ?? command.name, command.options).id;
      case "send": {
        const target = agentOf(core, command.agent);
        // An ask of an agent that has ended sends nothing, and its poster reads the outcome.
        if (command.asks && target.ended) return checkMailText(target, command.text);
        if (command.asks) checkCycle(actor, target, "reply");
        return new Handle(actor, target).send(command.text);
      }
      case "cancel":
        return new Handle(actor, agentOf(core, command.agent)).cancel(command.reason);
      case "resume": {
        const target = agentOf(core, command.agent);
        checkMayControl(actor, target, "resume");
        if (target.state.tag === "parked") needsOwner(core, owner, "resume its agents");
        return core.atomically(() => resumeSubtree(target, command.input));
      }
      case "wait":
        return command.mail === undefined ? checkMayWait(actor, agentOf(core, command.agent)) : undefined;
      case "close":
        return void owner.close(command.reason).catch(core.report);
      default:
        throw new SealboxError(
          "invalid",
          "The session's owner does not know this command. Upgrade its sealbox.",
        );
    }
  };
}

export function holdWait(
  core: Core,
  command: Extract<Command, { op: "wait" }>,
  options: WaitOptions,
): Promise<unknown> {
  const handle = new Handle(actorOf(core, command.as), agentOf(core, command.agent));
  return command.mail === undefined ? handle.wait(options) : handle.waitReply(command.mail, options);
}
