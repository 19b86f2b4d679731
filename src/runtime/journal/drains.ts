// A drain is one run of Node's microtask queue until it is empty. What a body does between two awaits of a timer or
// of I/O happens in one drain, in an order that is the same in every run. So a call that comes in another drain than
// the last result has followed an await outside `ctx`.

const RESOLVED = Promise.resolve();

let drain = 0;
let scheduled = false;
let waiting: (() => void)[] = [];

function endDrain(): void {
  const due = waiting;
  waiting = [];
  scheduled = false;
  drain++;
  for (const next of due) next();
}

/** When a microtask calls `nextTick`, the callback runs only once no microtask is left. */
const askForTick = (): void => process.nextTick(endDrain);

/** A number that is the same until the microtasks have run out. */
export function currentDrain(): number {
  if (!scheduled) void RESOLVED.then(askForTick);
  scheduled = true;
  return drain;
}

export function afterDrain(next: () => void): void {
  waiting.push(next);
  currentDrain();
}
