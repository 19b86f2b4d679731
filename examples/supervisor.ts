// A supervisor answers its workers' easy requests and leaves the hard ones to a person:
// sealbox run examples/supervisor.ts
// The workers only ask. No command is run.
import { type Context, createPolicy, gitSafe, type RuntimeOptions, readOnly } from "sealbox";

// What the supervisor may do itself, and so all that it can allow below it.
const allow = [...readOnly, ...gitSafe];
export const options: RuntimeOptions = { policy: { allow, deny: ["Bash(rm *)"] } };

const JOBS = {
  reviewer: ["git status", "git diff --stat", "cat .env"],
  releaser: ["git log -n 5", "npm publish"],
  cleaner: ["ls dist", "rm -r dist"],
};

async function worker(ctx: Context<string[]>): Promise<string> {
  const lines: string[] = [];
  for (const command of ctx.input) {
    const permit = await ctx.permit({ tool: "Bash", input: { command } });
    lines.push(
      `${ctx.id}: ${command}: ${permit.behavior === "allow" ? "allowed" : `denied. ${permit.message}`}`,
    );
  }
  return lines.join("\n");
}

async function supervise(ctx: Context): Promise<void> {
  const easy = createPolicy({ allow });
  for await (const { id, tool = "", preview } of ctx.inbox.pending()) {
    // A listed request has its secrets masked, and a policy should judge the real input.
    const input = ctx.inbox.reveal(id)?.input;
    if (preview.includes(".env"))
      await ctx.inbox.answer(id, { behavior: "deny", message: "Leave secrets alone." });
    else if (easy.decide(tool, input).decision === "allow") await ctx.inbox.answer(id, { behavior: "allow" });
    else ctx.progress(`left to a person: ${preview}`);
  }
}

export default async function supervisor(ctx: Context): Promise<string> {
  // The loop ends by itself when this agent does.
  void supervise(ctx);
  // With an empty allow list, every call of a worker becomes a request.
  const workers = Object.entries(JOBS).map(([id, input]) =>
    ctx.spawn(worker, { id, input, policy: { allow: [] } }),
  );
  return (await Promise.all(workers.map((each) => each.result()))).join("\n");
}
