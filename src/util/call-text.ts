import { joinMasked, splitAtSecrets } from "./mask-text.ts";

const SUBSTITUTION = /`|\$[({]/;
const SHELL_SYNTAX = /[\s;|&<>()]|\$[A-Z]/;
const KEY_LINES = /^[\w+/=]{16,}(?:\r?\n[\w+/=]{16,})+$/;

/** `undefined` unless the text is a JSON object or list. */
export function parseJson(text: string): unknown {
  try {
    return /^\s*[{[]/.test(text) ? JSON.parse(text) : undefined;
  } catch {
    return undefined;
  }
}

/**
 * A text of a call, cut as by `splitAtSecrets`. An agent could dress a command up as a secret, as in
 * `echo "password="; rm -r ~; echo ""`, so nothing that a shell would act on counts as one.
 */
export function splitCallText(text: string): string[] {
  let isJson: boolean | undefined;
  return splitAtSecrets(text, (secret) => {
    isJson ??= parseJson(text) !== undefined;
    return !SUBSTITUTION.test(secret) && (isJson || !SHELL_SYNTAX.test(secret) || KEY_LINES.test(secret));
  });
}

export function maskCallText(text: string): string {
  return joinMasked(splitCallText(text));
}
