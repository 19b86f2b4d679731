// PostgreSQL's text cannot hold a NUL, and SQLite's driver cuts a text at one. This escape keeps the order of names and their
// prefixes, and leaves JSON as it is.

export function encode(name: string): string {
  if (!name.includes("\0") && !name.includes("\x01")) return name;
  return name.replaceAll("\x01", "\x01\x02").replaceAll("\0", "\x01\x01");
}

export function decode(stored: string | null | undefined): string {
  const text = String(stored);
  if (!text.includes("\x01")) return text;
  // biome-ignore lint/suspicious/noControlCharactersInRegex: they are the escape
  return text.replace(/\x01([\x01\x02])/g, (_, mark) => (mark === "\x01" ? "\0" : "\x01"));
}
