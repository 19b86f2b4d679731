import { expect, test, vi } from "vitest";
import { MailEntry, MailQueue } from "../../../../src/runtime/kernel/parts/mail-queue.ts";
import { Kept } from "../../../../src/util/kept.ts";

const mail = (seq, state = "unread") => new MailEntry({ id: `m${seq}`, text: "x".repeat(1000), state }, seq);

function queueOf(bytes, ...entries) {
  const kept = new Kept(bytes);
  const queue = new MailQueue(kept);
  for (const entry of entries) queue.push(entry);
  return { queue, kept };
}

test("a queue knows how far this run has read, and a checkpoint covers that once", () => {
  const { queue } = queueOf(1e6, mail(3), mail(7));
  expect(queue.allAnswered).toBe(true);
  queue.take();
  expect(queue.allAnswered).toBe(false);
  expect([queue.checkpoint(), queue.checkpoint()]).toEqual([true, false]);
});

test("read mail past the bytes loses its text, and the queue is then incomplete", () => {
  const first = mail(1);
  const { queue } = queueOf(4500, first, ...[2, 3, 4, 5].map((seq) => mail(seq)));
  for (let i = 0; i < 4; i++) queue.take();
  expect(queue.complete).toBe(true);
  queue.take();
  expect([queue.complete, first.record.text, queue.records().length]).toEqual([false, "", 4]);
});

test("it keeps 10,000 read mails, and is incomplete with one more", () => {
  const { queue } = queueOf(Infinity, ...Array.from({ length: 10_000 }, (_, i) => mail(i + 1, "read")));
  expect([queue.complete, queue.get("m1")?.seq]).toEqual([true, 1]);
  queue.push(mail(10_001, "read"));
  expect([queue.complete, queue.get("m1")]).toEqual([false, undefined]);
});

test("it is incomplete if mail was left in the store", () => {
  const { queue } = queueOf(1e6);
  queue.markIncomplete();
  expect(queue.complete).toBe(false);
});

test("mail that was not lost is not queued again, and wakes nobody", () => {
  const [entry, wake] = [mail(1, "read"), vi.fn()];
  const { queue } = queueOf(1e6, entry);
  queue.onPush(wake);
  queue.requeue([entry]);
  expect([queue.take(), wake.mock.calls]).toEqual([undefined, []]);
});

test("a closed queue gives nothing, and a forgotten one counts no bytes", () => {
  const entry = mail(1, "read");
  const { queue, kept } = queueOf(1e6, entry, mail(2));
  queue.close();
  expect([queue.take(), kept.bytesOf(entry) > 0]).toEqual([undefined, true]);
  queue.forget();
  expect(kept.bytesOf(entry)).toBe(0);
});
