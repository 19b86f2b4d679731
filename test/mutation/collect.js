// What the tests get in place of Vitest: its `expect` and `vi`, and a `test` that only makes a list.
import { expect, vi } from "vitest";

export { expect, vi };

// The timers and `stubEnv` of `vi` look for the state of a Vitest worker.
globalThis.__vitest_worker__ = { config: { fakeTimers: {} }, metaEnv: process.env };

// Vitest's own `poll` works only inside its own `test`.
expect.poll = (look, options) =>
  new Proxy(
    {},
    {
      get: (_, matcher) => (expected) =>
        vi.waitFor(async () => expect(await look())[matcher](expected), options),
    },
  );

export const collected = [];
export const cleanups = [];
const titles = [];

const withEach = (declare) =>
  Object.assign(declare, {
    // A test with a condition needs another program, whose time the runner cannot measure.
    skipIf: () => withEach(() => {}),
    runIf: () => withEach(() => {}),
    each: (table) => (title, body) => {
      for (const [i, row] of table.entries())
        declare(`${title} (${i})`, () => (table.every(Array.isArray) ? body(...row) : body(row)));
    },
  });

export const test = withEach((title, body) => collected.push({ name: [...titles, title].join(" > "), body }));

export const describe = withEach((title, body) => {
  titles.push(title);
  body();
  titles.pop();
});

export const onTestFinished = (cleanup) => cleanups.push(cleanup);
