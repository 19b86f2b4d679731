export const MASK = "•••";

const SECRET =
  /secret|passw(or)?d|passphrase|credential|authorization|cookie|(^|[^a-z])(token|key|auth|pass|pwd|jwt|bearer)$|(api|access|private|auth)(key|token)/;

const REMEMBERED_KEYS = 2000;
const known = new Map<string, boolean>();

/** Whether a key such as `password`, `apiKey` or `GITHUB_TOKEN` names a secret. */
export function isSecret(key: string): boolean {
  let secret = known.get(key);
  if (secret === undefined) {
    secret = SECRET.test(key.replace(/([a-z])([A-Z])/g, "$1_$2").toLowerCase());
    if (known.size < REMEMBERED_KEYS && key.length <= 64) known.set(key, secret);
  }
  return secret;
}

/** For a name that is itself a value, such as the flag in `["--token", "…"]` or the `name` in `{ name: "API_KEY", value: "…" }`. */
export function namesSecret(name: unknown): boolean {
  return typeof name === "string" && name.length <= 64 && /^[\w-]+$/.test(name) && isSecret(name);
}

/** Whether a text has a long run of letters and digits, or a short one that mixes them, as names and paths seldom do. */
export function looksGenerated(text: string): boolean {
  const runs = text.match(/[a-z\d]{6,}/gi) ?? [];
  return runs.some((run) => run.length >= 20 || (/\d/.test(run) && /[a-z]/i.test(run)));
}
