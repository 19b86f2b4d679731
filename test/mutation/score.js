// Prints each part's share of detected mutants from Stryker's report, and fails if a part that is held falls under 95%.
import { readFileSync } from "node:fs";
import { PARTS, partOf } from "./parts.js";

const THRESHOLD = 95;

const report = JSON.parse(readFileSync(process.argv[2] ?? "reports/mutation/mutation.json", "utf8"));

for (const part of PARTS) {
  const mutants = Object.entries(report.files).flatMap(([file, each]) =>
    partOf(file) === part ? each.mutants : [],
  );
  if (mutants.length === 0 && !part.byDefault) continue;
  // The runner ends loops and hangs by itself. A time-out of Stryker's may be only a busy machine, so it does not count.
  const detected = mutants.filter(({ status }) => status === "Killed").length;
  const score = (100 * detected) / mutants.length;
  // A part with no mutants fails too, so that moving its files does not end the check.
  const fails = part.held && !(score >= THRESHOLD);
  if (fails) process.exitCode = 1;
  const figure = mutants.length > 0 ? `${score.toFixed(1)}% of ${mutants.length}` : "no mutants";
  console.log(
    `${part.name}: ${figure}${fails ? `, but it needs ${THRESHOLD}%. See reports/mutation/mutation.html.` : ""}`,
  );
}
