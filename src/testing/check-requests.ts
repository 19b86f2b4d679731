import type { Message } from "../mailbox/schema.ts";
import { budgetAskedAbout } from "../views/budget.ts";
import { blocks } from "../views/requests.ts";
import type { Problem } from "./problem.ts";

/** Checks that each request opens and settles once, and that only an allowed one leads to a call. */
export class RequestChecker {
  readonly #requests = new Map<string, "pending" | "allowed" | "settled">();
  /** The latest question of each budget, by the id of its owner. */
  readonly #budgetQuestions = new Map<string, string>();
  readonly #whole: boolean;
  readonly #askingOf: (agentId: string) => Set<string> | undefined;

  /** `whole` says that the log has its start. `askingOf` gives the set in which to keep the requests that an agent waits for. */
  constructor(whole: boolean, askingOf: (agentId: string) => Set<string> | undefined) {
    this.#whole = whole;
    this.#askingOf = askingOf;
  }

  check(message: Message): Problem {
    if (message.kind === "request_opened") {
      const { request } = message;
      if (this.#requests.has(request.id)) return ["I1", `Request "${request.id}" opens twice.`];
      this.#requests.set(request.id, "pending");
      if (blocks(request)) this.#askingOf(message.agent_id)?.add(request.id);
      const owner = budgetAskedAbout(request)?.agent_id;
      if (owner === undefined) return undefined;
      if (this.#requests.get(this.#budgetQuestions.get(owner) ?? "") === "pending")
        return ["R11", `The budget of "${owner}" asks again while its question is pending.`];
      this.#budgetQuestions.set(owner, request.id);
    } else if (message.kind === "request_voted") {
      const { request_id: id } = message;
      if ((this.#requests.get(id) ?? (this.#whole ? "unknown" : "pending")) !== "pending")
        return ["I1", `Request "${id}" gets an allow, and it is not pending.`];
    } else if (message.kind === "request_settled") {
      const { request_id: id } = message;
      if ((this.#requests.get(id) ?? (this.#whole ? "unknown" : "pending")) !== "pending")
        return ["I1", `Request "${id}" settles, and it is not pending.`];
      const allowed = message.answer?.behavior === "allow";
      this.#requests.set(id, allowed ? "allowed" : "settled");
      this.#askingOf(message.agent_id)?.delete(id);
      if (message.remembered && (!allowed || message.execution?.status === "not_run"))
        return ["I8", `Request "${id}" saves a rule, and its call may not run.`];
    } else if (message.kind.startsWith("tool_call_") && "request_id" in message) {
      const { request_id: id } = message;
      if (id !== undefined && (this.#requests.get(id) ?? (this.#whole ? "unknown" : "allowed")) !== "allowed")
        return ["I8", `A ${message.kind} message names request "${id}", which did not allow it.`];
    }
    return undefined;
  }
}
