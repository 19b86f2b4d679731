// What a person has typed or filtered, kept across a reload and a visit to another view.

let storage: (() => Storage) | undefined;

/** Only the page of `sealbox serve` calls this. In another app, the next user of the tab may be someone else. */
export function rememberIn(given: () => Storage): void {
  storage = given;
}

export function recall<T>(key: string): Partial<T> {
  try {
    return JSON.parse(storage?.().getItem(key) ?? "{}");
  } catch {
    return {};
  }
}

/** `undefined` forgets. */
export function remember(key: string, value: object | undefined): void {
  try {
    if (value) storage?.().setItem(key, JSON.stringify(value));
    else storage?.().removeItem(key);
  } catch {
    // The storage is full or switched off. The value is still on the page.
  }
}
