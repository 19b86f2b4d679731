// Seen through these links, the adapters and examples find the frameworks in this folder's node_modules.
import { existsSync, mkdirSync, symlinkSync } from "node:fs";
import path from "node:path";

mkdirSync("linked", { recursive: true });
for (const name of ["src", "examples"]) {
  if (!existsSync(`linked/${name}`)) symlinkSync(path.resolve("..", name), `linked/${name}`, "junction");
}
