import { createPolicy } from "sealbox";
import { expect, test } from "vitest";

test.each([
  ["mcp__my-db__drop-table", "mcp__my_db__drop_table", "deny"],
  ["mcp__my_db__drop_table", "mcp__my-db__drop-table", "deny"],
  ["mcp__my.db__drop.table", "mcp__my_db__drop_table", "deny"],
  ["mcp__my-db__*", "mcp__my_db__query", "deny"],
  ["*drop-table", "mcp__my_db__drop_table", "deny"],
  ["*drop-table", "drop-table", "deny"],
  ["mcp__my-db__query(sql:DROP *)", "mcp__my_db__query", "deny"],
  ["mcp__my-db__a-b", "mcp__my_db__a_b_7f7f623111dd", "deny"],
  ["mcp__my-db__*", "mcp__my_db_abd697135333__query", "deny"],
  [`mcp__my-db__${"y".repeat(140)}`, `mcp__my_db__${"y".repeat(103)}_02f80a68d354`, "deny"],
  ["mcp__my-db__drop-table", "mcp__my_db__drop_tables", "allow"],
  ["drop-table", "drop_table", "allow"],
])("under the deny rule %s, a client's %s gets %s", (rule, tool, decision) =>
  expect(createPolicy({ mode: "allow", deny: [rule] }).decide(tool, { sql: "DROP x" }).decision).toBe(
    decision,
  ),
);

test("an allow rule holds only for the name that it spells", () => {
  const policy = createPolicy({ allow: ["mcp__a-b__c", "mcp__d-e__f", "mcp__d_e__f"] });
  const decisions = ["mcp__a-b__c", "mcp__a_b__c", "mcp__d_e__f"].map((tool) => policy.decide(tool).decision);
  expect(decisions).toEqual(["allow", "ask", "allow"]);
});
