import type { ClientSchedules } from "../../client/types.ts";
import type { CatchUp, Overlap, Schedule, ScheduleRun } from "../../schedules/types.ts";
import { userName } from "../../util/user-name.ts";
import { formatCost } from "../../views/format.ts";
import { type StartFlags, scopeOf } from "../input/flags.ts";
import { limitsOf } from "../input/policy-flags.ts";
import { hint, note, printJson, printTable, printText, shellQuote, usage } from "../output/print.ts";
import { inWorkspace } from "../workspace/workspace.ts";

interface ScheduleFlags extends StartFlags {
  readonly cron?: string;
  readonly timeZone?: string;
  readonly overlap?: Overlap;
  readonly catchUp?: CatchUp;
  readonly file?: string;
}

const ACTIONS = ["list", "put", "show", "pause", "resume", "run", "delete"];
const COMMON_FLAGS = ["json", "store", "scope", "by"];

/** Such as `Mon 2027-01-04 07:00`, in the terminal's zone unless one is given. */
function formatTime(at: number, timeZone?: string): string {
  const weekday = new Date(at).toLocaleString("en-US", { timeZone, weekday: "short" });
  return `${weekday} ${new Date(at).toLocaleString("sv-SE", { timeZone }).replace(/:00$/, "")}`;
}

const ownZone = (): string => Intl.DateTimeFormat().resolvedOptions().timeZone;

function formatNext({ next_at }: Schedule): string {
  if (next_at === undefined) return "paused";
  return `${formatTime(next_at)}${next_at < Date.now() ? " (overdue)" : ""}`;
}

function printSchedule(schedule: Schedule): void {
  const { name, agent, cron, time_zone, paused, next_times, skipped } = schedule;
  printText(`${name}: runs ${agent} at "${cron}" in ${time_zone}. ${paused ? "It is paused." : "Next:"}`);
  for (const at of next_times) {
    const [there, here] = [formatTime(at, time_zone), formatTime(at)];
    printText(
      `  ${there}${here === there ? "" : `  (${here} in ${ownZone()})`}${at < Date.now() ? "  overdue" : ""}`,
    );
  }
  if (skipped > 0) printText(`Times skipped because a run had not ended: ${skipped}.`);
}

function printRuns(runs: readonly ScheduleRun[]): void {
  printTable(
    ["RUN", "STATUS", "COST", `DUE (${ownZone()})`],
    runs.map(({ session, status, spend, at, manual }) => [
      session,
      status,
      formatCost(spend),
      `${formatTime(at)}${manual ? " (by hand)" : ""}`,
    ]),
  );
}

async function list(schedules: ClientSchedules, { json }: ScheduleFlags): Promise<void> {
  const all = await schedules.list();
  if (json) printJson(all);
  else printList(all);
}

function printList(all: readonly Schedule[]): void {
  if (all.length === 0) {
    note("There are no schedules.");
    hint('sealbox schedule put NAME --cron "0 7 * * 1-5" --agent AGENT');
    return;
  }
  printTable(
    ["SCHEDULE", "AGENT", "CRON", "ZONE", `NEXT (${ownZone()})`, "LAST RUN"],
    all.map((each) => {
      const { name, agent, cron, time_zone, last_run: last } = each;
      return [
        name,
        agent,
        cron,
        time_zone,
        formatNext(each),
        last ? `${last.status}, ${formatCost(last.spend)}` : "-",
      ];
    }),
  );
  hint(`sealbox schedule show ${shellQuote(all[0]?.name as string)}`);
}

async function put(name: string, flags: ScheduleFlags): Promise<number> {
  const { agent = name, timeZone, overlap, catchUp, input, file } = flags;
  const cron = flags.cron ?? usage('Say when with --cron, such as --cron "0 7 * * 1-5".');
  if (file !== undefined) {
    const { checkStart } = await import("../hosting/agent-file.ts");
    await checkStart(file, agent, input, scopeOf(flags));
  }
  const spec = { ...limitsOf(flags), cron, timeZone, overlap, catchUp, agent, input };
  const change = async ({ client }: { client: { schedules: ClientSchedules } }): Promise<number> => {
    (flags.json ? printJson : printSchedule)(await client.schedules.put(name, spec));
    hint(`sealbox worker FILE, with a file that has the agent "${agent}". Only a running worker fires it.`);
    return 0;
  };
  return inWorkspace(flags, change, true);
}

async function act(
  schedules: ClientSchedules,
  action: string,
  name: string,
  flags: ScheduleFlags,
): Promise<void> {
  const { json } = flags;
  if (action === "pause" || action === "resume") {
    (json ? printJson : printSchedule)(await schedules[action](name));
    return;
  }
  if (action === "run") {
    const session = await schedules.run(name, { by: userName(flags) });
    if (json) printJson({ session, agent_id: session });
    else printText(session);
    hint(`sealbox wait ${shellQuote(session)}`);
    return;
  }
  const schedule = await schedules.get(name);
  if (action === "delete") {
    await schedules.delete(name);
    if (json) printJson({ deleted: true });
    else note(`Deleted "${name}" and its rules. Its runs stay.`);
    return;
  }
  const runs = await schedules.runs(name);
  if (json) printJson({ ...schedule, runs });
  else printSchedule(schedule);
  if (!json && runs.length > 0) printRuns(runs);
}

export function schedule(
  given: string | undefined,
  name: string | undefined,
  flags: ScheduleFlags,
): Promise<number> {
  const action = given ?? "list";
  if (!ACTIONS.includes(action)) usage(`There is no action "${action}". Choose from ${ACTIONS.join(", ")}.`);
  if (action !== "put" && Object.keys(flags).some((flag) => !COMMON_FLAGS.includes(flag)))
    usage("Those options are for sealbox schedule put NAME.");
  if ((action === "list") !== (name === undefined))
    usage(
      name === undefined
        ? `Name the schedule: sealbox schedule ${action} NAME.`
        : "list takes no name. Use show NAME.",
    );
  if (action === "put") return put(name as string, flags);
  return inWorkspace(flags, async ({ client }) => {
    await (name === undefined ? list(client.schedules, flags) : act(client.schedules, action, name, flags));
    return 0;
  });
}
