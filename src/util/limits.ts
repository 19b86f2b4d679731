import { SealboxError } from "./errors.ts";
import { exceedsBytes } from "./json.ts";

/** The defaults of a runtime's `limits.mailBytes` and `limits.valueBytes`. */
export const MAIL_BYTES = 256 * 1024;
export const VALUE_BYTES = 8 * 1024 * 1024;

/** The default of a server's `maxBodyBytes`: the largest value, and its envelope. */
export const BODY_BYTES = 9 * 1024 * 1024;

export function checkMailSize(text: string, mailBytes: number): void {
  if (!exceedsBytes(text, mailBytes)) return;
  throw new SealboxError(
    "too_large",
    `The mail is over ${mailBytes} bytes. Send a reference, such as a file name, or raise limits.mailBytes.`,
  );
}

export function bodyTooLarge(maxBodyBytes: number): SealboxError {
  return new SealboxError(
    "too_large",
    `The body is over ${maxBodyBytes} bytes. Send less, or raise maxBodyBytes.`,
  );
}
