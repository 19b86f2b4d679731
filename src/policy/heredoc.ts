// Here-documents whose text is known without running anything.
import type { SyntaxNode } from "unbash";

type Node<Type extends SyntaxNode["type"]> = Extract<SyntaxNode, { type: Type }>;

/** What a here-document gives its command, or `undefined` if the shell expands something in it. */
export function heredocText({ operator, delimiter, body }: Node<"HereDoc">): string | undefined {
  // Bash uses these two characters as marks of its own, and drops some of them.
  if (!delimiter || body.text.includes("\x01") || body.text.includes("\x7f")) return undefined;
  const text = operator === "<<-" ? body.text.replace(/(^|\n)\t+/g, "$1") : body.text;
  if (delimiter.quoted) return text;
  const escaped = /\\([$`\\])/g;
  return /[$`]|\\\n/.test(text.replace(escaped, "")) ? undefined : text.replace(escaped, "$1");
}

/** What the command prints, if it is a bare `cat` of one such here-document. */
export function printedText(node: SyntaxNode | undefined): string | undefined {
  if (node?.type !== "Command" || node.name?.text !== "cat" || node.prefix.length > 0) return undefined;
  const [only, ...others] = node.suffix;
  return only?.type === "HereDoc" && !only.descriptor && others.length === 0 ? heredocText(only) : undefined;
}

/** The value of `$(cat <<'EOF' … EOF)`. Outside double quotes the shell would still split it into words. */
export function substitutedText(node: SyntaxNode): string | undefined {
  if (node.type !== "CommandExpansion" || !node.script || node.script.errors?.length) return undefined;
  const [only, ...others] = node.script.commands;
  const text = others.length > 0 || only?.background ? undefined : printedText(only?.command);
  if (text === undefined) return undefined;
  let end = text.length;
  while (text[end - 1] === "\n") end--;
  return text.slice(0, end);
}
