import { expect, test } from "vitest";
import { Slots, Ticket } from "../../../../src/runtime/kernel/parts/slots.ts";

const tick = () => new Promise((resolve) => setImmediate(resolve));

function setUp(concurrency: number) {
  const slots = new Slots(concurrency, Infinity);
  const granted: unknown[] = [];
  const take = (name: unknown, urgent = false) => {
    const ticket = new Ticket(urgent);
    slots.take(ticket, () => granted.push(name));
    return ticket;
  };
  return { slots, granted, take };
}

test("a freed slot goes to an urgent ticket first, and never to one that has left the queue", async () => {
  const { slots, granted, take } = setUp(1);
  const [first, left, last, urgent] = [take("first"), take("left"), take("last"), take("urgent", true)];
  left.release();
  first.release();
  await tick();
  expect([granted, slots.queued, last.granted]).toEqual([["first", "urgent"], 1, false]);
  urgent.release();
  await tick();
  expect(granted).toEqual(["first", "urgent", "last"]);
});

test("a slot that is freed after the last ticket has left the queue can be taken again", async () => {
  const { granted, take } = setUp(1);
  const first = take("first");
  take("left").release();
  first.release();
  await tick();
  take("next");
  expect(granted).toEqual(["first", "next"]);
});
