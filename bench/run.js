// npm run bench [-- WORD]: every case, the group WORD, or those whose title holds it. ROUNDS=n sets the rounds.
import { execFileSync } from "node:child_process";
import { cpus } from "node:os";
import path from "node:path";
import { givenOrNewServer } from "../test/postgres/server.js";
import { cases } from "./cases.js";
import { median } from "./measure.js";

const [word = ""] = process.argv.slice(2);
const once = ([file, name, ...args], url) =>
  JSON.parse(
    execFileSync(
      process.execPath,
      [
        "--expose-gc",
        path.join(import.meta.dirname, "child.js"),
        file,
        name,
        ...args.map((arg) => JSON.stringify(arg)),
      ],
      { encoding: "utf8", env: { ...process.env, ...(url && { SEALBOX_TEST_POSTGRES: url }) } },
    ),
  );
/** A job gives a number, or an object of several. */
const medians = (name, samples) =>
  typeof samples[0] === "number"
    ? [[name, median(samples)]]
    : Object.keys(samples[0]).map((key) => [`${name} ${key}`, median(samples.map((each) => each[key]))]);
const show = (value) =>
  Math.abs(value) >= 100 ? Math.round(value).toLocaleString("en-US") : value.toPrecision(3);

console.log(`Node ${process.version}, ${cpus().length} × ${cpus()[0]?.model}`);
const inGroup = cases.filter(({ group }) => group === word);
const chosen = inGroup.length > 0 ? inGroup : cases.filter(({ title }) => title.includes(word));
for (const { group, title, unit, contenders, targets, rounds = 5 } of chosen) {
  const entries = Object.entries(contenders);
  const samples = entries.map(() => []);
  const started = Date.now();
  // The peers share one server with us, which also outlives their pools.
  const server = group === "durable" || group === "runs" ? await givenOrNewServer() : undefined;
  try {
    for (let round = 0; round < Number(process.env.ROUNDS ?? rounds); round++)
      entries.forEach(([, job], i) => void samples[i].push(once(job, server?.url)));
  } finally {
    await server?.remove();
  }
  const figures = Object.fromEntries(entries.flatMap(([name], i) => medians(name, samples[i])));
  console.log(
    `\n${group}: ${title} (${unit}; ${Math.round((Date.now() - started) / 1000)} s)\n  ${Object.entries(
      figures,
    )
      .map(([name, value]) => `${name} ${show(value)}`)
      .join(" · ")}`,
  );
  for (const [what, compute, most] of targets) {
    const value = compute(figures);
    console.log(`  ${value <= most ? "met   " : "MISSED"} ${what}: ${show(value)}, at most ${most}`);
  }
}
