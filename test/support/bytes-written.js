/** Gives a function that says how long this store's commits were as JSON, since it was last called. */
export function bytesWritten(store) {
  let bytes = 0;
  const claim = store.claim.bind(store);
  store.claim = async (...args) => {
    const lease = await claim(...args);
    const commit = lease.commit.bind(lease);
    lease.commit = (changes) => {
      bytes += JSON.stringify(changes).length;
      return commit(changes);
    };
    return lease;
  };
  return () => {
    const since = bytes;
    bytes = 0;
    return since;
  };
}
