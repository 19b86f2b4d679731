import { type Context, type PermitSpec, SealboxError } from "../index.ts";
import { MAY_HAVE_RUN } from "../util/may-have-run.ts";

type Call = Pick<PermitSpec, "tool" | "input" | "touches">;

/** Asks a person, in the name of `owner`, whether a call runs again. A denial throws `permission_denied`. */
export async function confirmRepeat(owner: Context, call: Call): Promise<void> {
  const permit = await owner.permit({
    ...call,
    force: true,
    reason: MAY_HAVE_RUN,
    options: ["allow", "deny"],
  });
  if (permit.behavior === "deny")
    throw new SealboxError(
      "permission_denied",
      `This call may have run before a restart, and was not run again. ${permit.message}`,
    );
}

/** Whether no earlier run of the calling function has come this far. Unless `internal`, that is stored before it resolves. */
export async function isFirstTime(
  { external }: Context,
  name: string,
  options: { readonly input?: unknown; readonly internal?: boolean },
): Promise<boolean> {
  let first = false;
  const begin = (): void => {
    first = true;
  };
  await external.operation(name, begin, options);
  return first;
}

/** Await it before a tool runs. It stores that the call begins, under `key`, and asks if it had begun before. */
export async function confirmStart(owner: Context, key: unknown, call: Call): Promise<void> {
  while (!(await isFirstTime(owner, "tool start", { input: key }))) await confirmRepeat(owner, call);
}
