import { createPolicy } from "sealbox";
import { expect, test } from "vitest";

const policy = createPolicy({
  mode: "allow",
  deny: ["Edit(prod/**)", "Edit(./key)"],
  cwd: "/w",
  realpath: false,
});
const patch = (file) => `*** Begin Patch\n*** Add File: ${file}\n+x\n*** End Patch`;

test.each([
  ["src/a", "allow"],
  ["prod/a", "deny"],
  ["prod/a\r", "deny"],
  ["key\u0085", "deny"],
  ["pr\tod/a", "deny"],
  ["pr\rod/a", "deny"],
  ["\t/prod/a", "deny"],
  ["src/.\t./prod/a", "deny"],
  ["x\u2028/../prod/a", "deny"],
  ["sr\tc/a", "ask"],
])("a patch of %j is judged by the file that Codex would write: %s", (file, decision) =>
  expect(policy.decide("apply_patch", { command: patch(file) }).decision).toBe(decision),
);

test.each([
  [`apply_patch <<'E'\n${patch("src/a")}\nE`, "allow"],
  [`true; apply_patch <<'E'\n${patch("prod/a")}\nE`, "deny"],
  [`cd prod; applypatch <<E\n${patch("a")}\nE`, "deny"],
  [`env apply_patch '${patch("prod/a")}'`, "deny"],
  [`apply_patch <<< '${patch("prod/a")}'`, "deny"],
  [`apply_patch <<E\n${patch("$X/a")}\nE`, "ask"],
  [`apply_patch <<'E' < other\n${patch("src/a")}\nE`, "ask"],
  [`cat other | apply_patch 3<<'E'\n${patch("src/a")}\nE`, "ask"],
  ["cat other | apply_patch", "ask"],
])("a shell line that runs apply_patch changes the patch's files: %j is %s", (command, decision) =>
  expect(policy.decide("Bash", { command }).decision).toBe(decision),
);
