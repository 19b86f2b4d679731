import pg from "pg";
import { messageOf, SealboxError } from "../../util/errors.ts";

const CONNECT_MS = 10_000;

export interface Address {
  readonly config: pg.PoolConfig;
  /** The URL's `schema` parameter. */
  readonly schema: string | undefined;
  /** The server and database, for messages. It never has the password. */
  readonly where: string;
}

function invalid(why: string): SealboxError {
  return new SealboxError(
    "invalid",
    `${why} Write it as postgres://user:password@host:5432/database, with any of @ / ? # % in the password percent-encoded.`,
  );
}

function configOf(url: string): pg.PoolConfig {
  // An @ behind the host means that the password was cut short, and the rest of it would pass for a name.
  if (!/^postgres(ql)?:\/\/[^/?#]*([/?#][^@]*)?$/i.test(url))
    throw invalid("The PostgreSQL URL is malformed.");
  return {
    connectionString: url,
    fallback_application_name: "sealbox",
    allowExitOnIdle: true,
    keepAlive: true,
  };
}

export function addressOf(target: string | pg.Pool): Address {
  const url = typeof target === "string" ? target.trim() : undefined;
  const given = url === undefined ? (target as pg.Pool | null)?.options : configOf(url);
  if (!given) throw invalid("postgresStore takes a URL or a pg.Pool.");
  // A pool hides its password from a spread.
  const config = { connectionTimeoutMillis: CONNECT_MS, ...given, password: given.password };
  try {
    const { user, host, port, database } = new pg.Client(config);
    const schema = new URLSearchParams(url?.split("?")[1]).get("schema") ?? undefined;
    return { config, schema, where: `postgres://${user ? `${user}@` : ""}${host}:${port}/${database ?? ""}` };
  } catch (error) {
    throw invalid(`The PostgreSQL URL cannot be used: ${messageOf(error)}.`);
  }
}
