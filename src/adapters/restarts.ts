// A program such as Claude runs its own model calls and tools, so no replay can give them back. What can be kept is
// its session's id, what it has spent, and which tools it has begun.

import { randomUUID } from "node:crypto";
import type { Context, Permit, PermitSpec } from "../index.ts";
import { toolNamed } from "../policy/tool-table.ts";
import { handled } from "../util/errors.ts";
import { canonicalJson, isRecord } from "../util/json.ts";
import { MAY_HAVE_RUN } from "../util/may-have-run.ts";
import { keyOf } from "./recorded.ts";

/** For the model, after a prompt that is sent again. */
export const GO_ON =
  "You were restarted before you had finished this request. Go on with it, and do not repeat what is done. A tool call that has no result may have run.";

/** A session's own running cost, and how much has been charged for it and its sub-agents. In dollars. */
export interface Spent {
  readonly own: number;
  readonly charged: number;
}

interface BegunCall {
  readonly id: string;
  readonly tool: string;
  readonly key: string;
}

/** One thing that is stored of a program. */
interface Note {
  readonly session?: string;
  readonly spent?: Spent;
  readonly begun?: BegunCall;
  /** The `id` of a call. */
  readonly ended?: string;
}

interface EarlierCall extends BegunCall {
  ended?: boolean;
  /** A person has allowed another call of this tool, knowing of this one. */
  mentioned?: boolean;
}

/** A shell call is the same whatever its description says, and wherever the shell is. */
function keyOfCall(tool: string, input: unknown): string {
  const described = isRecord(input) && toolNamed(tool)?.lines !== undefined;
  return keyOf([tool, canonicalJson(described ? { ...input, description: null, cwd: null } : input)]);
}

/** What is known of one program across restarts of its agent. */
export class ProgramRecord {
  /** The last session that the program had before a restart. */
  session: string | undefined;
  spent: Spent | undefined;
  /** Whether the program has that session again, and so knows what its calls gave. */
  resumed = false;
  readonly #ctx: Context;
  readonly #earlier = new Set<EarlierCall>();
  #try = "";
  #notes = 0;

  constructor(ctx: Context) {
    this.#ctx = ctx;
  }

  /**
   * Has the program answer one prompt, as an operation. A replay gives the answer again. If a restart or a failure
   * came first, `run` is called anew, with `again`.
   */
  async answer(prompt: string, run: (again: boolean) => Promise<string>): Promise<string> {
    const { external } = this.#ctx;
    for (let again = false; ; again = true) {
      let first = false;
      const begin = (): string => {
        first = true;
        return randomUUID();
      };
      // Each try is an operation of its own, so that none is handed the recorded calls of another.
      const { id, answer } = await external.operation(
        "prompt",
        async () => {
          const id = await external.operation("prompt start", begin);
          if (!first) return { id, answer: undefined };
          this.#ctx.signal.throwIfAborted();
          [this.#try, this.#notes] = [id, 0];
          external.hold("Its program is running.");
          return { id, answer: await run(again) };
        },
        { input: prompt },
      );
      if (!first) await this.#read(id);
      if (answer !== undefined) return answer;
    }
  }

  /** Resolves once it is stored. */
  note(note: Note): Promise<unknown> {
    const id = `${this.#try} ${++this.#notes}`;
    return handled(this.#ctx.external.operation("note", () => note, { id }));
  }

  /** Await it before the program is told that a call may run. */
  async noteCall(id: string, tool: string, input: unknown): Promise<void> {
    const { only } = toolNamed(tool) ?? {};
    if (only !== "reads" && only !== "bookkeeping")
      await this.note({ begun: { id, tool, key: keyOfCall(tool, input) } });
  }

  /**
   * Asks as `ctx.permit` does. If the call may repeat one from before a restart, no rule allows it, and the request
   * says why. A model may word a repeat differently, so that goes for any call of the tool unless it has seen the result.
   */
  async permit<I>(ctx: Context, spec: PermitSpec<I>): Promise<Permit<I>> {
    const [key, calls] = [keyOfCall(spec.tool, spec.input), [...this.#earlier]];
    const same = calls.find((call) => call.key === key);
    const similar = calls.find(
      ({ tool, ended, mentioned }) => tool === spec.tool && !mentioned && !(ended && this.resumed),
    );
    if (!same && !similar) return ctx.permit(spec);
    const completed = "This call has run before a restart. Allowing it runs it again.";
    const unsure = `A call of ${spec.tool} may have run before a restart, and this one may repeat it.`;
    const warning = same ? (same.ended ? completed : MAY_HAVE_RUN) : unsure;
    const permit = await ctx.permit({
      ...spec,
      force: true,
      reason: [warning, spec.reason].filter(Boolean).join("\n"),
    });
    if (permit.behavior === "allow" && same) this.#earlier.delete(same);
    else if (permit.behavior === "allow" && similar) similar.mentioned = true;
    return permit;
  }

  /**
   * Reads what an earlier try stored of the program. Each note is an operation with an id, so it is found from any
   * try.
   */
  async #read(id: string): Promise<void> {
    const { external } = this.#ctx;
    const readAll = async (): Promise<Note[]> => {
      for (const notes: Note[] = []; ; ) {
        const note = await external.operation<Note | undefined>("note", () => undefined, {
          id: `${id} ${notes.length + 1}`,
        });
        if (!note) return notes;
        notes.push(note);
      }
    };
    for (const { session, spent, begun, ended } of await external.operation("notes", readAll, { id })) {
      if (session) [this.session, this.spent] = [session, session === this.session ? this.spent : undefined];
      if (spent) this.spent = spent;
      if (begun) this.#earlier.add({ ...begun });
      for (const call of ended === undefined ? [] : this.#earlier) call.ended ||= call.id === ended;
    }
  }
}
