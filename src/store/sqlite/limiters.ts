import type { ChangeShares, LimiterRef, Share, SharesChange } from "../limiters.ts";
import type { Connection } from "./connection.ts";

const READ = "SELECT shares FROM limiters WHERE scope = ? AND name = ?";
const WRITE = "INSERT INTO limiters VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET shares = excluded.shares";

/** It reads first, so that a process which only waits never takes the database's write lock. */
export async function changeLimiter<T extends SharesChange>(
  connection: Connection,
  { scope, name }: LimiterRef,
  change: ChangeShares<T>,
): Promise<T> {
  const { ownerLocks } = connection;
  const alive = new Map<string, boolean>();
  const isAlive = (owner: string): boolean => {
    if (!alive.has(owner)) alive.set(owner, owner === ownerLocks.token || ownerLocks.isAlive(owner));
    return alive.get(owner) as boolean;
  };
  const decide = (): T => {
    const json = connection.sql(READ).pluck().get(scope, name) as string | undefined;
    return change(JSON.parse(json ?? "[]") as Share[], { self: ownerLocks.token, isAlive });
  };
  const seen = await connection.read(decide);
  if (!seen.shares) return seen;
  const write = (): T => {
    const decided = decide();
    if (decided.shares) connection.sql(WRITE).run(scope, name, JSON.stringify(decided.shares));
    return decided;
  };
  const decided = await connection.change([], write, { durable: false });
  if (decided.wakes) connection.notify("limiter");
  return decided;
}
