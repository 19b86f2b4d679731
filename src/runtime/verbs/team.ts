import * as z from "zod/mini";
import { signalSchema } from "../../mailbox/mailbox.ts";
import type { WaitingFor } from "../../mailbox/schema.ts";
import { reading, requireText } from "../../util/arguments.ts";
import { handled, SealboxError } from "../../util/errors.ts";
import { defined } from "../../util/json.ts";
import { clip } from "../../util/text.ts";
import { validate } from "../../util/validate.ts";
import type { AgentStatus } from "../../views/card.ts";
import { ifFailed } from "../journal/entry.ts";
import { frameOf } from "../journal/frame.ts";
import type { Journal } from "../journal/journal.ts";
import { perform, performNow } from "../journal/perform.ts";
import type { Rounds } from "../journal/rounds.ts";
import type { Agent } from "../kernel/agent.ts";
import { liveMembersOf, memberId, memberOf, membersOf, nameFor } from "../kernel/members.ts";
import { spawnOptionsSchema } from "../kernel/options.ts";
import { type Definition, isDefinition } from "../kernel/parts/definition.ts";
import type { Mail } from "../kernel/parts/types.ts";
import type { AgentDefinition, SpawnOptions } from "../kernel/types.ts";
import { checkMailText, sendMail, takeMail } from "./mail.ts";
import { awaitsRestart, resumeSubtree } from "./resume.ts";
import { spawn } from "./spawn.ts";
import { tell } from "./team-news.ts";
import { isWorking, type TeamWaitOptions, type Waking, waitForNews, waitsForNews } from "./team-wait.ts";

export interface Teammate {
  readonly id: string;
  readonly name: string;
  /** The name of its definition. */
  readonly agent: string;
  readonly relation: "member" | "sibling";
  /** `idle` is between two turns. */
  readonly status: AgentStatus | "idle";
  readonly waiting_for?: WaitingFor | undefined;
  /** With that of all below it. */
  readonly tokens: number;
  readonly usd: number;
}

/**
 * What a framework's team tools are made of. A member is a child with a name, whose lead gets its outcome, and its
 * replies to `send`, as mail with a `team` field. An idle member is cancelled once its lead has returned and no other works.
 */
export interface Team {
  /** This agent's own name, if it is a member. */
  readonly name: string | undefined;
  /** Says which agents this one may start, and resumes those that only it has the code of. Call it in each run of the body. */
  open(agents: readonly AgentDefinition[]): void;
  /** Spawns a member and gives its name, by default that of its definition and a number. A name serves once: `duplicate_id`. */
  start(agent: AgentDefinition, name?: string, options?: Omit<SpawnOptions, "id" | "detached">): string;
  /** One of its own members. Throws `not_found`, or `forbidden` for a sibling or `parent`. */
  member(name: string): Pick<Teammate, "id" | "name">;
  /** To a member, a sibling or `parent`. If the recipient ends without reading the message, this agent gets it back. */
  send(name: string, text: string): void;
  /** Sends its lead a reply that no message asked for. It does nothing unless this is a member. */
  report(text: string): void;
  /** As `ctx.takeMail`, but only while some of the unread mail is a team's. */
  take(): Mail | undefined;
  /** Takes no mail. It has no time-out, since it also ends once nobody who could end it is at work. */
  wait(options?: TeamWaitOptions): Promise<Waking>;
  /** Whether it has no unread mail and no live member. */
  isDone(): boolean;
  /** Its members, ended ones included, and then its siblings. */
  list(): Teammate[];
}

const NAME = /^[\p{L}\p{N}][\p{L}\p{N}_-]{0,39}$/u;

const waitOptionsSchema = z.lazy(() =>
  z.strictObject({
    names: z.optional(z.array(z.string())),
    forMessage: z.optional(z.boolean()),
    signal: z.optional(signalSchema),
  }),
);

/** For a run of a lead's body: by name, the round in which it last opened a team with that agent, or -1 for before its loop. */
const opened = new WeakMap<Rounds, Map<string, number>>();

/** Resumes the members whose definition only the lead has. A replay skips the calls that started them, so nothing else would. */
function resumeByOpen(lead: Agent, member: Agent): void {
  const { rounds } = (lead.journal as Journal | undefined) ?? {};
  if (!rounds || !member.inline) return;
  member.body.setSpawn({
    get inReplay() {
      const round = opened.get(rounds)?.get(member.name as string);
      const { number, marks_loop } = rounds.current;
      return round === number || (round === -1 && (number === 0 || marks_loop === true));
    },
    save() {},
  });
  lead.session.persistence?.waitsChanged(member);
}

function requireDefinition(given: unknown): asserts given is Definition {
  if (!isDefinition(given))
    throw new SealboxError("invalid", "A team's agents must be definitions. Make each with defineAgent.");
}

function open(lead: Agent, given: unknown): void {
  const { session } = lead;
  const definitions = reading("The agents", () => (Array.isArray(given) ? Array.from(given) : [undefined]));
  const frame = frameOf(lead);
  const rounds = frame && !frame.call ? frame.journal.rounds : undefined;
  const known = (rounds && opened.get(rounds)) ?? new Map<string, number>();
  if (rounds) opened.set(rounds, known);
  for (const definition of definitions) {
    requireDefinition(definition);
    const { name } = definition;
    if (!session.registry.has(name)) session.registry.add(name, { ...definition, inline: true });
    if (rounds && known.get(name) !== -1) known.set(name, rounds.reachedLoop ? rounds.current.number : -1);
  }
  if (definitions.length === 0 || !lead.active) return;
  session.atomically(() => {
    for (const member of liveMembersOf(lead)) {
      if (!member.inline || !session.registry.has(member.name as string)) continue;
      resumeByOpen(lead, member);
      const { queuedResume, dueAt } = member.restart ?? {};
      const isAsleep = member.status.state.tag === "parked" && !member.status.inBody;
      if (awaitsRestart(member) || (isAsleep && (queuedResume || dueAt !== undefined))) resumeSubtree(member);
    }
  });
}

function chooseName(lead: Agent, agentName: string, given: string | undefined): string {
  const isTaken = (name: string): boolean =>
    name === "parent" || lead.session.agents.has(memberId(lead, name)) || siblingOf(lead, name) !== undefined;
  if (given === undefined) {
    const stem =
      agentName
        .replace(/[^\p{L}\p{N}]+/gu, "-")
        .replace(/^-/, "")
        .slice(0, 30) || "agent";
    let number = 1;
    while (isTaken(`${stem}-${number}`)) number++;
    return `${stem}-${number}`;
  }
  if (!NAME.test(given))
    throw new SealboxError(
      "invalid",
      `${JSON.stringify(clip(given, 60))} cannot be a name. Use up to 40 letters, digits, dashes and underscores.`,
    );
  if (isTaken(given))
    throw new SealboxError("duplicate_id", `The name "${given}" is taken. Choose another, or leave it out.`);
  return given;
}

function start(lead: Agent, definition: unknown, given: string | undefined, raw: SpawnOptions = {}): string {
  requireDefinition(definition);
  if (given !== undefined) requireText(given, "A member's name");
  const options = validate(spawnOptionsSchema, raw, "spawn options");
  const op = { kind: "team", name: "name", input: [definition.name, given ?? null], again: ifFailed };
  const name = performNow(lead, op, () => chooseName(lead, definition.name, given));
  const own = { ...options, label: options.label ?? name, id: memberId(lead, name), detached: false };
  resumeByOpen(lead, spawn(lead, definition, own, { member: name }));
  return name;
}

function siblingOf(agent: Agent, name: string): Agent | undefined {
  return agent.member === undefined ? undefined : memberOf(agent.parent as Agent, name);
}

function teammatesOf(agent: Agent): Agent[] {
  const siblings = agent.member === undefined ? [] : membersOf(agent.parent as Agent);
  return [...membersOf(agent), ...siblings.filter(({ origin }) => origin !== agent.origin)];
}

function find(agent: Agent, name: string): Agent {
  const parent = agent.depth > 1 ? agent.parent : undefined;
  const isKnown = (other: Agent): boolean => other.id === name;
  const found =
    (name === "parent" ? parent : (memberOf(agent, name) ?? siblingOf(agent, name))) ??
    teammatesOf(agent).find(isKnown);
  if (found && found !== agent) return found;
  const others = teammatesOf(agent).sort((a, b) => Number(a.ended) - Number(b.ended));
  const names = [...(parent ? [parent] : []), ...others].map((other) => nameFor(agent, other));
  const choice = names.length > 0 ? `Choose from ${clip(names.join(", "), 1000)}.` : "There is none yet.";
  throw new SealboxError(
    "not_found",
    `No other agent has the name ${JSON.stringify(clip(name, 60))}. ${choice}`,
  );
}

function ownMember(lead: Agent, given: string): Pick<Teammate, "id" | "name"> {
  const { id, member: name, parent } = find(lead, given);
  if (name !== undefined && parent?.origin === lead.origin) return { id, name };
  throw new SealboxError(
    "forbidden",
    `Only the agent that started "${given}" can stop it or wait for its result. Send it a message, and wait without names for the answer.`,
  );
}

function describe(reader: Agent, other: Agent): Teammate {
  const { tree, meter } = reader.session.folds;
  const { status = "pending", waiting_for } = tree.view.get(other.id) ?? {};
  const { input_tokens, output_tokens, usd } = meter.view.subtree(other.id);
  const isIdle = !other.ended && !isWorking(other) && !waitsForNews(other);
  return defined({
    id: other.id,
    name: other.member as string,
    agent: other.name ?? other.type,
    relation: other.parent?.origin === reader.origin ? "member" : "sibling",
    status: isIdle ? "idle" : status,
    waiting_for: isIdle || other.ended ? undefined : waiting_for,
    tokens: input_tokens + output_tokens,
    usd,
  } as const);
}

export function teamFor(agent: Agent): Team {
  const now = <T>(name: string, input: unknown, run: () => T): T =>
    performNow(agent, { kind: "team", name, input, again: ifFailed }, run);
  const wait = async (given: TeamWaitOptions = {}): Promise<Waking> => {
    const options = validate(waitOptionsSchema, given, "wait options");
    const op = { kind: "team", name: "wait", input: options.names, signal: options.signal, again: ifFailed };
    return perform(agent, op, () => waitForNews(agent, options));
  };
  return {
    name: agent.member,
    open: (agents) => open(agent, agents),
    start: (definition, name, options) => start(agent, definition, name, options),
    member(name) {
      requireText(name, "A name");
      return now("member", name, () => ownMember(agent, name));
    },
    send(name, text) {
      requireText(name, "A name");
      checkMailText(agent, text);
      now("send", [name, text], () => void sendMail(agent, find(agent, name), text, { kind: "message" }));
    },
    report(text) {
      checkMailText(agent, text);
      if (agent.member !== undefined)
        now("report", text, () => tell(agent.ended ? undefined : agent.parent, agent, "reply", text));
    },
    take() {
      const hasNews = (): boolean => [...agent.mail.unread].some(({ record }) => record.team);
      return now("has news", undefined, hasNews) ? takeMail(agent, { redeliver: true }) : undefined;
    },
    wait: (options) => handled(wait(options)),
    isDone: () => now("done", undefined, () => !agent.mail.next && liveMembersOf(agent).next().done === true),
    list: () => now("list", undefined, () => teammatesOf(agent).map((other) => describe(agent, other))),
  };
}
