import { describe, expect, test } from "vitest";
import * as fixture from "../fixtures/waiting-agents.js";
import { goOn } from "../support/stored.ts";

const { HOUR, ran } = fixture;

/** `open()` gives a store that holds a copy of a `*-waiting` fixture. */
export function waitingTests(open) {
  // The fixture's worker stopped three hours after it began.
  const run = async (name) => goOn(await open(), fixture, name, 3 * HOUR);

  describe("a run that a worker left waiting in an earlier format", () => {
    test("ends its loop of steps and sleeps, and bills each round once", async () => {
      const { result, spend } = await run("loop");
      expect(await result(HOUR / 4)).toEqual([5, "1", [0, 1, 4, 9, 16, 25]]);
      expect(ran.filter((each) => each !== "wake-sleeper")).toEqual(["work-4", "work-5"]);
      expect(await spend()).toMatchObject({ calls: 12, input_tokens: 606 });
    });

    test("repeats no step between which it had reported, and bills each report once", async () => {
      const { answerStored, result, spend } = await run("reporter");
      await answerStored();
      expect([await result(), ran]).toEqual(["reported", ["Publish report", "report-2"]]);
      expect(await spend()).toMatchObject({ calls: 3, input_tokens: 30 });
    });

    test("goes on with the items of its map that are left", async () => {
      const { answerStored, result, messages } = await run("map");
      await answerStored();
      expect(await result()).toEqual([2, 4, 6, 8, 10]);
      expect(ran.toSorted()).toEqual(["Ship 3", "Ship 4", "double-5"]);
      expect(await messages("child_spawned")).toHaveLength(6);
    });

    test("gets its tools' results, failure and denial again, and runs the one that is then allowed", async () => {
      const { answerStored, result } = await run("tools");
      await answerStored();
      expect(await result()).toEqual([
        "Quote of a",
        "Quote of b",
        "no_stock: it failed",
        "permission_denied",
        "Charge of a",
        "Charge of b",
      ]);
      expect(ran).toEqual(["Charge b"]);
    });

    test("gets each answer for its own question, and asks and notifies nothing again", async () => {
      const { client, answerStored, result } = await run("questions");
      await answerStored({ behavior: "allow", answers: { q: "yes" } });
      expect(await result()).toEqual(["red", "blue", "yes"]);
      expect(await client.inbox.list({ session: "questions" })).toHaveLength(4);
    });

    test("finds its children and the winner of its race", async () => {
      const { answerStored, result, messages } = await run("children");
      await answerStored();
      expect(await result(HOUR)).toEqual(["one", "two", "woke", ["Quote of c", "Buy of c"]]);
      expect(ran.filter((each) => !each.startsWith("work-")).toSorted()).toEqual(["Buy c", "wake-sleeper"]);
      expect(await messages("child_spawned")).toHaveLength(6);
    });

    test("answers each mail that it had not answered, once", async () => {
      const { session, answerStored, result } = await run("mail");
      await session.send("mail", "bye");
      await answerStored();
      expect([await result(), ran]).toEqual(["left", ["Refund order", "answer four", "answer bye"]]);
      expect((await session.mail("mail")).map(({ reply }) => reply)).toEqual(
        ["one", "two", "refund", "four", "bye"].map((text) => `re: ${text}`),
      );
    });
  });
}
