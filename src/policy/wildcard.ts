/** Whether `text` is the `pieces` in order with anything between them. Never backtracks. */
export function matchesPieces(pieces: readonly string[], text: string): boolean {
  const first = pieces[0] as string;
  if (pieces.length === 1) return text === first;
  if (!text.startsWith(first)) return false;
  let at = first.length;
  for (const piece of pieces.slice(1, -1)) {
    const found = text.indexOf(piece, at);
    if (found < 0) return false;
    at = found + piece.length;
  }
  const last = pieces.at(-1) as string;
  return text.length - last.length >= at && text.endsWith(last);
}

/**
 * Whether a name matches one segment of a shell's glob, in any letter case. A class such as `[a-c]` stands for any
 * one character. The glob is an agent's, and a regular expression made from it could take hours.
 */
export function segmentMatcher(segment: string): (name: string) => boolean {
  const tokens = segment.toLowerCase().match(/\\.|\[[!^]?\]?(?:\[:\w+:\]|[^\]]){0,64}?\]|./gsu) ?? [];
  const fits = (token: string, character: string): boolean =>
    token === "?" ||
    (token.length > 1 && token.startsWith("[")) ||
    token.replace(/^\\(?=.)/s, "") === character;
  return (name) => {
    if (name.startsWith(".") && !segment.startsWith(".")) return false;
    const characters = [...name.toLowerCase()];
    // After a mismatch, the latest `*` takes one character more.
    let [token, at, star, taken] = [0, 0, -1, 0];
    while (at < characters.length) {
      if (tokens[token] === "*") [star, taken] = [token++, at];
      else if (token < tokens.length && fits(tokens[token] as string, characters[at] as string))
        [token, at] = [token + 1, at + 1];
      else if (star < 0) return false;
      else [token, at] = [star + 1, ++taken];
    }
    return tokens.slice(token).every((rest) => rest === "*");
  };
}
