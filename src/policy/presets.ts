const without = (options: string): string => options.replace(/\S+/g, "!$&");

/** Allow rules for tools and commands that only read. To keep a file from them, add a deny rule such as `Read(.env)`. */
export const readOnly: readonly string[] = Object.freeze([
  "Read",
  "Glob",
  "Grep",
  "LS",
  ...["ls", "pwd", "cat", "head", "tail", "wc", "grep", "stat", "du"].map((name) => `Bash(${name} *)`),
  `Bash(rg * ${without("--pre --hostname-bin --search-zip -z")})`,
  `Bash(find * ${without("-exec -execdir -ok -okdir -delete -fprint -fprint0 -fprintf -fls")})`,
]);

/** These write a file, or start an external diff, a text filter, gpg or the manual's viewer. */
const LOG_OPTIONS = "--output --ext-diff --textconv --show-signature --help";

/**
 * Allow rules for looking at a repository and staging changes. Each names its subcommand first, so
 * global options such as `-c` never pass. `git commit` is left out because it runs the repository's hooks.
 */
export const gitSafe: readonly string[] = Object.freeze([
  ...["status", "diff", "log", "show", "blame", "shortlog", "rev-list", "stash list"].map(
    (name) => `Bash(git ${name} * ${without(LOG_OPTIONS)})`,
  ),
  ...["rev-parse", "ls-files", "ls-tree", "merge-base", "describe"].map(
    (name) => `Bash(git ${name} * !--help)`,
  ),
  `Bash(git grep * ${without("--open-files-in-pager -O --textconv --ext-grep --help")})`,
  `Bash(git add * ${without("--edit -e --interactive -i --patch -p --help")})`,
  ...["", " -a", " -r", " -v", " -vv", " --all", " --list", " --show-current"].map(
    (options) => `Bash(git branch${options})`,
  ),
  ...["tag", "tag -l", "tag --list", "remote", "remote -v"].map((words) => `Bash(git ${words})`),
]);
