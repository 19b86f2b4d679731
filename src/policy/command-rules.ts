import { type CommandPattern, flatten, isSkippable, restrictsCommand } from "./command-pattern.ts";
import { LiteralIndex, literalsOf } from "./literal-index.ts";
import type { Restriction, Rule } from "./rule.ts";
import type { Command, ShellLine } from "./shell.ts";
import { matchesPieces } from "./wildcard.ts";
import { programOf } from "./words.ts";

export type CommandRule = Rule & { readonly test: { readonly pattern: CommandPattern } };

interface Node {
  readonly next: Map<string, Node>;
  /** The rules whose leading words end here. */
  readonly here: CommandRule[];
  /** Those, and the rules of every node below. */
  readonly below: CommandRule[];
  index?: LiteralIndex<CommandRule>;
}

const emptyNode = (): Node => ({ next: new Map(), here: [], below: [] });

/** The words that every command matching the pattern begins with, options aside. */
function leadingWords({ fixed, texts, tokens }: CommandPattern): string[] {
  const open = fixed.findIndex((word) => word.includes("*"));
  const words = fixed.slice(0, open < 0 ? undefined : open);
  // In `deploy:*` the last word may go on.
  if (texts.length > 0 && tokens.length === words.length + 1 && !tokens.at(-1)) words.pop();
  return words.map((word, at) => (at === 0 ? programOf(word) : word));
}

function literalsIn({ test }: CommandRule): string[] {
  const [first = "", ...rest] = test.pattern.tokens.map((token) => token?.join("*") ?? "");
  return literalsOf([programOf(first), ...rest].join(" "));
}

/** The command patterns of one list for one tool, filed by their leading words. */
export class CommandRules {
  readonly #root = emptyNode();

  constructor(rules: readonly CommandRule[]) {
    for (const rule of rules) {
      let node = this.#root;
      for (const word of leadingWords(rule.test.pattern)) {
        node.below.push(rule);
        const child = node.next.get(word) ?? emptyNode();
        node.next.set(word, child);
        node = child;
      }
      node.below.push(rule);
      node.here.push(rule);
    }
  }

  /** At least the rules that match the command, or may once it is expanded. */
  candidates({ words, redirects }: Command): Set<CommandRule> {
    const found = new Set<CommandRule>();
    const reached = new Set([this.#root]);
    let nodes = new Set(reached);
    for (const [at, word] of words.entries()) {
      if (word.expands) {
        for (const node of nodes) for (const rule of node.below) found.add(rule);
        break;
      }
      const next = new Set(isSkippable(words, at) ? nodes : []);
      for (const node of nodes) {
        const child = node.next.get(at === 0 ? programOf(word.value) : word.value);
        if (!child) continue;
        reached.add(child);
        next.add(child);
      }
      nodes = next;
    }
    const all = [...words, ...redirects];
    for (const node of reached) {
      if (node.here.length < 2 || all.some((word) => word.expands))
        for (const rule of node.here) found.add(rule);
      else this.#indexOf(node).find(all.map((word) => word.value).join(" "), found);
    }
    return found;
  }

  *restrictions(line: ShellLine): Iterable<Restriction> {
    for (const command of line.all) {
      for (const rule of this.candidates(command)) {
        const matched = restrictsCommand(rule.test.pattern, command);
        if (matched) yield { rule, part: command.text };
        else if (matched === undefined) {
          const { why, part } = line.unreadable ?? {
            why: "an argument is only known when it runs",
            part: command.text,
          };
          yield { rule, doubt: why, part };
        }
      }
    }
    if (line.unreadable)
      yield { rule: this.#root.below[0] as Rule, doubt: line.unreadable.why, part: line.unreadable.part };
    if (this.#root.here.length === 0) return;
    // A pattern such as `*.env*` is about the whole line, with its redirects and assignments.
    const text = flatten(line.text).trim();
    for (const rule of this.#indexOf(this.#root).find(text)) {
      const { texts, without } = rule.test.pattern;
      if (without.length === 0 && texts.some((pieces) => pieces[0] === "" && matchesPieces(pieces, text)))
        yield { rule };
    }
  }

  #indexOf(node: Node): LiteralIndex<CommandRule> {
    node.index ??= new LiteralIndex(node.here, literalsIn);
    return node.index;
  }
}
