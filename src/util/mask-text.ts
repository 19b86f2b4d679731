// Finds secrets in running text, by the name that stands before them or by the format that their issuer gives them.
import { isSecret, looksGenerated, MASK } from "./secrets.ts";

type Groups = Readonly<Record<string, string | undefined>>;

interface Finder {
  /** Its group `secret` is what is masked. */
  readonly pattern: RegExp;
  readonly accepts?: (secret: string, groups: Groups) => boolean;
}

interface Finders {
  /** Matches every text in which any of them finds something. Most texts do not match, and need no other search. */
  readonly sign: RegExp;
  readonly all: readonly Finder[];
}

/** A variable, a placeholder, a path or a flag: it says where a secret is, and is none. */
const REFERENCE =
  /^(?:\$[{(A-Z_a-z]|[{<~=-]|\.{0,2}\/[\w.-]*(?:\/|$))|\.\.\/|^(?:true|false|null|undefined|none)$/i;
const PLACEHOLDER = /^[•….*]*$/;
const HEADER = /^x-|^api-key$/i;
/** A `key` may as well be that of a cache, a table or a sort. */
const ANY_KEY = /(?<!(?:api|access|private|secret|auth)[_-]?)key$/i;
const QUERY_NAME = /^(?:sig|signature|x-(?:amz|goog)-signature|appid|code)$/i;

function isNamedSecret(secret: string, { name = "", scheme }: Groups): boolean {
  if (!isSecret(name) || REFERENCE.test(secret)) return false;
  return scheme !== undefined || !ANY_KEY.test(name) || looksGenerated(secret);
}

/** After `name:` or `name =` comes prose or code as often as a value: "Invalid token: expired", `password: string`. */
function isAssignedSecret(secret: string, groups: Groups): boolean {
  const { name = "", sign, scheme } = groups;
  if (!isNamedSecret(secret, groups) || secret === name || secret.endsWith(`.${name}`)) return false;
  return sign === "=" || scheme !== undefined || HEADER.test(name) || looksGenerated(secret);
}

/** Tells "API key provided: aB3dE5gH" from "API key required" and "API key OPENAI_API_KEY". */
const isNoWord = (text: string): boolean => text.length >= 8 && !/^[A-Z]?[a-z]+$|^[A-Z_]+$/.test(text);

const finder = (source: string, accepts?: Finder["accepts"], flags = "dgi"): Finder => ({
  pattern: new RegExp(source, flags),
  ...(accepts && { accepts }),
});

/** Called on first use, so that a bundler can leave the patterns out of a program that masks nothing. */
function makeFinders(): Finders {
  const names = /secret|passw(?:or)?d|passphrase|credentials?|authorization|token|key|auth|pass|pwd|jwt/
    .source;
  const namePattern = `(?:${names})(?<=(?<name>[\\w-]{1,64}))`;
  const scheme = /(?<scheme>(?:bearer|basic|token|bot|api-?key|key) )?/.source;
  const word = /[^\s"'`\\,;&|<>(){}[\]]/.source;
  const gap = /[ \t]{1,16}/.source;
  const webhook =
    /hooks\.slack\.com\/services\/\w+\/\w+\/|discord(?:app)?\.com\/api\/webhooks\/\d+\/|\/bot\d+:/.source;
  /** How the keys of well-known issuers begin, and how they go on. */
  const issued: readonly (readonly [RegExp, RegExp])[] = [
    [/[sr]k[-_](?:ant|proj|live|test|or|svcacct)[-_]/, /[\w-]{8,}/],
    [/sk-/, /[\w-]{20,}/],
    [/(?:gh[pousr]|github_pat|npm|hf|gsk|whsec)_/, /[A-Za-z\d]{20}\w*/],
    [/(?:glpat|xox[abeprs]|xapp|xai)-/, /[\w-]{16,}/],
    [/A[KS]IA/, /[A-Z\d]{16}/],
    [/AIza/, /[\w-]{30,}/],
    [/ya29\./, /[\w.-]{20,}/],
    [/eyJ/, /[\w-]{8,}\.[\w-]{8,}\.[\w-]*/],
  ];
  const signs = [
    /=|:\/\/|bearer |headers\.|curl/.source,
    names,
    webhook,
    ...issued.map(([start]) => start.source),
  ];
  const all = [
    finder(/:\/\/[^\s/:"'\\]*:(?<secret>[^\s/"'\\]+)@/.source, (secret) => !/^\$[{(A-Z]/.test(secret)),
    finder(
      `[?&#](?<name>[\\w-]{1,64})=(?<secret>${word.replace("^", "^#?")}+)`,
      (secret, { name = "" }) =>
        !/^\$[{A-Z]/.test(secret) && (isSecret(name) || (QUERY_NAME.test(name) && looksGenerated(secret))),
    ),
    finder(
      `${namePattern}(?:\\\\?["'])? ?(?:=>|[:=]) ?(?<quote>\\\\?["'])${scheme}(?<secret>(?:(?!\\k<quote>)(?:[^\\\\\\n]|\\\\.)){1,4096})\\k<quote>`,
      isNamedSecret,
    ),
    finder(
      `${namePattern}["']?(?<sign>=|: ?| = )${scheme}(?=(?<secret>${word}+))\\k<secret>(?![([])`,
      isAssignedSecret,
    ),
    finder(
      `${namePattern}${gap}["']?(?<=--[\\w-]{1,64}${gap}["']?)(?<secret>${word}+)`,
      (secret, groups) =>
        !/^--(?:no|with|use|skip)-/.test(groups.name ?? "") && isNamedSecret(secret, groups),
    ),
    // As providers say it, and as Node's fetch does of a key that was read with a line break in it.
    finder(`\\bapi key(?: provided)?:? ["']?(?<secret>${word}*\\w)`, isNoWord),
    finder(/Headers\.\w+: "(?<secret>[^"]+)" is an invalid header value/.source),
    finder(/\bbearer (?<secret>\w[\w.~+/=-]{7,})/.source, looksGenerated),
    finder(
      `=(?<=cookie["']?: ?["']?(?:[\\w.-]{1,64}=[^\\s;]{0,512}; ?){0,16}[\\w.-]{1,64}=)(?<secret>${word}+)`,
    ),
    finder(
      `[ \\t](?:-u|--user)${gap}(?<=curl[ \\t][^\\n]{0,300})["']?[\\w.@-]+:(?<secret>${word}+)`,
      (secret) => !REFERENCE.test(secret),
    ),
    finder(`(?:${webhook})(?<secret>[\\w-]{16,})`),
    finder(
      `(?<![\\w-])(?<secret>${issued.map(([start, rest]) => start.source + rest.source).join("|")})`,
      looksGenerated,
      "dg",
    ),
    finder(
      /PRIVATE KEY-----(?:\s|\\[rn]){1,16}(?<secret>[\w+/=]{16,4096}(?:(?:\r?\n|\\n)[\w+/=]{16,128}){0,256})/
        .source,
    ),
  ];
  return { sign: new RegExp(signs.join("|"), "i"), all };
}

let finders: Finders | undefined;

/** Every finder needs one of these. Plain words have none, and this is quicker to rule out than `Finders.sign`. */
const NOT_PLAIN = /[:=_]|--|\.com\/|bearer |api key|sk-|rk-|glpat-|xox.-|xa(?:pp|i)-|A[KS]IA|AIza|ya29|eyJ/i;

function mayHoldSecret(text: string): boolean {
  if (!NOT_PLAIN.test(text)) return false;
  finders ??= makeFinders();
  return finders.sign.test(text);
}

/** The text cut at its secrets, which are the pieces at the odd places. */
export function splitAtSecrets(text: string, mayMask?: (secret: string) => boolean): string[] {
  if (!mayHoldSecret(text)) return [text];
  const spans: (readonly [number, number])[] = [];
  for (const { pattern, accepts } of (finders as Finders).all) {
    pattern.lastIndex = 0;
    for (let match = pattern.exec(text); match; match = pattern.exec(text)) {
      const { groups = {}, indices } = match;
      const [start = 0, last = 0] = indices?.groups?.secret ?? [];
      // The `$` of a substitution that follows is no part of the secret.
      const end = /^\$[({]/.test(text.slice(last - 1, last + 1)) ? last - 1 : last;
      const secret = text.slice(start, end);
      if (!PLACEHOLDER.test(secret) && (accepts?.(secret, groups) ?? true) && (mayMask?.(secret) ?? true))
        spans.push([start, end]);
    }
  }
  const pieces: string[] = [];
  let at = 0;
  for (const [start, end] of spans.sort(([a], [b]) => a - b)) {
    if (start >= at) pieces.push(text.slice(at, start), text.slice(start, end));
    else pieces[pieces.length - 1] += text.slice(at, end);
    at = Math.max(at, end);
  }
  return [...pieces, text.slice(at)];
}

export function joinMasked(pieces: readonly string[]): string {
  return pieces.reduce((text, piece, i) => text + (i % 2 === 0 ? piece : MASK));
}

/** The text with `•••` for each secret: in a URL, a header, an assignment or a flag, or in a well-known format. */
export function maskText(text: string): string {
  return mayHoldSecret(text) ? joinMasked(splitAtSecrets(text)) : text;
}
