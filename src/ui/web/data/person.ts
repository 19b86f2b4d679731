import type { ClientInbox } from "../../../client/types.ts";
import type { Person } from "../../../views/terms.ts";

const people = new WeakMap<ClientInbox, Promise<Person>>();

/** Whom a client answers as. It is asked once, however many elements want to know. */
export function personOf(inbox: ClientInbox): Promise<Person> {
  const person = people.get(inbox) ?? inbox.person();
  people.set(inbox, person);
  person.catch(() => people.delete(inbox));
  return person;
}
