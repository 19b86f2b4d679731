import { cpSync, existsSync, mkdirSync, symlinkSync } from "node:fs";
import path from "node:path";
import app from "../../../examples/chat-app/package.json" with { type: "json" };
import sealbox from "../../../package.json" with { type: "json" };
import { ROOT } from "../../../test/support/cli.ts";
import { scratch } from "../../../test/support/files.ts";

/** A copy of the app and of the built package, with the packages that each declares and no others. */
export function install() {
  const folder = scratch();
  const link = (names, into, sources) => {
    for (const name of names) {
      const target = path.join(into, "node_modules", name);
      mkdirSync(path.dirname(target), { recursive: true });
      symlinkSync(
        sources.map((source) => path.join(ROOT, source, "node_modules", name)).find(existsSync),
        target,
      );
    }
  };
  cpSync(path.join(ROOT, "examples/chat-app"), folder, {
    recursive: true,
    filter: (file) => !["node_modules", ".sealbox"].includes(path.basename(file)),
  });
  const built = path.join(folder, "node_modules/sealbox");
  for (const name of ["dist", "package.json"])
    cpSync(path.join(ROOT, name), path.join(built, name), { recursive: true });
  link(Object.keys({ ...sealbox.dependencies, ...sealbox.optionalDependencies }), built, ["."]);
  link(
    Object.keys(app.dependencies).filter((name) => name !== "sealbox"),
    folder,
    ["integrations", "."],
  );
  return folder;
}
