import { expect, test } from "vitest";
import { Status } from "../../../../src/runtime/kernel/parts/status.ts";

function after(...tags) {
  const status = new Status();
  for (const tag of tags) status.moveTo({ tag });
  return status;
}

test.each([
  [["queued"], "ended"],
  [["queued"], "stopping"],
  [["running"], "ended"],
  [["running"], "queued"],
  [["running"], "waking"],
  [["running", "stopping"], "running"],
  [["running", "stopping"], "parked"],
  [["running", "joining"], "running"],
  [["running", "joining", "ended"], "running"],
  [["running", "joining", "ended"], "ended"],
])("after %j a move to %s is refused, and changes nothing", (path, tag) => {
  const status = after(...path);
  expect(() => status.moveTo({ tag })).toThrow(`cannot go from ${path.at(-1)} to ${tag}`);
  expect(status.state.tag).toBe(path.at(-1));
});

test("an agent is live from its first move to its end, and at work unless it is parked", () => {
  const status = new Status();
  const seen = [[status.live, status.atWork]];
  for (const tag of ["queued", "running", "parked", "waking", "joining", "ended"]) {
    status.moveTo({ tag });
    seen.push([status.live, status.atWork]);
  }
  expect(seen.map((flags) => flags.map(Number).join(""))).toEqual(["00", "11", "11", "10", "11", "11", "00"]);
});
