import type { Link } from "../parts/links.ts";

export const VIEWS = {
  inbox: "Inbox",
  sessions: "Sessions",
  schedules: "Schedules",
  cost: "Cost",
  rules: "Rules",
} as const;

/** Where the page is. It is all in the address's fragment, so a reload or a copied link comes to the same place. */
export type Route =
  | { readonly view: keyof typeof VIEWS; readonly session?: undefined }
  | {
      readonly view?: undefined;
      readonly session: string;
      readonly agent?: string | undefined;
      readonly request?: string | undefined;
    };

export function routeOf(hash: string): Route {
  const { session, agent, request, view = "" } = Object.fromEntries(new URLSearchParams(hash.slice(1)));
  if (session !== undefined) return { session, agent, request };
  return { view: Object.hasOwn(VIEWS, view) ? (view as keyof typeof VIEWS) : "inbox" };
}

export const link: Link = ({ session, agent, request }) =>
  `#${new URLSearchParams({ session, ...(agent && { agent }), ...(request && { request }) })}`;
