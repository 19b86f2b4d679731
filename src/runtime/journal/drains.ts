// A drain is one run of Node's microtask queue. All that a body does between two awaits of the outside world falls
// into one, in an order that is the same on every run.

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

/** A tick that a microtask asks for comes once no microtask is left. */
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
