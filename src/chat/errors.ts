// An error may hold a provider's address and key, and whoever is in a thread can read what is posted there.
import type { ClientInbox } from "../client/types.ts";
import type { InboxRequest } from "../mailbox/request-schema.ts";
import { errorIdIn, errorIdOf, type ReportWithId, withErrorId } from "../util/error-ids.ts";

/** The runtime quotes an error after "failed:", where it says why a request was cancelled or a call did not end. */
const QUOTES_ERROR = /^(.*?\bfailed(?: first)?): /s;

function withoutErrors(request: InboxRequest, report: ReportWithId): InboxRequest {
  const { kind, title, body, reason, execution } = request;
  const plain = (text: string): string => {
    const start = QUOTES_ERROR.exec(text)?.[1];
    return start === undefined ? text : withErrorId(`${start}.`, report(text, errorIdOf(request.id, text)));
  };
  // A `chatAgent` leaves the detail of a failed turn in a notification.
  const id = kind === "notification" ? errorIdIn(title) : undefined;
  if (id) report(`${title}: ${body}`, id);
  return {
    ...request,
    ...(id && { body: "", preview: "" }),
    ...(reason && { reason: plain(reason) }),
    ...(execution?.why && { execution: { ...execution, why: plain(execution.why) } }),
  };
}

/** The same inbox, whose requests hold an id in place of each error. */
export function inboxWithoutErrors(inbox: ClientInbox, report: ReportWithId): ClientInbox {
  const hide = (request: InboxRequest): InboxRequest => withoutErrors(request, report);
  const hideIn = <T extends { readonly request?: InboxRequest | undefined }>(result: T): T =>
    result.request ? { ...result, request: hide(result.request) } : result;
  return {
    ...inbox,
    list: async (query) => (await inbox.list(query)).map(hide),
    get: (id) => inbox.get(id).then((request) => request && hide(request)),
    reveal: (id) => inbox.reveal(id).then((request) => request && hide(request)),
    answer: (id, answer, options) => inbox.answer(id, answer, options).then(hideIn),
    dismiss: (id, options) => inbox.dismiss(id, options).then(hideIn),
  };
}
