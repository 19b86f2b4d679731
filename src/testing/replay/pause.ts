import { setImmediate, setTimeout } from "node:timers/promises";

/** Lets the bodies go on. After many rounds with nothing to do, they are in real work, so it spares the processor. */
export function pause(idleRounds: number): Promise<void> {
  return idleRounds < 50 ? setImmediate() : setTimeout(2);
}
