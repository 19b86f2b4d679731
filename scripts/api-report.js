// Writes api-report.txt from the build: every public type, verb, flag and route. With --check it only compares.
import { readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { program } from "../dist/cli/program.js";
import { createApp } from "../dist/server/index.js";
import manifest from "../package.json" with { type: "json" };

const REPORT = "api-report.txt";
const LINK = /^(import|export) (?:type )?\{([^}]*)\}(?: from "(.*)")?;$/;
const DECLARATION = /^(export )?(?:declare )?(?:interface|type|class|function|const) (\w+)/;
const COMMENT = /^ *\/\*\*[\s\S]*?\*\/\n/gm;
/** The types that users write as an argument. The manual leaves their defaults and limits to their comments. */
const OPTIONS =
  /(Options|Spec|Query|Filter|Settings)$|^(ApprovalRule|Budget|Grant|Limits|ScopeBudget|Timing|Touches)$/;
const modules = new Map();

/** The options in a declaration that have no comment: the fields of an options type, or of a parameter's own type. */
function uncommented(name, marked) {
  const fields = OPTIONS.test(name)
    ? (marked.match(/^ {4}\w.*/gm) ?? [])
    : (marked.match(/(?:(?:\(|, )options|\})\??: [^;\n,)]*\{\n[^}]*/g) ?? []).flatMap((type) =>
        type.split("\n"),
      );
  // A field with one possible value, such as `kind: "plan"`, says all by itself.
  return fields.flatMap((line) => /^ +(?:readonly )?(\w+)\??(?:\(|: (?!"\w+";))/.exec(line)?.[1] ?? []);
}

/** A declaration file as its declarations, the names that it takes from elsewhere, and those that it exports. */
function read(file) {
  if (modules.has(file)) return modules.get(file);
  const found = { declared: new Map(), linked: new Map(), exported: [], globals: [], uncommented: [] };
  // A comment leaves only a mark, "§", at the start of the line that it describes.
  const source = readFileSync(file, "utf8").replace(COMMENT, "§");
  // tsc begins each statement in the first column, and nothing else that starts with a letter.
  for (const marked of source.trim().split(/\n(?=§*[a-z])/)) {
    const statement = marked.replaceAll("§", "");
    const [, verb, names, from] = LINK.exec(statement) ?? [];
    const [, exported, name] = DECLARATION.exec(statement) ?? [];
    for (const each of names?.split(",").filter((text) => text.trim()) ?? []) {
      const [original, local = original] = each
        .trim()
        .replace(/^type /, "")
        .split(" as ");
      if (from?.startsWith("."))
        found.linked.set(local, [path.join(file, "..", from.replace(/\.[jt]s$/, ".d.ts")), original]);
      if (verb === "export") found.exported.push(local);
    }
    const text = statement.replace(/^(export )?(declare )?/, "").replace(/^ +#private;\n/m, "");
    if (name) found.declared.set(name, [...(found.declared.get(name) ?? []), text]);
    if (name) found.uncommented.push(...uncommented(name, marked).map((field) => ({ name, field })));
    if (exported) found.exported.push(name);
    if (statement.startsWith("declare global")) found.globals.push(text);
  }
  return modules.set(file, found).get(file);
}

/** Every declaration that an export leads to, by name and file. */
const reached = new Map();

function reach(file, name) {
  const { declared, linked } = read(file);
  if (linked.has(name)) return reach(...linked.get(name));
  const key = `${name} ${file}`;
  if (!declared.has(name) || reached.has(key)) return;
  const text = declared.get(name).join("\n");
  reached.set(key, text);
  // A word before a colon or a bracket is a member or a parameter, and no type.
  for (const [word] of text.matchAll(/\b\w+\b(?!\??[:(])/g)) reach(file, word);
}

const entries = Object.entries(manifest.exports).flatMap(([entry, { types }]) => {
  if (!types) return [];
  const { exported, globals } = read(path.normalize(types));
  for (const name of exported) reach(path.normalize(types), name);
  return [
    `sealbox${entry.slice(1)}`,
    ...[...new Set(exported)].sort().map((name) => `  ${name}`),
    ...globals,
  ];
});

const verbs = program.commands.flatMap((verb) => [
  `sealbox ${verb.name()} ${verb.usage()}`,
  ...verb.options.map(({ flags, argChoices, defaultValue, envVar }) =>
    [`  ${flags}`, argChoices?.join("|"), defaultValue !== undefined && `default ${defaultValue}`, envVar]
      .filter(Boolean)
      .join(" · "),
  ),
]);

const routes = createApp({ client: {}, token: "not used for any request" })
  .routes.filter((route) => route.path.startsWith("/api"))
  .map((route) => `${route.method} ${route.path}`);

const declarations = [...reached.keys()].sort().map((key) => reached.get(key));
const gaps = [...reached.keys()].flatMap((key) => {
  const [name, file] = key.split(/ (.*)/);
  const fields = read(file).uncommented.flatMap((each) => (each.name === name ? each.field : []));
  return fields.length ? `  ${name} in ${file}: ${fields.join(", ")}` : [];
});
if (gaps.length) {
  console.error(`Give each of these options a doc comment, with its default and limit:\n${gaps.join("\n")}`);
  process.exitCode = 1;
}

const report = `The public API, written by "npm run api". What a release removes or changes has its upgrade step in CHANGELOG.md.
${Object.entries({
  Exports: entries,
  "Command line": verbs,
  Routes: [...new Set(routes)],
  Declarations: declarations,
})
  .map(([title, lines]) => `\n# ${title}\n\n${lines.join("\n")}\n`)
  .join("")}`;

if (!process.argv.includes("--check")) writeFileSync(REPORT, report);
else if (readFileSync(REPORT, "utf8").replaceAll("\r\n", "\n") !== report) {
  console.error(
    `The public API differs from ${REPORT}. Run "npm run api", and put an upgrade step in CHANGELOG.md if the change breaks a program.`,
  );
  process.exitCode = 1;
}
