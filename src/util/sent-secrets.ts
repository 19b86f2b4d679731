import { maskText } from "./mask-text.ts";
import { isSecret, MASK } from "./secrets.ts";

/** A shorter secret would be found in words that have nothing to do with it. */
export const SHORTEST_REPEATED = 6;

/** The headers of a `Headers`, of axios's class or of a plain object. */
export function headerEntries(headers: unknown): [string, unknown][] {
  // In this order, because the first mention of `Headers` makes Node load its HTTP client.
  if (typeof headers !== "object" || headers === null) return [];
  return headers instanceof Headers ? [...headers] : Object.entries(headers);
}

/** The credentials in the request that an HTTP client keeps on its error: axios in `config`, got in `options`, ky in `request`. */
function secretsSentBy(error: unknown): string[] {
  try {
    const { config, options, request } = Object(error) as Record<string, { headers?: unknown } | undefined>;
    return [config, options, request]
      .flatMap((sent) => headerEntries(sent?.headers))
      .flatMap(([name, value]) =>
        isSecret(name) && typeof value === "string" ? value.replace(/^\w+ /, "") : [],
      )
      .filter((secret) => secret.length >= SHORTEST_REPEATED);
  } catch {
    // A getter threw, so it is no HTTP error.
    return [];
  }
}

/** Masks the texts of one error. A server may repeat the credential that it refuses, with no name to know it by. */
export function maskerOf(error: unknown): (text: string) => string {
  const secrets = secretsSentBy(error);
  return (text) => secrets.reduce((rest, secret) => rest.replaceAll(secret, MASK), maskText(text));
}
