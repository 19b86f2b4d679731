import { type Command, Option } from "commander";

/** A verb's implementation. It gets the arguments and then the flags, and returns the exit code. */
type Action = (...args: never[]) => Promise<number>;

/** Adds a verb with the flags that all have. `load` imports its code only when it runs, so that small verbs start quickly. */
export type AddVerb = (
  syntax: string,
  description: string,
  example: string,
  load: () => Promise<Action>,
) => Command;

/** The verbs that it adds stand under `heading` in the help. */
export function verbsUnder(program: Command, heading: string): AddVerb {
  return (syntax, description, example, load) =>
    program
      .command(syntax)
      .helpGroup(`${heading}:`)
      .description(description)
      .option("--json", "print JSON")
      .addOption(
        new Option(
          "--store <where>",
          "a folder, a SQLite file or a postgres:// URL (default: .sealbox of the workspace)",
        ).env("SEALBOX_STORE"),
      )
      .addOption(new Option("--scope <name>", "the scope within the store").env("SEALBOX_SCOPE"))
      .addHelpText("after", `\nExample:\n  sealbox ${example}`)
      .action(async (...args: unknown[]) => {
        process.exitCode = await (await load())(...(args.slice(0, -1) as never[]));
      });
}
