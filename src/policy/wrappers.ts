import { isOption, programOf, UNKNOWN, type Word } from "./words.ts";

/** What a command runs in its turn. `at` is the index of the word where that begins. */
export type Wrapped =
  | { readonly at: number; readonly words: readonly Word[] }
  | { readonly at: number; readonly script: Word }
  | { readonly hidden: string; readonly runsInput?: true };

const MOST_READINGS = 16;
const FROM_ELSEWHERE: Wrapped = { hidden: "a shell reads its commands from elsewhere", runsInput: true };

const names = (list: string): ReadonlySet<string> => new Set(list.split(" "));

const PREFIXES = names(
  "sudo doas pkexec env command builtin exec nohup nice ionice time stdbuf setsid unbuffer busybox toybox strace ltrace valgrind caffeinate unshare nsenter fakeroot npx bunx noglob nocorrect",
);
/** These take one operand before the command. */
const AFTER_OPERAND = names("timeout chroot flock taskset chrt");
const SHELLS = names("sh bash rbash zsh dash ash ksh mksh fish csh tcsh");
const WITH_SCRIPT_OPTION = names("su runuser script flock npx sg");
/** These take `NAME=value` before the command. To any other wrapper that is a program's name. */
const ASSIGNERS = names("env sudo time");
const RUNNERS = names("npm pnpm yarn bun bundle");
const JOINERS = names("eval watch parallel");
const REDEFINERS = names("alias hash enable source . fc");
/** Builtins that evaluate a subscript such as `a[$(…)]` in a quoted argument. */
const EVALUATORS = names("let declare typeset local export readonly read unset printf test [ wait");
const CALLBACK_TAKERS = names("mapfile readarray compgen complete bind");
const FIND_ACTIONS = names("-exec -execdir -ok -okdir");
const SETTERS = names(
  "export declare typeset local readonly read unset let set shopt mapfile readarray getopts",
);

/** Given no command, these start a shell, which reads its input. */
const SHELL_STARTERS = names("su sg sudo doas pkexec runuser script chroot unshare nsenter fakeroot");

const isAssignment = (word: Word): boolean => /^[^-=][^=]*=/.test(word.value);

export function setsVariables(words: readonly Word[]): boolean {
  const program = programOf(words[0]?.value ?? "");
  if (program === "env" || program === "sudo") return words.some(isAssignment);
  return SETTERS.has(program) || (program === "printf" && isOption(words[1]));
}

function mayBeOptionValue(words: readonly Word[], at: number): boolean {
  const before = words[at - 1] as Word;
  return isOption(before) && before.value !== "--" && !before.value.includes("=");
}

/**
 * Where the wrapped command may begin. A word after an option may be that option's value or the
 * command, so both readings are returned and no wrapper's own options need to be known.
 */
function starts(words: readonly Word[], operands: number): number[] {
  const found: number[] = [];
  // How many operands lie behind, at the least and at the most.
  let [least, most] = [0, 0];
  const assigns = ASSIGNERS.has(programOf(words[0]?.value ?? ""));
  for (let at = 1; at < words.length && least <= operands; at++) {
    const word = words[at] as Word;
    if (!word.expands && (isOption(word) || (assigns && isAssignment(word)))) continue;
    if (!mayBeOptionValue(words, at)) least++;
    if (word.expands || (most >= operands && !/^[\d.]+[smhd]?$/.test(word.value))) found.push(at);
    if (found.length > MOST_READINGS) throw new Error("a wrapper has too many options");
    most++;
  }
  return found;
}

function prefixed(words: readonly Word[], operands = 0): Wrapped[] {
  return starts(words, operands).map((at) => ({ at, words: words.slice(at) }));
}

function joined(words: readonly Word[], at: number): Wrapped {
  const rest = words.slice(at);
  const value = rest.map((word) => word.value).join(" ");
  return { at, script: { value, expands: rest.some((word) => word.expands) } };
}

/** The values of an option, given as `-x VALUE`, `-xVALUE`, `--long VALUE` or `--long=VALUE`. */
function optionValues(words: readonly Word[], spelling: RegExp): { at: number; script: Word }[] {
  const values = words.flatMap((word, at) => {
    const attached = at > 0 ? spelling.exec(word.value)?.[1] : undefined;
    if (attached === undefined) return [];
    const script = attached ? { ...word, value: attached } : words[at + 1];
    return script ? [{ at: attached ? at : at + 1, script }] : [];
  });
  if (values.length > MOST_READINGS) throw new Error("a wrapper has too many options");
  return values;
}

function shell(words: readonly Word[]): Wrapped[] {
  const operands = words.flatMap((word, at) =>
    at > 0 && (word.expands || !/^[-+]/.test(word.value)) ? [{ at, script: word }] : [],
  );
  const readsInput = ({ value }: Word): boolean => /^-[a-zA-Z]*s|(^|\/)(dev|proc)\//.test(value);
  const flag = words.findIndex((word) => /^(-[a-zA-Z]*c[a-zA-Z]*|--command)$/.test(word.value));
  // Behind `-s` or a file, `-c` may be only an argument of the script.
  if (flag >= 0) return words.slice(1, flag + 1).some(readsInput) ? [...operands, FROM_ELSEWHERE] : operands;
  const [file] = operands;
  return file?.at === 1 && !file.script.expands && !readsInput(file.script) ? [] : [FROM_ELSEWHERE];
}

/** Whether there is a reading in which the wrapper is given no command, and so starts a shell. */
function mayStartShell(program: string, words: readonly Word[], found: readonly Wrapped[]): boolean {
  if (!SHELL_STARTERS.has(program)) return false;
  if (found.length === 0) return true;
  if (!PREFIXES.has(program) && !AFTER_OPERAND.has(program)) return false;
  const operands = words.filter(
    (word, at) => at > 0 && !isOption(word) && !isAssignment(word) && !mayBeOptionValue(words, at),
  );
  if (operands.length > (AFTER_OPERAND.has(program) ? 1 : 0)) return false;
  const onRequest = program === "sudo" || program === "doas";
  return !onRequest || words.some((word) => /^(-[a-zA-Z]*[si]|--sh|--lo)/.test(word.value));
}

function filled(words: readonly Word[], placeholders: readonly string[]): Word[] {
  return words.map((word) => (placeholders.some((mark) => word.value.includes(mark)) ? UNKNOWN : word));
}

/** Whether a word is surely the value of `-I`, which is not so if that `-I` may be another option's value. */
function isPlaceholder(words: readonly Word[], at: number): boolean {
  if (!/^-[0prtx]*[IJ]$/.test(words[at - 1]?.value ?? "")) return false;
  return !mayBeOptionValue(words, at - 1) || /^-([0prtx]+|[nPLs]\d+)$/.test(words[at - 2]?.value ?? "");
}

function xargs(words: readonly Word[]): Wrapped[] {
  const marks = optionValues(words, /^(?:-[0prtx]*[IJi]|--rep[a-z]*=)(.*)$/s).map(
    ({ script }) => script.value,
  );
  return starts(words, 0).flatMap((at) => {
    const command = words.slice(at);
    if (isPlaceholder(words, at)) return [];
    const given = [...filled(command, ["{}", ...marks]), UNKNOWN];
    return [command, given].map((each) => ({ at, words: each }));
  });
}

function find(words: readonly Word[]): Wrapped[] {
  if (words.some((word) => word.expands && (word.value === "" || isOption(word)))) {
    return [{ hidden: "an argument of find is only known when it runs" }];
  }
  const found: Wrapped[] = [];
  // An action's name may also be another option's value, so none hides the actions behind it.
  for (let from = 2; from <= words.length; from++) {
    if (!FIND_ACTIONS.has(words[from - 1]?.value ?? "")) continue;
    if (found.length > 2 * MOST_READINGS) throw new Error("find has too many actions");
    let at = from;
    const ends = (): boolean =>
      words[at]?.value === ";" || (words[at]?.value === "+" && words[at - 1]?.value === "{}");
    while (at < words.length && !ends()) at++;
    const command = words.slice(from, at);
    found.push({ at: from, words: command }, { at: from, words: filled(command, ["{}"]) });
  }
  return found;
}

/** Whether the command starts a shell that is not given its commands as an argument. */
export const readsCommandsElsewhere = (words: readonly Word[]): boolean =>
  unwrap(words).includes(FROM_ELSEWHERE);

/** Throws for a command with too many possible readings. */
export function unwrap(words: readonly Word[]): Wrapped[] {
  const program = programOf(words[0]?.value ?? "");
  const found: Wrapped[] = [];
  if (program === "command" && /^-[vV]$/.test(words[1]?.value ?? "")) return found;
  if (program === "xargs") return xargs(words);
  if (program === "find") return find(words);
  if (SHELLS.has(program)) return shell(words);
  if (REDEFINERS.has(program) || (CALLBACK_TAKERS.has(program) && words.some(isOption))) {
    return [{ hidden: `${program} can run or redefine commands that the line does not show` }];
  }
  if (EVALUATORS.has(program) && words.some((word) => /\[.*(\$|`)/s.test(word.value))) {
    return [{ hidden: `${program} evaluates its argument` }];
  }
  if (program === "trap") return starts(words, 0).map((at) => ({ at, script: words[at] as Word }));
  if (JOINERS.has(program)) {
    for (const at of program === "eval" ? [1] : starts(words, 0))
      found.push(joined(words, words[at]?.value === "--" ? at + 1 : at));
  }
  if (program === "parallel") found.push({ hidden: "parallel builds its commands from its input" });
  if (program === "env") {
    for (const { at, script } of optionValues(words, /^(?:-[iv0]*S|--s[a-z-]*=?)(.*)$/s)) {
      const line = joined([{ value: "env", expands: false }, script, ...words.slice(at + 1)], 0);
      found.push({ ...line, at }, { hidden: "env -S splits its argument by rules of its own" });
    }
  }
  if (WITH_SCRIPT_OPTION.has(program)) {
    found.push(...optionValues(words, /^(?:-[a-bd-z]*c|--(?:command|call)=?)(.*)$/s));
  }
  if (RUNNERS.has(program) && /^(exec|x|dlx)$/.test(words[1]?.value ?? "")) found.push(...prefixed(words, 1));
  if (PREFIXES.has(program)) found.push(...prefixed(words));
  if (AFTER_OPERAND.has(program)) found.push(...prefixed(words, 1));
  if (mayStartShell(program, words, found)) found.push(FROM_ELSEWHERE);
  return found;
}
