import { hasCode, messageOf, SealboxError } from "../../util/errors.ts";

/** SQLSTATEs after which the same statement may succeed: connection, conflict, too many clients, shutdown, standby. */
const TRANSIENT = /^(08|40|53300|57P0[1235]|25006)/;

const REMEDIES: readonly (readonly [RegExp, string])[] = [
  [
    /SELF_SIGNED_CERT|^UNABLE_TO_(VERIFY_LEAF|GET_ISSUER)/,
    "has a certificate that this host does not trust, and pg checks it even with sslmode=require. Add sslrootcert=FILE to the URL, with that certificate or its authority's. To encrypt without the check, use sslmode=no-verify",
  ],
  [/^ERR_TLS_CERT_ALTNAME/, "has a certificate for another name. Connect by the name in the certificate"],
  [
    /^CERT_(HAS_EXPIRED|NOT_YET)/,
    "has a certificate that is not valid now. Renew it, or check this host's clock",
  ],
  [/does not support SSL/, "does not offer TLS. Turn ssl on in the server, or use sslmode=disable"],
  [
    /^28000 .*(no encryption|SSL off)/,
    "admits no such connection without TLS. Add sslmode=verify-full to the URL, or check its pg_hba.conf",
  ],
  [/^28|authentication failed/, "refused the login. Check the user and the password"],
  [/^3D000|no such database/, "does not exist. Create the database, or correct its name"],
  [/^42501/, "denied access. Let the user create the schema, or make it that schema's owner"],
  [/^25006/, "is read-only. Connect to the primary"],
  [/^53100/, "cannot grow, because its disk is full. Free some space"],
  [/^53300/, "has no connection to spare. Use smaller pools, or raise max_connections"],
  [/^(3F000|42P01)/, "has lost its tables. Restore them from a backup"],
  [/^(08|57P0|E[A-Z_]+ )/, "cannot be reached. Check the host and the port, and that the server is running"],
];

function codeOf(error: unknown): string {
  return String((error as { code?: unknown } | undefined)?.code);
}

/**
 * Whether a retry may succeed. An error that the server did not send is a fault of the connection, so it may.
 */
export function isTransient(error: unknown): boolean {
  if (error instanceof SealboxError || /after calling end/.test(messageOf(error))) return false;
  const fromServer = "severity" in Object(error);
  return !fromServer || TRANSIENT.test(codeOf(error));
}

/** Whether the statement lost against another one, as in a deadlock. */
export function isConflict(error: unknown): boolean {
  return codeOf(error).startsWith("40");
}

/** Whether the server is unavailable, as opposed to reporting a conflict with another statement. */
export function isOutage(error: unknown): boolean {
  return isTransient(error) && !isConflict(error);
}

/** Whether a call failed after all its retries, through no fault of its statement. */
export function gaveUpOnServer(error: unknown): boolean {
  return hasCode(error, "store_failed") && isTransient(error.cause);
}

export function isUniqueViolation(error: unknown): boolean {
  return codeOf(error) === "23505";
}

export function explain(where: string, error: unknown): SealboxError {
  if (error instanceof SealboxError) return error;
  const [, what = "failed"] =
    REMEDIES.find(([codes]) => codes.test(`${codeOf(error)} ${messageOf(error)}`)) ?? [];
  return new SealboxError("store_failed", `The store ${where} ${what}. (${messageOf(error)})`, {
    cause: error,
  });
}
