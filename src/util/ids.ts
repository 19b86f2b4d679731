/** Makes an id that starts with `prefix` and that it has never made before. */
export type IdSource = (prefix: string) => string;

const DIGITS = Array.from("0123456789abcdefghjkmnpqrstvwxyz", (digit) => digit.charCodeAt(0));
const LENGTH = 12;
const pool = new Uint8Array(LENGTH * 256);
const codes = new Array<number>(LENGTH).fill(0);
let used = pool.length;

/** 60 random bits, first in the id so that a short prefix tells ids apart. */
export const randomIds: IdSource = (prefix) => {
  if (used === pool.length) {
    crypto.getRandomValues(pool);
    used = 0;
  }
  for (let i = 0; i < LENGTH; i++) codes[i] = DIGITS[(pool[used++] as number) & 31] as number;
  return `${prefix}_${String.fromCharCode(...codes)}`;
};
