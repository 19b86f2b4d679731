// A generated program as source code. The code that a failure prints is the code that ran.

/** Every part of a program, in order: a line is a string, a block has `statements`, and an agent has a `body`. */
function* partsOf(parts, intoAgents) {
  for (const part of parts) {
    yield part;
    if (part.statements) yield* partsOf(part.statements.flat(), intoAgents);
    if (part.body && intoAgents) yield* partsOf(part.body, intoAgents);
  }
}

function linesOf({ name, defined, body }) {
  return [
    `agents.${name} = ${defined ? `defineAgent({ name: "${name}", run: ` : ""}async (ctx) => {`,
    "const { at, got, end, fail } = begin(ctx);",
    "const seen = [];",
    ...[...partsOf(body, false)].filter((part) => typeof part === "string"),
    "return end(seen);",
    defined ? "} });" : "};",
  ];
}

export function sourceOf({ main }) {
  const agents = [...partsOf([main], true)].filter((part) => part.body);
  let depth = 0;
  const indented = agents.flatMap(linesOf).map((line) => {
    if (/^[}\]]/.test(line)) depth--;
    return "  ".repeat(/[{[]$/.test(line) ? depth++ : depth) + line;
  });
  return indented.join("\n");
}

/** Gives a function that makes the program's agents from the helpers of one run. */
export const compile = (source) =>
  new Function(
    "{ defineAgent, begin, effect, delay, now, usage, isOdd }",
    `const agents = {};\n${source}\nreturn agents;`,
  );

/** Removes from the program each statement without which it `stillFails`. Any statement can go, and leave it deterministic. */
export async function shrink({ main }, stillFails) {
  for (const { statements } of partsOf([main], true)) {
    for (let i = (statements?.length ?? 0) - 1; i >= 0; i--) {
      const [removed] = statements.splice(i, 1);
      if (!(await stillFails())) statements.splice(i, 0, removed);
    }
  }
}
