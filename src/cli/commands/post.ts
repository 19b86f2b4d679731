import { messageOf } from "../../util/errors.ts";
import { VALUE_BYTES } from "../../util/limits.ts";
import { clip } from "../../util/text.ts";
import { userName } from "../../util/user-name.ts";
import { formatDuration } from "../../views/format.ts";
import type { CommonFlags } from "../input/flags.ts";
import { readInput } from "../input/stdin.ts";
import { hint, note, printJson, printTable, printText, shellQuote, usage } from "../output/print.ts";
import { findSession } from "../workspace/ids.ts";
import { inWorkspace } from "../workspace/workspace.ts";

interface PostFlags extends CommonFlags {
  readonly key?: string;
}

async function readData(typed: string | undefined): Promise<unknown> {
  const text = typed === undefined ? undefined : await readInput(typed, "data", VALUE_BYTES);
  try {
    return text === undefined ? undefined : JSON.parse(text);
  } catch (error) {
    return usage(`The data is not JSON: ${messageOf(error)}. Write a text in quotes, as '"text"'.`);
  }
}

function listUntaken(given: string, flags: PostFlags): Promise<number> {
  if (flags.key !== undefined) usage("--key is for posting an event. Give its topic too.");
  return inWorkspace(flags, async (workspace) => {
    const { session } = await findSession(workspace, given);
    const events = await workspace.client.session(session).untaken({ limit: Number.MAX_SAFE_INTEGER });
    if (flags.json) printJson(events);
    else if (events.length === 0) note("No event is left untaken.");
    else
      printTable(
        ["EVENT", "TOPIC", "AGE", "STATE", "DATA"],
        events.map(({ id, topic, at, why, data }) => [
          id,
          topic,
          formatDuration(Math.max(0, Date.now() - at)),
          why === undefined ? "kept" : `set aside: ${why}`,
          clip(JSON.stringify(data) ?? "", 60),
        ]),
      );
    return 0;
  });
}

export async function post(
  session: string,
  topic: string | undefined,
  typed: string | undefined,
  flags: PostFlags,
): Promise<number> {
  if (topic === undefined) return listUntaken(session, flags);
  const data = await readData(typed);
  return inWorkspace(
    flags,
    async ({ client, actor }) => {
      const target = client.session(session);
      const id = await target.post(topic, data, { key: flags.key, by: actor ? undefined : userName(flags) });
      if (flags.json) printJson({ session, event_id: id });
      else printText(id);
      if ((await target.summary()).status === "empty")
        note(`Session "${session}" has no agent yet. The event is kept for the first that waits for it.`);
      hint(`sealbox post ${shellQuote(session)} lists the events that nobody took.`);
      return 0;
    },
    true,
  );
}
