// Whatever becomes of its worker, a team ends, hears each thing once, and gives each task to one agent.
// Importing the other simulation loads what a client needs, which would otherwise take real time in the first run.
import "../simulate.js";
import assert from "node:assert/strict";
import { createViews } from "sealbox";
import { checkLog } from "sealbox/testing";
import { MODEL_KINDS, planOf } from "./plan.js";
import { play } from "./play.js";

const countIn = (texts, wanted) => texts.filter((text) => text.endsWith(wanted)).length;
const isEnd = ({ what }) => /^It (has finished|has failed|was stopped)/.test(what);

function judgePrompts({ plan, views, tree, mail }) {
  for (const [id, seen] of views) {
    for (const { said, news } of seen) {
      // A chat's turns may well end in the same words, and a member may come to wait twice.
      const once = news.filter(
        ({ what, text }) =>
          !what.startsWith("It waits") && !(what === "It replies" && text.startsWith("result")),
      );
      assert.equal(
        new Set(once.map((each) => JSON.stringify(each))).size,
        once.length,
        `${id} hears something twice`,
      );
      assert.ok(countIn(said, "of a person;") <= 1, `${id} hears the person twice`);
    }
    if (tree.status(id) !== "completed") continue;
    const { said, news } = seen.at(-1);
    const read = mail.filter((each) => each.agent_id === id && each.read);
    assert.equal(
      said.length - 1,
      read.length,
      `the last prompt of ${id} does not have all the mail that it read`,
    );
    for (const { id: member, kind } of plan.get(id).members) {
      const { status, summary } = tree.get(member);
      const ends = news
        .filter((each) => `${id}.${each.from}` === member && isEnd(each))
        .map(({ text }) => text);
      const due = { completed: `result of ${member};`, failed: `failure of ${member};` }[status] ?? summary;
      const isLeft = summary === "Its lead has finished.";
      // A loop of the user's own ends when its model does, whatever news came meanwhile.
      if (
        ends.length === 0 &&
        plan.get(id).kind === "loop" &&
        !read.some((each) => each.from === member && each.team === "outcome")
      )
        continue;
      assert.deepEqual(ends, isLeft ? [] : [due], `what ${id} hears of the end of ${member}`);
      assert.ok(status !== "failed" || kind === "failing", `${member} fails: ${summary}`);
    }
  }
}

/** Each message that a model was told is sent is in the log once, and is then heard, answered or returned. */
function judgeMessages({ plan, views, tree, mail }) {
  const messages = mail.filter(({ team }) => team === "message");
  assert.equal(new Set(messages.map(({ text }) => text)).size, messages.length, "a message is sent twice");
  for (const [id, seen] of views) {
    const sent = seen.at(-1).results.filter(({ value }) => String(value).startsWith("Sent to")).length;
    const logged = messages.filter(({ from }) => from === id).length;
    assert.ok(
      tree.status(id) === "completed" ? logged === sent : logged >= sent,
      `${id} sends ${sent}, not ${logged}`,
    );
  }
  for (const { agent_id: to, from, text, read } of messages) {
    const back = (kind) =>
      mail.filter((each) => each.agent_id === from && each.team === kind && each.text.endsWith(text)).length;
    const [sender, recipient] = [tree.get(from), tree.get(to)];
    const wasThere = sender.status === "completed" && sender.ended_seq > recipient.ended_seq;
    if (!read && wasThere)
      assert.equal(back("unread"), 1, `${from} is not told that "${text}" was never read`);
    if (!read) continue;
    assert.equal(back("unread"), 0, `"${text}" is both read and returned`);
    if (!MODEL_KINDS.includes(plan.get(to).kind))
      assert.ok(wasThere ? back("reply") === 1 : back("reply") <= 1, `the reply to "${text}"`);
    else if (recipient.status === "completed" || recipient.summary === "Its lead has finished.")
      assert.equal(countIn(views.get(to).at(-1).said, text), 1, `how often ${to} hears "${text}"`);
  }
}

function judgeBoard({ views, board, messages, tree }) {
  const changes = messages.filter(({ kind }) => kind === "task_changed").map(({ task }) => task);
  assert.equal(board.tasks("top").length, 3, "tasks are added twice");
  for (const { id, status, owner, result } of board.tasks("top")) {
    const completions = changes.filter((task) => task.id === id && task.status === "completed");
    assert.notEqual(status, "in_progress", `task ${id} stays with an agent that has ended`);
    assert.deepEqual([completions.length, result], [Number(status === "completed"), owner], `task ${id}`);
    for (const [agent, seen] of views) {
      const won = seen.some(({ results }) =>
        results.some(({ tool, value }) => tool === "claim_task" && value.id === id),
      );
      assert.ok(
        !won || agent === owner || tree.status(agent) === "cancelled",
        `${agent} also has task ${id}`,
      );
    }
  }
}

export function judge(plan, { problems, views, log }) {
  assert.deepEqual(problems, [], problems[0]);
  assert.equal(checkLog(log)?.message, undefined);
  const folds = createViews();
  log.forEach(folds.apply);
  const messages = log.map(({ message }) => message);
  const read = new Set(messages.filter(({ kind }) => kind === "mail_read").map(({ mail_id }) => mail_id));
  const mail = messages
    .filter(({ kind }) => kind === "mail_sent")
    .map((each) => ({ ...each, read: read.has(each.mail_id) }));
  const run = { ...folds, plan, views, messages, mail };
  assert.equal(folds.tree.get("top").summary, "result of top;");
  assert.ok(
    folds.tree.snapshot().agents.every(({ id }) => plan.has(id)),
    "an agent is started twice",
  );
  assert.equal(
    folds.requests.list().filter(({ title }) => !title.includes("without reading")).length,
    0,
    "someone is asked",
  );
  for (const check of [judgePrompts, judgeMessages, judgeBoard]) check(run);
}

/**
 * Runs the seed's team undisturbed, and then with a crash and with a deploy at each of its commits, or at one in
 * `every`. Gives the number of runs. The error of a failed one has its `log`.
 */
export async function judgeTeam(sdk, seed, { every = 1 } = {}) {
  const plan = planOf(seed);
  let runs = 0;
  const run = async (point) => {
    const played = await play(sdk, plan, seed, point);
    runs++;
    try {
      judge(plan, played);
    } catch (error) {
      error.message = `Seed ${seed}, ${point ? `${point.fault} at commit ${point.at}` : "undisturbed"}: ${error.message}`;
      throw Object.defineProperty(error, "log", { value: played.log });
    }
    return played;
  };
  const { commits } = await run();
  for (let at = 1 + (seed % every); at <= commits; at += every)
    for (const fault of ["crash", "deploy"]) await run({ fault, at });
  return runs;
}
