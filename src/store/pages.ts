import { extended } from "../util/json.ts";
import { weigh } from "../util/weigh.ts";
import type { Row, RowQuery, Store } from "./store.ts";

/** A store ends a page of events once it holds this many bytes, and pages of rows aim at the same. */
export const PAGE_BYTES = 16 * 1024 * 1024;

/** The rows in the first page, whose weight is not known yet. */
export const FIRST_PAGE = 32;

/** All rows of a query in pages, which start short and grow for as long as the rows are light. */
export async function* pagesOf(
  store: Pick<Store, "find">,
  scope: string,
  query: RowQuery,
): AsyncGenerator<Row[]> {
  for (let { after } = query, limit = FIRST_PAGE; ; ) {
    const rows = await store.find(scope, extended(query, { after, limit }));
    yield rows;
    if (rows.length < limit) return;
    after = rows.at(-1);
    limit = Math.max(1, Math.min(2 * limit, 256, Math.floor((limit * PAGE_BYTES) / weigh(rows))));
  }
}
