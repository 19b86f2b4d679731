import { existsSync, readdirSync, readFileSync } from "node:fs";
import path from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "../support/cli.ts";

const docs = readdirSync(path.join(ROOT, "docs"), { recursive: true })
  .filter((name) => name.endsWith(".md"))
  .map((name) => path.join("docs", name));

const exampleReadmes = readdirSync(path.join(ROOT, "examples"))
  .map((name) => path.join("examples", name, "README.md"))
  .filter((page) => existsSync(path.join(ROOT, page)));

const proseOf = (page) => readFileSync(path.join(ROOT, page), "utf8").replace(/^```.*?^```$/gms, "");

/** As GitHub makes them. */
const anchorsOf = (page) =>
  Array.from(proseOf(page).matchAll(/^#+ (.*)$/gm), ([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );

const linksOf = (page) =>
  Array.from(proseOf(page).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g), ([, file, anchor]) => ({
    page,
    target: file ? path.join(path.dirname(page), file) : page,
    anchor,
  }));

test("every link in the docs leads to a file, and to a heading of it", () => {
  const broken = ["README.md", "CONTRIBUTING.md", "CHANGELOG.md", ...docs, ...exampleReadmes]
    .flatMap(linksOf)
    .filter(
      ({ target, anchor }) =>
        !existsSync(path.join(ROOT, target)) || (anchor && !anchorsOf(target).includes(anchor)),
    );
  expect(broken).toEqual([]);
});

test("the README links to every page", () => {
  const linked = linksOf("README.md").map(({ target }) => target);
  expect([...docs, "CONTRIBUTING.md"].filter((page) => !linked.includes(page))).toEqual([]);
});
