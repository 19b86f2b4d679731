import { rmSync } from "node:fs";
import { plainLine } from "../../util/text.ts";
import { plural } from "../../views/format.ts";
import type { CommonFlags } from "../input/flags.ts";
import { printJson, printText, usage } from "../output/print.ts";
import { logFileOf } from "../workspace/store-location.ts";
import { inWorkspace } from "../workspace/workspace.ts";

/** It cannot be undone, so it takes a session's whole name and never the start of one. */
export function erase(
  session: string | undefined,
  flags: CommonFlags & { readonly all?: boolean },
): Promise<number> {
  if ((session === undefined) !== (flags.all === true))
    usage("Give a session's whole name, or --all for everything in the scope.");
  return inWorkspace(flags, async ({ store, scope, location, client }) => {
    const sessions =
      session === undefined ? (await store.sessions(scope)).map((each) => each.session) : [session];
    await (session === undefined ? client.erase() : client.session(session).delete({ erase: true }));
    for (const each of sessions) rmSync(logFileOf(location, each), { force: true });
    if (flags.json) printJson({ scope, sessions, erased: true });
    else if (session !== undefined) printText(`Erased ${plainLine(session)}.`);
    else printText(`Erased the scope ${plainLine(scope)}, with ${plural(sessions.length, "session")}.`);
    return 0;
  });
}
