import { randomIds } from "../../util/ids.ts";
import { type StartFlags, scopeOf } from "../input/flags.ts";
import { limitsOf } from "../input/policy-flags.ts";
import { readAgentInput } from "../input/stdin.ts";
import { hint, printJson, printText, shellQuote } from "../output/print.ts";
import { inWorkspace } from "../workspace/workspace.ts";

interface EnqueueFlags extends StartFlags {
  readonly session?: string;
  readonly id?: string;
  readonly file?: string;
  readonly priority?: number;
}

export async function enqueue(name: string, text: string | undefined, flags: EnqueueFlags): Promise<number> {
  const input = await readAgentInput(text, flags.input);
  if (flags.file !== undefined) {
    const { checkStart } = await import("../hosting/agent-file.ts");
    await checkStart(flags.file, name, input, scopeOf(flags));
  }
  const { id = randomIds("agent"), session = id } = flags;
  const label = flags.id ?? name;
  return inWorkspace(
    flags,
    async ({ client }) => {
      await client
        .session(session)
        .enqueue(name, { ...limitsOf(flags), id, label, input, priority: flags.priority });
      if (flags.json) printJson({ session, agent_id: id });
      else printText(id);
      hint(
        `sealbox wait ${shellQuote(id)}, with a sealbox worker FILE running that has the agent "${name}".`,
      );
      return 0;
    },
    true,
  );
}
