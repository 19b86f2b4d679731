import type { InboxRequest } from "../mailbox/request-schema.ts";
import { SealboxError } from "../util/errors.ts";
import { canonicalJson } from "../util/json.ts";
import { isRequester, type Person } from "../views/terms.ts";
import type { InboundMessage } from "./channel.ts";
import { line } from "./format.ts";
import type { ChatPerson, GatewayOptions } from "./types.ts";

export type People = ReadonlyMap<string, ChatPerson>;

/** By id. Throws `invalid` for an id that is given twice in different ways. */
export function readPeople(given: GatewayOptions["people"]): People {
  const people = new Map<string, ChatPerson>();
  for (const each of given) {
    const person = typeof each === "string" ? { id: each } : structuredClone(each);
    if (canonicalJson(people.get(person.id) ?? person) !== canonicalJson(person))
      throw new SealboxError(
        "invalid",
        `people has "${person.id}" twice. List all their inboxes in one entry.`,
      );
    people.set(person.id, person);
  }
  return people;
}

/** The name that counts for approvals. People choose their display names themselves, so it is never one of those. */
export const nameOf = (people: People, id: string): string => people.get(id)?.by ?? id;

/** Who answers the request. */
export function personOf(
  people: People,
  { id, name }: InboundMessage["from"],
  request: InboxRequest,
): Person {
  const { by, inboxes } = people.get(id) ?? {};
  const recorded = by ?? (name && !request.terms ? `${line(name, 100)} (${id})` : id);
  // A host may have started the run under the person's id, and not their name.
  return { by: isRequester(request, id) ? id : recorded, inboxes, trusted: false };
}
