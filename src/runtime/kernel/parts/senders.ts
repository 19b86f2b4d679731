/** What is needed of a mail in order to know who is behind it. */
interface Sent {
  readonly record: { readonly by?: readonly string[]; readonly state: string };
}

/**
 * The people whose mail an agent may be acting on: that which it took last, and any that it has taken and not
 * answered. It depends only on the stored mail, so it is the same after a restart.
 */
export class Senders {
  readonly #taken = new Map<string, Set<Sent>>();
  #last: Sent | undefined;

  get names(): readonly string[] | undefined {
    if (this.#taken.size === 0) return this.#last?.record.by;
    for (const [name, mails] of this.#taken) {
      for (const mail of mails) {
        if (mail.record.state !== "replied") break;
        mails.delete(mail);
      }
      if (mails.size === 0) this.#taken.delete(name);
    }
    return [...this.#taken.keys(), ...(this.#last?.record.by ?? [])];
  }

  add(mail: Sent): void {
    this.#last = mail;
    for (const name of mail.record.by ?? [])
      this.#taken.set(name, (this.#taken.get(name) ?? new Set<Sent>()).add(mail));
  }

  /** For a mail that has gone from memory. */
  remove(mail: Sent): void {
    for (const name of mail.record.by ?? []) this.#taken.get(name)?.delete(mail);
  }
}
