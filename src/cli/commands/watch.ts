import { once } from "node:events";
import { deathNotice } from "../../client/death-notice.ts";
import type { Envelope } from "../../mailbox/schema.ts";
import { subjectOf } from "../../mailbox/subject.ts";
import { watchFor } from "../../store/watch-for.ts";
import { openScreen } from "../../ui/terminal/screen.ts";
import { systemClock } from "../../util/clock.ts";
import { noop, SealboxError } from "../../util/errors.ts";
import { userName } from "../../util/user-name.ts";
import { isFinal } from "../../views/card.ts";
import { formatSpend } from "../../views/format.ts";
import { createViews, type Views } from "../../views/views.ts";
import type { CommonFlags } from "../input/flags.ts";
import { lineOf } from "../output/lines.ts";
import { hint, note, printJson, printRaw, shellQuote } from "../output/print.ts";
import { printTree } from "../output/tree.ts";
import { findSession } from "../workspace/ids.ts";
import { inWorkspace, type Workspace } from "../workspace/workspace.ts";

function isUnder({ tree }: Views, { message }: Envelope, top: string | undefined): boolean {
  let id = subjectOf(message);
  while (top !== undefined && id !== undefined && id !== top) id = tree.get(id)?.parent_id;
  return top === undefined || id === top;
}

async function latest({ host }: Workspace): Promise<{ session: string; agent?: string }> {
  const session = (await host.sessions({ order: "newest", limit: 1 }))[0]?.session;
  if (session === undefined)
    throw new SealboxError("not_found", "There is no session to watch. Start one with sealbox spawn FILE.");
  return { session };
}

export function watch(given: string | undefined, flags: CommonFlags): Promise<number> {
  return inWorkspace(flags, async (workspace) => {
    const { store, scope, client } = workspace;
    const { session, agent } = await (given === undefined
      ? latest(workspace)
      : findSession(workspace, given));
    const views = createViews();
    const controller = new AbortController();
    const { signal } = controller;
    const leave = (): void => controller.abort();
    const interactive =
      !flags.json && process.stdin.isTTY && process.stdout.isTTY && process.env.TERM !== "dumb";
    let seen = 0;
    let stored = { seq: Infinity, owned: true };
    /** Whether watching can stop: the agent has ended, or the session has no owner and no pending request. */
    const leaveIfOver = (): void => {
      if (seen < stored.seq) return;
      const ended = agent !== undefined && isFinal(views.tree.status(agent) ?? "pending");
      const answerable =
        interactive &&
        !stored.owned &&
        views.requests.list({ status: "pending", under: agent }).some(({ kind }) => kind !== "notification");
      if (ended || (!stored.owned && !answerable)) leave();
    };
    const look = async (): Promise<undefined> => {
      stored = (await store.sessions(scope, session))[0] ?? stored;
      leaveIfOver();
    };
    const ending = watchFor({ store, ref: { scope, session }, clock: systemClock }, "its end", look, {
      signal,
    }).catch(noop);
    const options = {
      client,
      session,
      under: agent,
      by: userName(flags),
      answers: true,
      output: process.stdout,
      leave: "q quit",
      onLeave: leave,
    };
    const closeScreen = interactive ? openScreen(options) : noop;
    for (const name of ["SIGINT", "SIGTERM", "SIGHUP"]) process.once(name, leave);
    try {
      for await (const envelope of client.session(session).events({ signal })) {
        views.apply(envelope);
        const shown = !interactive && isUnder(views, envelope, agent);
        if (shown && !(flags.json ? printJson(envelope) : printRaw([lineOf(envelope, views) ?? []].flat())))
          await once(process.stdout, "drain");
        seen = envelope.seq;
        leaveIfOver();
      }
    } finally {
      leave();
      closeScreen();
      await ending;
    }
    if (interactive) printTree(views, agent);
    note(`Spent ${formatSpend(views.meter.subtree(agent ?? "root"))}.`);
    const top = agent ?? views.tree.children().at(-1) ?? session;
    const status = views.tree.status(top);
    const notice = await client.session(session).summary().then(deathNotice, noop);
    if (notice) note(notice);
    else hint(`sealbox wait ${shellQuote(top === session ? top : `${session}/${top}`)}`);
    return views.tree.get(top)?.stopped_by ? 3 : status === "failed" || status === "cancelled" ? 1 : 0;
  });
}
