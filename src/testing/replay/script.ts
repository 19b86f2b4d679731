import type { Answer, InboxRequest } from "../../mailbox/request-schema.ts";
import type { Runtime } from "../../runtime/api/types.ts";
import type { Agent } from "../../runtime/kernel/agent.ts";
import { post } from "../../runtime/verbs/events.ts";
import { SealboxError } from "../../util/errors.ts";

/** What people do in a `replayTest`. */
export interface ScriptOptions {
  /**
   * For the requests, in their order, or a function. `undefined` leaves one to time out. Past the end of the list, each
   * is allowed, and a question gets its `initial` or its first option.
   */
  readonly answers?:
    | readonly (Answer | undefined)[]
    | ((request: InboxRequest) => Answer | undefined)
    | undefined;
  /** Sent to the agent, each once it has read the one before and only waits. */
  readonly mail?: readonly string[] | undefined;
  /** Posted to the session, each once the one before has left the queue and the agent only waits. */
  readonly events?: readonly { readonly topic: string; readonly data?: unknown }[] | undefined;
  /** The inputs with which agents are resumed from `ctx.interrupt`, in order. */
  readonly resumes?: readonly unknown[] | undefined;
}

function allow(request: InboxRequest): Answer {
  if (request.kind !== "question") return { behavior: "allow" };
  const answers = (request.questions ?? []).map(({ id, initial, options, multi, text }) => {
    const first = options?.[0]?.label;
    if (initial !== undefined || first !== undefined) return [id, initial ?? (multi ? [first] : first)];
    throw new SealboxError(
      "invalid",
      `replayTest has no answer to the question "${text}". Give one in its answers option.`,
    );
  });
  return { behavior: "allow", answers: Object.fromEntries(answers) };
}

/** Plays the people of one run. */
export class Script {
  readonly #options: ScriptOptions;
  readonly #seen = new Set<string>();
  #mails = 0;
  #events = 0;
  #resumes = 0;

  constructor(options: ScriptOptions) {
    this.#options = options;
  }

  /** Does the next thing that a person would, if there is one: answer a request, send a mail, post an event, or resume an agent. */
  async act(runtime: Runtime, top: Agent): Promise<boolean> {
    if (await this.#answer(runtime)) return true;
    const { mail = [], events = [], resumes = [] } = this.#options;
    const text = mail[this.#mails];
    if (text !== undefined && top.active && top.mail.unreadCount === 0) {
      this.#mails++;
      runtime.agent(top.id)?.send(text);
      return true;
    }
    const [last, event] = [events[this.#events - 1], events[this.#events]];
    if (event && top.active && !(last && top.session.events.next(last.topic))) {
      this.#events++;
      post(top.session.host, event.topic, event.data, {});
      return true;
    }
    const parked = [...top.session.agents.values()].find(
      ({ status }) => status.state.tag === "parked" && status.inBody,
    );
    return parked !== undefined && runtime.agent(parked.id)?.resume(resumes[this.#resumes++]) === true;
  }

  async #answer({ inbox }: Runtime): Promise<boolean> {
    const { answers = [] } = this.#options;
    for (const { id, kind, title } of inbox.list({ status: "pending" })) {
      if (kind === "notification" || this.#seen.has(id)) continue;
      const [request, index] = [inbox.reveal(id) as InboxRequest, this.#seen.size];
      this.#seen.add(id);
      const answer =
        typeof answers === "function"
          ? answers(request)
          : index < answers.length
            ? answers[index]
            : allow(request);
      if (!answer) continue;
      const result = await inbox.answer(id, answer);
      if (result.ok) return true;
      throw new SealboxError(
        "invalid",
        `The answer that replayTest gave to "${title}" was refused. ${result.message}`,
      );
    }
    return false;
  }
}
