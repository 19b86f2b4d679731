import type { SessionInfo } from "../store/store.ts";
import { renderTree } from "../ui/terminal/cards.ts";
import { wantsColor } from "../ui/terminal/output.ts";
import { clip } from "../util/text.ts";
import { formatCost, formatCounts, formatDuration, formatSpend } from "../views/format.ts";
import { addSpend, NO_SPEND, type Spend } from "../views/spend.ts";
import { createViews, type Views } from "../views/views.ts";
import type { CommonFlags } from "./flags.ts";
import { findSession } from "./ids.ts";
import { hint, note, printCsv, printJson, printRaw, printTable, usage, word } from "./print.ts";
import { inWorkspace, type Workspace } from "./workspace.ts";

type By = "agent" | "model" | "session";

const viewsOf = async ({ host }: Workspace, session: string): Promise<Views> =>
  createViews(await host.session(session).snapshot());

export function printTree(views: Views, under?: string): void {
  printRaw(
    renderTree(views, { width: process.stdout.columns || 120, color: wantsColor(process.stdout), under }),
  );
}

function subtreeOf({ tree }: Views, top: string | undefined): string[] {
  const ids = top === undefined ? [...tree.children()] : [top];
  for (const id of ids) for (const child of tree.children(id)) ids.push(child);
  return ids;
}

/** The log of a session whose process has died still shows its agents at work. */
function stateOf({ owned }: SessionInfo, { tree }: Views): string {
  const { pending, running, waiting, interrupted } = tree.counts();
  if (pending + running + waiting === 0)
    return interrupted > 0
      ? "interrupted"
      : owned
        ? "idle"
        : (tree.status(tree.children().at(-1) ?? "") ?? "empty");
  return owned ? (waiting > 0 ? "waiting" : "running") : "process gone";
}

export function ls(given: string | undefined, flags: CommonFlags): Promise<number> {
  return inWorkspace(flags, async (workspace) => {
    if (given !== undefined) {
      const { session, agent } = await findSession(workspace, given);
      const views = await viewsOf(workspace, session);
      const cards = subtreeOf(views, agent).flatMap((id) => views.tree.get(id) ?? []);
      if (flags.json) printJson({ session, agents: cards });
      else printTable(["AGENT", "STATUS", "COST", "LABEL"], depthFirst(views, agent));
      const [info] = await workspace.store.sessions(workspace.scope, session);
      const gone = info && stateOf(info, views) === "process gone";
      if (gone) note("Its process is gone, so this is how it stood at the last event.");
      hint(`sealbox ${gone ? "resume" : "watch"} ${word(given)}`);
      return 0;
    }
    const rows = [];
    for (const info of await workspace.host.sessions()) {
      const views = await viewsOf(workspace, info.session);
      const label = views.tree.get(views.tree.children()[0] ?? "")?.label ?? "";
      rows.push({
        ...info,
        label,
        state: stateOf(info, views),
        counts: views.tree.counts(),
        spend: views.meter.total(),
      });
    }
    if (flags.json) printJson(rows);
    else if (rows.length === 0) note("There are no sessions.");
    else
      printTable(
        ["SESSION", "STATE", "QUIET", "COST", "LABEL", "AGENTS"],
        rows.map((row) => [
          row.session,
          row.state,
          formatDuration(Date.now() - row.updated_at),
          formatCost(row.spend),
          clip(row.label, 40),
          formatCounts(row.counts),
        ]),
      );
    const last = rows.at(-1);
    hint(last ? `sealbox ls ${word(last.session)}` : "sealbox run FILE, or sealbox spawn FILE");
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
      rows.push([id, card.status, formatCost(meter.subtree(id)), `${"  ".repeat(depth)}${card.label}`]);
    for (const child of tree.children(id).toReversed()) todo.push([child, depth + 1]);
  }
  return rows;
}

function spendsOf(
  views: Views,
  session: string,
  by: By,
  top: string | undefined,
): [Record<string, string>, Spend][] {
  const { tree, meter } = views;
  if (by === "session") return [[{ session }, meter.subtree(top ?? "root")]];
  if (by === "model") return Object.entries(meter.byModel()).map(([model, spend]) => [{ model }, spend]);
  const rows = subtreeOf(views, top).map((agent): [Record<string, string>, Spend] => [
    { session, agent, label: tree.get(agent)?.label ?? "" },
    meter.own(agent),
  ]);
  const older = rows.reduce((left, [, spend]) => addSpend(left, spend, -1), meter.subtree(top ?? "root"));
  return [...rows, [{ session, agent: "", label: "(older agents)" }, older]];
}

export function cost(
  given: string | undefined,
  flags: CommonFlags & { readonly by?: By; readonly csv?: boolean },
): Promise<number> {
  return inWorkspace(flags, async (workspace) => {
    const { by = given === undefined ? "session" : "agent" } = flags;
    const targets =
      given === undefined ? await workspace.host.sessions() : [await findSession(workspace, given)];
    const merged = new Map<string, [Record<string, string>, Spend]>();
    for (const target of targets) {
      const top = "agent" in target ? target.agent : undefined;
      if (top !== undefined && by === "model")
        usage(
          `Spend by model is kept for whole sessions. Run: sealbox cost ${word(target.session)} --by model`,
        );
      for (const [names, spend] of spendsOf(
        await viewsOf(workspace, target.session),
        target.session,
        by,
        top,
      )) {
        const key = JSON.stringify(names);
        if (spend.calls > 0) merged.set(key, [names, addSpend(merged.get(key)?.[1] ?? NO_SPEND, spend)]);
      }
    }
    const rows = [...merged.values()].sort(([, a], [, b]) => b.usd - a.usd);
    const names = by === "agent" ? ["session", "agent", "label"] : [by];
    const total = rows.reduce((sum, [, spend]) => addSpend(sum, spend), NO_SPEND);
    const fields = Object.keys(NO_SPEND) as (keyof Spend)[];
    if (flags.json) printJson({ total, rows: rows.map(([row, spend]) => ({ ...row, ...spend })) });
    else if (flags.csv)
      printCsv([
        [...names, ...fields],
        ...rows.map(([row, spend]) => [...Object.values(row), ...fields.map((field) => spend[field])]),
      ]);
    else {
      const counts = ["calls", "input_tokens", "prompt_cache_hit_tokens", "output_tokens"] as const;
      const from = by === "agent" ? 1 : 0;
      printTable(
        [
          "COST",
          "CALLS",
          "INPUT",
          "CACHED",
          "OUTPUT",
          ...names.slice(from).map((name) => name.toUpperCase()),
        ],
        rows.map(([row, spend]) => [
          formatCost(spend),
          ...counts.map((field) => spend[field].toLocaleString("en-US")),
          ...Object.values(row).slice(from),
        ]),
      );
      printRaw([`Total: ${formatSpend(total)}.`]);
    }
    hint(`sealbox cost --by ${by === "model" ? "agent" : "model"} --csv`);
    return 0;
  });
}
