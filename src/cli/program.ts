import { createRequire } from "node:module";
import { Command } from "commander";
import { plainText } from "../util/text.ts";
import { withoutPasswords } from "./output/print.ts";
import { addAnsweringVerbs } from "./syntax/answering.ts";
import { addGatingVerbs } from "./syntax/gating.ts";
import { addStartingVerbs } from "./syntax/starting.ts";
import { addSteeringVerbs } from "./syntax/steering.ts";
import { addUpkeepVerbs } from "./syntax/upkeep.ts";
import { verbsUnder } from "./syntax/verb.ts";

const { version } = createRequire(import.meta.url)("../../package.json") as { version: string };

export const program = new Command("sealbox")
  .description("Run agents as a tree, and watch, answer and stop them from any terminal.")
  .version(version)
  .exitOverride()
  .showHelpAfterError("Add --help to see the options and an example.")
  .configureOutput({ outputError: (text, write) => write(plainText(withoutPasswords(text))) })
  .addHelpText(
    "after",
    "\nExit codes: 0 done or accepted, 1 failed or cancelled, 2 usage, 3 a limit or a time-out.",
  );

addStartingVerbs(verbsUnder(program, "Start agents"));
addSteeringVerbs(verbsUnder(program, "Follow and steer them"));
addAnsweringVerbs(verbsUnder(program, "Answer requests"));
addGatingVerbs(verbsUnder(program, "Govern coding agents"));
addUpkeepVerbs(verbsUnder(program, "Look after costs and the store"));
