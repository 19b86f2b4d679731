import { fstatSync } from "node:fs";
import { SealboxError } from "../../util/errors.ts";
import { exceedsBytes } from "../../util/json.ts";
import { VALUE_BYTES } from "../../util/limits.ts";
import { usage } from "../output/print.ts";

/** Programs that start this one often leave a socket open as its stdin and never write to it. */
const SILENT_SOCKET_MS = 500;

function tooLarge(what: string, limit: number): SealboxError {
  return new SealboxError(
    "too_large",
    `The ${what} is over ${limit} bytes. Put it in a file and pass the file's name.`,
  );
}

function readStdin(what: string, limit: number, optional: boolean): Promise<string> {
  const { stdin } = process;
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let size = 0;
    const silence =
      optional && fstatSync(0).isSocket() ? setTimeout(resolve, SILENT_SOCKET_MS, "") : undefined;
    stdin.on("error", reject).on("end", () => resolve(new TextDecoder().decode(Buffer.concat(chunks))));
    stdin.on("data", (chunk: Buffer) => {
      clearTimeout(silence);
      chunks.push(chunk);
      size += chunk.length;
      if (size > limit) stdin.destroy(tooLarge(what, limit));
    });
  });
}

/** An argument's text. `-` reads stdin, and so does a missing argument when something is piped in. */
export async function readInput(
  given: string | undefined,
  what: string,
  limit: number,
): Promise<string | undefined> {
  if (given === undefined && process.stdin.isTTY) return undefined;
  const piped = given === undefined || given === "-";
  const text = piped ? (await readStdin(what, limit, given === undefined)).replace(/\r?\n$/, "") : given;
  if (exceedsBytes(text, limit)) throw tooLarge(what, limit);
  if (text.trim() !== "") return text;
  const nothingPiped = given === undefined && text === "" && !fstatSync(0).isFIFO() && !fstatSync(0).isFile();
  return nothingPiped
    ? undefined
    : usage(`The ${what} is empty. Give some text, as an argument or on stdin.`);
}

/** An agent's input: the JSON of `--input`, or else text as `readInput` gives it. */
export async function readAgentInput(text: string | undefined, json: unknown): Promise<unknown> {
  if (json === undefined) return readInput(text, "input", VALUE_BYTES);
  return text === undefined ? json : usage("Give the input as an argument or with --input, not both.");
}
