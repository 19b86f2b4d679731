import { flatten } from "./command-pattern.ts";
import { LiteralIndex, literalsOf } from "./literal-index.ts";
import type { Restriction, Rule } from "./rule.ts";
import { matchesPieces } from "./wildcard.ts";

function piecesOf({ test }: Rule): readonly string[] {
  return test.type === "text" ? test.pieces : test.type === "line" ? [test.line] : [];
}

/** In an allow rule only a leading `*.` or a lone `*` crosses dots: anyone can own `example.other.net`. */
function allowsHost(pattern: string, host: string): boolean {
  const [wanted, labels] = [pattern.split("."), host.split(".")];
  const extra = labels.length - wanted.length;
  if (extra < 0 || (extra > 0 && wanted[0] !== "*")) return false;
  return wanted.every((label, at) => matchesPieces(label.split("*"), labels[at + extra] as string));
}

export function allowsText(rule: Rule, text: string): boolean {
  const { test } = rule;
  if (test.type === "line") return text.trim() === test.line;
  const pieces = piecesOf(rule);
  return test.type === "text" && test.key === "domain"
    ? allowsHost(pieces.join("*"), text)
    : matchesPieces(pieces, text);
}

/** The rules of one list for one argument of one tool, filed by the words in them. */
export class TextRules {
  readonly #index: LiteralIndex<Rule>;

  constructor(rules: readonly Rule[]) {
    this.#index = new LiteralIndex(rules, (rule) => literalsOf(piecesOf(rule).join("*")));
  }

  /** At least the rules that match the text, with or without its quotes. */
  candidates(text: string): Set<Rule> {
    return this.#index.find(`${text} ${flatten(text)}`);
  }

  *restrictions(text: string): Iterable<Restriction> {
    for (const rule of this.#index.find(text)) if (matchesPieces(piecesOf(rule), text)) yield { rule };
  }

  /** The rules that spell out a part of the line, whatever its quotes and spacing. */
  *restrictionsInLine(line: string): Iterable<Restriction> {
    const text = flatten(line);
    for (const rule of this.candidates(line)) {
      const pattern = flatten(piecesOf(rule).join("*"));
      // A lone `*` also stands for no word at all.
      const spellings = [pattern, pattern.replaceAll(" * ", " ")];
      if (spellings.some((each) => matchesPieces(`*${each}*`.split("*"), text))) yield { rule };
    }
  }
}
