const MAX_CAUSES = 8;

type Fields = Readonly<Record<string, unknown>>;

/** The error, and those that it wraps. The AI SDK's `RetryError` has its last one in `lastError`. */
export function causesOf(error: unknown): Fields[] {
  const chain: Fields[] = [];
  for (let each = error; typeof each === "object" && each !== null && chain.length < MAX_CAUSES; ) {
    chain.push(each as Fields);
    each = (each as Fields).lastError ?? (each as Fields).cause;
  }
  return chain;
}

/** `headers` is a `Headers`, or a plain object with names in any case. */
function headerOf(headers: unknown, name: string): string {
  if (typeof headers !== "object" || headers === null) return "";
  const { get } = headers as Partial<Headers>;
  const value =
    typeof get === "function"
      ? get.call(headers, name)
      : Object.entries(headers).find(([key]) => key.toLowerCase() === name)?.[1];
  return String(value ?? "").trim();
}

/** Gemini sends no header, but a `RetryInfo` in the body. The AI SDK keeps that as `responseBody`, and Google's own as `message`. */
function retryDelayIn({ responseBody, message }: Fields): number | undefined {
  const text = [responseBody, message].filter((each) => typeof each === "string").join();
  const seconds = /\\?"retryDelay\\?":\s*\\?"(\d{1,12}(?:\.\d+)?)s/.exec(text)?.[1];
  return seconds === undefined ? undefined : Math.ceil(Number(seconds) * 1000);
}

/**
 * How long the `Retry-After` of a failed HTTP call asks to wait, as seconds or as a date. It reads `headers` (the OpenAI
 * and Anthropic SDKs, a thrown `Response`), `responseHeaders` (the AI SDK) and `response.headers` (axios, ky, got).
 */
export function retryAfterMs(error: unknown, now: number): number | undefined {
  try {
    return findRetryAfter(error, now);
  } catch {
    // A getter threw, so it is no HTTP error.
    return undefined;
  }
}

function findRetryAfter(error: unknown, now: number): number | undefined {
  for (const each of causesOf(error)) {
    const headers = each.headers ?? each.responseHeaders ?? (each.response as Fields | undefined)?.headers;
    const [ms, after] = [headerOf(headers, "retry-after-ms"), headerOf(headers, "retry-after")];
    const isNumber = (text: string): boolean => /^\d{1,12}(\.\d+)?$/.test(text);
    if (isNumber(ms)) return Number(ms);
    if (isNumber(after)) return Number(after) * 1000;
    if (/^[a-z]{3}/i.test(after) && !Number.isNaN(Date.parse(after)))
      return Math.max(0, Date.parse(after) - now);
    const delay = retryDelayIn(each);
    if (delay !== undefined) return delay;
  }
  return undefined;
}
