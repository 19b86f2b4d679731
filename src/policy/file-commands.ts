import { patchedPaths } from "./patch.ts";
import { isOption, programOf, UNKNOWN, type Word } from "./words.ts";

/** `list` shows a file's name or size, and not what it holds. */
export type Access = "list" | "read" | "write";

/** A word of a shell line that names a file. */
export interface FileOperand {
  readonly word: Word;
  readonly access: Access;
  /** Set if the command enters a folder: all of it, or what is not hidden. */
  readonly enters?: "all" | "visible" | undefined;
  /** A glob that limits which files of the folder are used. */
  readonly only?: string | undefined;
}

const names = (list: string): ReadonlySet<string> => new Set(list.split(/\s+/));

/** A script's arguments may be anything, so these count as naming a file only where a word spells it. */
const LISTERS = names(`ls dir vdir stat du tree find fd readlink realpath
  sh bash zsh dash python python3 node ruby php deno bun source .`);
const READERS =
  names(`cat tac nl head tail less more most bat batcat view od xxd hexdump hd strings base32 base64 basenc
  cut paste join sort uniq comm cmp diff diff3 sdiff colordiff wc fold fmt pr rev expand unexpand column shuf split csplit
  look iconv file cksum sum md5 md5sum shasum sha1sum sha224sum sha256sum sha384sum sha512sum b2sum zcat bzcat xzcat zless
  grep egrep fgrep zgrep rg ag ack sed gsed awk gawk mawk nawk jq yq perl openssl gpg tar zip unzip 7z dd
  cp install ln rsync scp`);
const WRITERS =
  names(`tee touch truncate rm rmdir unlink shred mv mkdir chmod chown chgrp patch sponge ed ex vi vim nvim
  nano emacs dos2unix unix2dos gzip gunzip bzip2 bunzip2 xz unxz zstd`);
/** The first operand of these is a pattern or a program, unless an option gives that. */
const SCRIPTED = names("grep egrep fgrep zgrep rg ag ack sed gsed awk gawk mawk nawk jq");
/** These write their last operand. */
const COPIERS = names("cp install ln rsync scp");
const ALWAYS_ENTER = names("mv tar 7z rsync diff ack");
const ENTER_ON_REQUEST = names("grep egrep fgrep cp scp rm zip chmod chown chgrp gzip");
const OUTPUT_OPTION = names("sort shuf iconv base64 openssl gpg curl wget");
const GIT_READERS = names("add blame annotate cat-file diff grep hash-object log show archive");
const GIT_WRITERS = names("rm mv restore checkout");
const GIT_MESSAGE_TAKERS = names("commit tag notes merge");

/** Options of grep and rg that may take the next word. */
const TAKES_VALUE = /^(-[a-zA-Z]*[ABCdDefgjmMtT]|--(?!recursive|hidden)[^=]+)$/;
const HERE: Word = { value: ".", expands: false };

const has = (words: readonly Word[], spelling: RegExp): boolean =>
  words.some(({ value }) => spelling.test(value));
const withValue = (word: Word, value: string): Word => (word.expands ? UNKNOWN : { value, expands: false });

/** The operands, and apart from them what is attached to options, as in `--file=a` and `-fa`. */
function argumentsOf(words: readonly Word[]): { operands: Word[]; attached: Word[] } {
  const [operands, attached]: [Word[], Word[]] = [[], []];
  let options = true;
  for (const [at, word] of words.entries()) {
    if (at === 0) continue;
    if (options && word.value === "--") options = false;
    else if (!options || !isOption(word)) {
      // What a command is told to leave out, it does not use.
      if (!options || !/^--(exclude|exclude-dir|ignore)$/.test(words[at - 1]?.value ?? ""))
        operands.push(word);
    } else if (!/^--(exclude|exclude-dir|ignore)=/.test(word.value)) {
      const [, value] = /^(?:--[^=]+=|-[a-zA-Z]*?[fgotT])(.+)$/s.exec(word.value) ?? [];
      if (value)
        attached.push(
          word.glob ? { ...word, glob: word.glob.replace(/^[^=]*=/, "") } : withValue(word, value),
        );
    }
  }
  return { operands, attached };
}

/** The values of the options that `spelling` matches. Its group is a value that is attached. */
function valuesOf(words: readonly Word[], spelling: RegExp): Word[] {
  return words.flatMap((word, at) => {
    const value = at > 0 ? spelling.exec(word.value)?.[1] : undefined;
    return value === undefined ? [] : value ? withValue(word, value) : (words[at + 1] ?? []);
  });
}

function entersFolders(program: string, words: readonly Word[]): FileOperand["enters"] {
  if (program === "rg" || program === "ag") {
    return has(words, /^(-[a-zA-Z]*[u.gt]|--(hidden|unrestricted|i?glob|type))/) ? "all" : "visible";
  }
  const asked =
    has(words, /^(-[a-zA-Z]*[rR]|--(rec|der|dir|arch)|recurse$)/) ||
    (program === "cp" && has(words, /^-[a-z]*a/));
  return ALWAYS_ENTER.has(program) || (asked && ENTER_ON_REQUEST.has(program)) ? "all" : undefined;
}

/** The files from which options take a message or a body. `-` is the command's input. */
function textFiles(words: readonly Word[], spelling: RegExp): FileOperand[] {
  return valuesOf(words, spelling)
    .filter(({ value, expands }) => expands || value !== "-")
    .map((word) => ({ word, access: "read" }));
}

function git(words: readonly Word[]): FileOperand[] {
  const at = words.findIndex(
    (word, i) =>
      i > 0 && !isOption(word) && !/^(-[cC]|--git-dir|--work-tree)$/.test(words[i - 1]?.value ?? ""),
  );
  const verb = words[at]?.value ?? "";
  if (GIT_MESSAGE_TAKERS.has(verb)) return textFiles(words, /^(?:-[aeqsvn]*[Ft]|--(?:fil|te)[a-z]*=?)(.*)$/s);
  if (!GIT_READERS.has(verb) && !GIT_WRITERS.has(verb)) return [];
  const access = GIT_WRITERS.has(verb) ? "write" : "read";
  // Outside the index, git reads whole folders as diff and grep do.
  const enters = has(words, /^--(no-index|untracked)/) ? "all" : undefined;
  const { operands, attached } = argumentsOf(words.slice(at));
  if (enters && verb === "grep" && operands.length < 2) operands.push(HERE);
  return [...operands, ...attached].flatMap((word): FileOperand[] => [
    { word, access, enters },
    // As in HEAD:.env.
    { word: word.expands ? word : withValue(word, word.value.replace(/^.*:/s, "")), access },
  ]);
}

/** What curl and wget send from a file, as in `-d @a`, `-T a` and `file:///a`. */
function uploads(words: readonly Word[]): Word[] {
  const sent = valuesOf(
    words,
    /^(?:-[sSLfkv]*[TK]|--(?:upload-file|config|post-file|body-file|input-file)=?)(.*)$/s,
  );
  return [...sent, ...valuesOf(words, /^(?:(?:-[dFH]|[^=/]*=)?[@<]|file:\/\/)([^;]+)/s)];
}

/** What Codex's `apply_patch` program changes. Its patch is its argument, or else its input. */
function patched(patch: Word = UNKNOWN): Word[] {
  const named = patchedPaths(patch.value).map((value) =>
    value === undefined ? UNKNOWN : { value, expands: false },
  );
  return patch.expands ? [...named, UNKNOWN] : named;
}

/** The files that a command is known to use. For a word that may be a file or not, it counts as one. */
export function fileOperands(words: readonly Word[], input?: Word): FileOperand[] {
  const program = programOf(words[0]?.value ?? "");
  const as = (access: Access, list: readonly Word[], enters?: FileOperand["enters"]): FileOperand[] =>
    list.map((word) => ({ word, access, enters }));
  if (program === "git") return git(words);
  if (program === "gh" && /^(pr|issue|release)$/.test(words[1]?.value ?? ""))
    return textFiles(words, /^(?:-[FT]=?|--(?:body-file|notes-file)=?)(.*)$/s);
  if (/^apply_?patch$/.test(program)) return as("write", patched(words[1] ?? input));
  const outputs = OUTPUT_OPTION.has(program)
    ? as("write", valuesOf(words, /^(?:-out$|-[a-zA-Z]*?[oO]|--output(?:-document)?=?)(.*)$/s))
    : [];
  if (program === "curl" || program === "wget") return [...as("read", uploads(words)), ...outputs];
  if (program === "dd") {
    return [...as("read", valuesOf(words, /^if=(.*)/s)), ...as("write", valuesOf(words, /^of=(.*)/s))];
  }
  if (program === "xargs") return as("read", valuesOf(words, /^(?:-a|--arg-file=?)(.*)$/s));
  if (!LISTERS.has(program) && !READERS.has(program) && !WRITERS.has(program)) return [];

  const { operands, attached } = argumentsOf(words);
  // du and find print each line of such a file that is no file's name.
  const nameLists = as("read", valuesOf(words, /^--?files0[a-z-]*=?(.*)$/s));
  if (program === "find") {
    const tests = words.findIndex((word, at) => at > 0 && /^(-[a-z]|[(!])/.test(word.value));
    const roots = tests < 0 ? operands : words.slice(1, tests);
    const written = as("write", valuesOf(words, /^-f(?:print[0f]?|ls)()$/));
    return [...as(has(words, /^-delete$/) ? "write" : "list", roots), ...written, ...nameLists];
  }
  if (LISTERS.has(program)) return [...as("list", operands), ...nameLists];
  const scriptGiven = has(words, /^(-[a-zA-Z]*[ef]|--(reg|exp|file|from-file|source))/);
  if (SCRIPTED.has(program) && !scriptGiven && !operands[0]?.expands) operands.shift();
  const enters = entersFolders(program, words);
  if (enters && SCRIPTED.has(program) && mayNameNoFile(words, operands)) operands.push(HERE);
  const inPlace = /^(g?sed|perl|yq|g?awk)$/.test(program) && has(words, /^(-[a-zA-Z0-9]*i|--in)/);
  const found = [
    ...as(WRITERS.has(program) || inPlace ? "write" : "read", operands, enters),
    ...as("read", attached),
    ...outputs,
  ];
  if (program.endsWith("grep")) return found.map((file) => ({ ...file, only: includedBy(words) }));
  if (/^(uniq|xxd)$/.test(program) && operands.length > 1) found.push(...as("write", operands.slice(-1)));
  return COPIERS.has(program) || program === "mv" ? withDestination(words, operands, found) : found;
}

/** The files to which grep's `--include` options limit it. After an `--exclude`, they no longer do. */
function includedBy(words: readonly Word[]): string | undefined {
  const at = words.findIndex(({ value }) => value.startsWith("--include="));
  // Behind `--` it is a file, and behind an option that takes a value it is that value.
  if (at < 0 || has(words, /^--(exclude(?!-dir)|$)/) || TAKES_VALUE.test(words[at - 1]?.value ?? ""))
    return undefined;
  const globs = words.flatMap(({ value, glob }) => /^--include=([\w.*-]+)$/.exec(glob ?? value)?.[1] ?? []);
  if (globs.length < words.filter(({ value }) => value.startsWith("--inc")).length) return undefined;
  return globs.length > 1 ? `{${globs.join(",")}}` : globs[0];
}

/** Whether all of a search's operands may be values of options. It then starts in the working folder. */
function mayNameNoFile(words: readonly Word[], operands: readonly Word[]): boolean {
  const values = words.filter(({ value }) => TAKES_VALUE.test(value));
  return operands.length <= values.length;
}

/** A copy writes its destination, or a file of the same name in it, and leaves the rest of that folder alone. */
function withDestination(
  words: readonly Word[],
  operands: readonly Word[],
  found: FileOperand[],
): FileOperand[] {
  const destination = valuesOf(words, /^(?:-[a-z]*?t|--target-directory=?)(.*)$/s)[0];
  const last = operands.at(-1);
  // To rsync, -t keeps times and takes no value.
  const folder = programOf(words[0]?.value ?? "") === "rsync" ? last : (destination ?? last);
  if (!folder || operands.length + (destination ? 1 : 0) < 2) return found;
  const copies = operands
    .filter((word) => word !== folder && !word.expands)
    .map(({ value }) => withValue(folder, `${folder.value}/${value.replace(/^.*\/(?=.)/s, "")}`));
  return [
    ...found.filter(({ word }) => word !== folder),
    ...[folder, ...copies].map((word): FileOperand => ({ word, access: "write" })),
  ];
}

/** The folders that a command moves to, for itself or for the rest of the line. */
export function foldersEntered(words: readonly Word[]): Word[] {
  const program = programOf(words[0]?.value ?? "");
  if (program === "cd" || program === "pushd") {
    if (words[1]?.value === "-") return [UNKNOWN];
    return [argumentsOf(words).operands[0] ?? { value: "~", expands: false }];
  }
  if (program === "sudo") return valuesOf(words, /^(?:-D|--chdir=?)(.*)$/s);
  if (program === "git") return valuesOf(words.slice(0, 7), /^-C()$/);
  return program === "env" || program === "tar"
    ? valuesOf(words, /^(?:-C|--(?:chdir|directory)=?)(.*)$/s)
    : [];
}
