/**
 * Replaces `setImmediate` with one that counts its calls. `clear` drops those that are still due: a failed test may
 * have left a loop of them running, which would keep every later test from coming to rest.
 */
export function watchImmediates() {
  const { setImmediate, clearImmediate } = globalThis;
  const due = new Set();
  const immediates = {
    count: 0,
    clear() {
      for (const each of due) clearImmediate(each);
      due.clear();
    },
  };
  globalThis.setImmediate = (run, ...args) => {
    immediates.count++;
    const immediate = setImmediate(() => {
      due.delete(immediate);
      run(...args);
    });
    due.add(immediate);
    return immediate;
  };
  return immediates;
}
