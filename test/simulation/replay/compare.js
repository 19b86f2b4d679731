// What two runs of one program must agree on, and where they first do not.
import { PLANNED } from "./helpers.js";
import { QUIET_MS } from "./play.js";

const branchOf = (label) => label.slice(0, label.lastIndexOf("."));

/** The messages that name their place in the program, as pairs of that place and the rest. Their order counts. */
const REPORTS = {
  token_usage: ({ route, usage, cost_nanousd }) => [route.model, usage.input_tokens, cost_nanousd],
  custom: ({ data }) => [data.at, data.last],
  progress: ({ status }) => [status],
  work_state: ({ todo }) => [todo.items[0].content],
  request_opened: ({ request }) => [request.title, request.kind],
};

/** The other messages that are the same in every run. Parallel branches may send them in any order. */
const EVENTS = {
  child_spawned: ({ agent_type }) => [agent_type],
  // A tool that waits inside is begun again at each wake.
  tool_call_started: ({ tool_name }) => tool_name !== "Delegate" && [tool_name],
  tool_call_completed: ({ tool_name, ok }) => (ok || tool_name !== "Delegate") && [tool_name, ok],
  tool_call_denied: ({ tool_name }) => [tool_name],
  step_completed: ({ ok }) => [ok],
  request_settled: ({ status, answer }) => [status, answer?.behavior, answer?.answers],
  mail_sent: ({ text }) => [text],
  mail_read: () => [],
  mail_replied: ({ text }) => [text],
  completed: () => [],
  failed: ({ stopped_by }) => [stopped_by],
  cancelled: () => [],
};

/** Lists of facts by their heading. A fact has a `text`, and an effect also a `time`. */
function factsOf({ effects, log, inputs, outcome, bill }) {
  const [lists, texts] = [new Map(), new Map()];
  const add = (heading, fact, time) => {
    if (!lists.has(heading)) lists.set(heading, []);
    lists.get(heading).push({ text: JSON.stringify(fact), time });
  };
  for (const { time, ...input } of effects) add(`the effects of ${branchOf(input.at)}`, input, time);
  for (const { message } of log) {
    const { kind, agent_id, parent_id } = message;
    const [report, event] = [REPORTS[kind]?.(message), EVENTS[kind]?.(message)];
    const agent = inputs.get(agent_id ?? parent_id) ?? "the host";
    if (report) add(`the reports of ${branchOf(report[0])}`, [kind, ...report]);
    if (event) add(`the sorted messages of ${agent}`, [kind, ...event]);
    if (kind !== "text") continue;
    const stream = `${message.channel ?? "text"} ${agent}`;
    texts.set(stream, (texts.get(stream) ?? "") + message.text);
  }
  for (const [stream, text] of texts)
    for (const piece of text.split(";").slice(0, -1))
      add(`the ${stream.split(" ")[0]} of ${branchOf(piece)}`, piece);
  add("the bill", bill);
  for (const part of [outcome.status, outcome.error, outcome.value].flat(Infinity)) add("the outcome", part);
  for (const [heading, list] of lists)
    if (heading.startsWith("the sorted")) list.sort((a, b) => (a.text < b.text ? -1 : 1));
  return lists;
}

/** What is wrong with a run in itself, if anything. */
export function problemOf({ problems, log }) {
  const failure = log.find(
    ({ message }) => message.kind === "failed" && !message.stopped_by && !message.error.includes(PLANNED),
  );
  return problems[0] ?? (failure && `an agent failed: ${failure.message.error}`);
}

const agree = (a, b) => a?.text === b?.text && Math.abs((a.time ?? 0) - (b.time ?? 0)) < QUIET_MS;
const show = (fact) =>
  fact ? `${fact.text}${fact.time === undefined ? "" : ` at ${fact.time} ms`}` : "nothing";

/** The first difference between a held run and another, in words. */
export function differenceOf(held, other) {
  const [expected, actual] = [factsOf(held), factsOf(other)];
  for (const heading of new Set([...expected.keys(), ...actual.keys()])) {
    const [left, right] = [expected.get(heading) ?? [], actual.get(heading) ?? []];
    for (let i = 0; i < Math.max(left.length, right.length); i++)
      if (!agree(left[i], right[i]))
        return `number ${i + 1} of ${heading} is ${show(right[i])}, and when held it is ${show(left[i])}`;
  }
  return undefined;
}
