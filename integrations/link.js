// Seen through these links, the adapters and examples find the frameworks in this folder's node_modules.
import { cpSync, existsSync, mkdirSync, rmSync, symlinkSync } from "node:fs";
import path from "node:path";

mkdirSync("linked", { recursive: true });
for (const name of ["src", "examples"]) {
  if (!existsSync(`linked/${name}`)) symlinkSync(path.resolve("..", name), `linked/${name}`, "junction");
}

// The app may have a node_modules of its own, and the types of two copies of a package do not fit each other.
rmSync("linked/chat-app", { recursive: true, force: true });
cpSync("../examples/chat-app", "linked/chat-app", {
  recursive: true,
  filter: (file) => path.basename(file) !== "node_modules",
});
