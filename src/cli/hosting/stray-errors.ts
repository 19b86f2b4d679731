import { messageOf } from "../../util/errors.ts";

/** Calls `stop` for each error that nothing catches, with the reason to give the agents. The process stays up. */
export function onStrayError(stop: (reason: string, error: unknown) => void): void {
  for (const event of ["uncaughtException", "unhandledRejection"])
    process.on(event, (error: unknown) =>
      stop(`An error was thrown outside any agent's body: ${messageOf(error)}`, error),
    );
}
