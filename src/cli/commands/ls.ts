import { deathNotice, resumeAdvice } from "../../client/death-notice.ts";
import type { SessionQuery, SessionSummary } from "../../client/types.ts";
import { clip } from "../../util/text.ts";
import { formatCost, formatCounts, formatDuration, nameOf } from "../../views/format.ts";
import type { Views } from "../../views/views.ts";
import type { CommonFlags } from "../input/flags.ts";
import { hint, note, printJson, printTable, shellQuote, usage } from "../output/print.ts";
import { findSession } from "../workspace/ids.ts";
import { subtreeOf, viewsOf } from "../workspace/views.ts";
import { inWorkspace, type Workspace } from "../workspace/workspace.ts";

interface LsFlags extends CommonFlags, Omit<SessionQuery, "order"> {}

/** How many sessions a table shows unless told. JSON has them all. */
const SHOWN = 50;

async function showTree(workspace: Workspace, given: string, flags: LsFlags): Promise<void> {
  if ([flags.status, flags.search, flags.limit, flags.after].some((value) => value !== undefined))
    usage("--status, --search, --limit and --after are for the list of sessions. Leave out the agent.");
  const { session, agent } = await findSession(workspace, given);
  const views = await viewsOf(workspace, session);
  const cards = subtreeOf(views, agent).flatMap((id) => views.tree.get(id) ?? []);
  if (flags.json) printJson({ session, agents: cards });
  else printTable(["AGENT", "STATUS", "COST", "LABEL"], depthFirst(views, agent));
  const notice = deathNotice(await workspace.host.session(session).summary());
  if (notice) note(`This is how it stood at its last message. ${notice}`);
  else hint(`sealbox watch ${shellQuote(given)}`);
}

function printSessions(sessions: readonly SessionSummary[]): void {
  printTable(
    ["SESSION", "STATUS", "OWNER", "PENDING", "QUIET", "COST", "LABEL", "AGENTS"],
    sessions.map((row) => [
      row.session,
      row.status,
      row.owned ? "alive" : "none",
      `${row.pending_requests}`,
      formatDuration(Math.max(0, Date.now() - row.updated_at)),
      formatCost(row.spend),
      clip(row.label, 40),
      formatCounts(row.counts),
    ]),
  );
  for (const { session, status, resume } of sessions) {
    if (resume)
      note(
        `${session}: ${status === "died" ? "Its process died" : "It is interrupted"}. ${resumeAdvice(resume)}`,
      );
  }
}

/** The latest sessions, with the newest last, where a terminal shows it. */
async function listSessions({ host }: Workspace, flags: LsFlags): Promise<void> {
  const { json, status, search, after, limit = json ? undefined : SHOWN } = flags;
  if (limit === 0) usage("--limit is 0. Give a whole number from 1 up.");
  const found = await host.sessions({ status, search, after, order: "newest", limit: limit && limit + 1 });
  const sessions = found.slice(0, limit).reverse();
  if (json) printJson(sessions);
  else if (sessions.length > 0) printSessions(sessions);
  else note(status || search || after ? "No session matches." : "There are no sessions.");
  const [first, last] = [sessions[0], sessions.at(-1)];
  if (first && found.length > sessions.length)
    note(`There are older ones. Add --after ${shellQuote(first.session)} to see them.`);
  hint(last ? `sealbox ls ${shellQuote(last.session)}` : "sealbox run FILE, or sealbox spawn FILE");
}

export function ls(given: string | undefined, flags: LsFlags): Promise<number> {
  return inWorkspace(flags, async (workspace) => {
    await (given === undefined ? listSessions(workspace, flags) : showTree(workspace, given, flags));
    return 0;
  });
}

function depthFirst({ tree, meter }: Views, top: string | undefined): string[][] {
  const rows: string[][] = [];
  const todo = (top === undefined ? tree.children().toReversed() : [top]).map((id): [string, number] => [
    id,
    0,
  ]);
  for (let next = todo.pop(); next; next = todo.pop()) {
    const [id, depth] = next;
    const card = tree.get(id);
    if (card)
      rows.push([id, card.status, formatCost(meter.subtree(id)), `${"  ".repeat(depth)}${nameOf(card)}`]);
    for (const child of tree.children(id).toReversed()) todo.push([child, depth + 1]);
  }
  return rows;
}
