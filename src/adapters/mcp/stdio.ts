import type { Readable, Writable } from "node:stream";
import { countJson, excessOf } from "../../util/json-text.ts";
import { plainLine } from "../../util/text.ts";
import { withTimeout } from "../../util/timeout.ts";
import { GRACE_MS, type LaunchOptions, launch } from "../program.ts";
import {
  errorResponse,
  fieldsOf,
  type Id,
  INTERNAL_ERROR,
  INVALID_REQUEST,
  isId,
  PARSE_ERROR,
} from "./messages.ts";
import type { Connect, Peer } from "./peer.ts";

const LONGEST_LINE = 32 * 1024 * 1024;
const TOO_LONG = "is over the limit of 32 MiB. Send less at once.";
/** How much of each end of a line that is too long is searched for its id. */
const ENDS = 256;
const ID = String.raw`"id"\s*:\s*(-?(?:0|[1-9]\d*)|"[ !#-[\]-~]*")`;
const SIMPLE_FIELD = String.raw`"(?:jsonrpc|method)"\s*:\s*"[^"]*"`;
const ID_FIRST = new RegExp(String.raw`^\s*\{\s*(?:${SIMPLE_FIELD}\s*,\s*)*${ID}`);
const ID_LAST = new RegExp(String.raw`${ID}(?:\s*,\s*${SIMPLE_FIELD})*\s*\}\s*$`);

/** What the two ends of a line tell about a message that is not parsed. `isRequest` is whether a method was seen. */
interface Unread {
  readonly id: Id | undefined;
  readonly isRequest: boolean;
}

const endsOf = (text: string): string =>
  text.length > 2 * ENDS ? text.slice(0, ENDS) + text.slice(-ENDS) : text;

function unread(line: string): Unread {
  const ends = endsOf(line);
  const id = (ID_FIRST.exec(ends) ?? ID_LAST.exec(ends))?.[1];
  return { id: id === undefined ? undefined : JSON.parse(id), isRequest: /"method"\s*:/.test(ends) };
}

interface LineHandlers {
  line(text: string): void;
  tooLong(message: Unread): void;
}

/** Reads lines, and keeps only the two ends of one that is too long. Returns the function that stops it. */
function readLines(input: Readable, handlers: LineHandlers): () => void {
  let [text, bytes] = ["", 0];
  const finish = (): void => {
    if (bytes > LONGEST_LINE) {
      handlers.tooLong(unread(text));
    } else {
      // This also takes off a byte order mark and a carriage return.
      const line = text.trim();
      if (line) handlers.line(line);
    }
    [text, bytes] = ["", 0];
  };
  const take = (chunk: string): void => {
    for (const [index, piece] of chunk.split("\n").entries()) {
      if (index > 0) finish();
      text += piece;
      bytes += Buffer.byteLength(piece);
      if (bytes > LONGEST_LINE) text = endsOf(text);
    }
  };
  input.setEncoding("utf8").on("data", take).on("end", finish);
  return () => void input.off("data", take).off("end", finish).pause();
}

/** A carriage return in JSON is white space, but some readers end the line there. */
const writerTo =
  (output: Writable): Peer["send"] =>
  (message, options) => {
    if (output.writable) output.write(`${options?.line?.replaceAll("\r", " ") ?? JSON.stringify(message)}\n`);
  };

/** Parsers differ in which value of a repeated key they keep, so a server could run another call than was judged. */
function repeatsKey(line: string, keys: number, value: unknown): boolean {
  const written = JSON.stringify(value);
  return written !== line && countJson(written).keys !== keys;
}

/** The client on this process's stdin and stdout. */
export const stdioClient: Connect = (events) => {
  const { stdin, stdout } = process;
  const send = writerTo(stdout);
  const refuse = ({ id, isRequest }: Unread, why: string): void => {
    const error = errorResponse(id, INVALID_REQUEST, `The client's message ${why}`);
    if (isRequest || id === undefined) send(error);
    else events.message(error);
  };
  const stop = readLines(stdin, {
    line(line) {
      const counts = countJson(line);
      const excess = excessOf(counts);
      if (excess) return refuse(unread(line), `${excess}, the limit. Send less at once.`);
      let value: unknown;
      let repeats: boolean;
      try {
        value = JSON.parse(line);
        repeats = repeatsKey(line, counts.keys, value);
      } catch {
        return send(errorResponse(undefined, PARSE_ERROR, "The line is not JSON."));
      }
      if (!repeats) return events.message(value, line);
      const { id } = fieldsOf(value);
      send(errorResponse(isId(id) ? id : undefined, INVALID_REQUEST, "An object has the same key twice."));
    },
    tooLong: (message) => refuse(message, TOO_LONG),
  });
  const gone = (): void => events.closed();
  stdin.on("end", gone).on("error", gone);
  stdout.on("error", gone);
  return {
    send,
    async close() {
      stop();
      stdin.off("end", gone).off("error", gone);
      stdout.off("error", gone);
    },
  };
};

/** A server that is started as a program. What it logs goes to this process's stderr, wherever it wrote it. */
export const stdioServer =
  (options: LaunchOptions): Connect =>
  (events) => {
    const program = launch(options, { protocol: "MCP", noun: "server" });
    const send = writerTo(program.stdin);
    program.stderr.on("data", (text: string) => process.stderr.write(text));
    readLines(program.stdout, {
      line(line) {
        let value: unknown;
        try {
          value = JSON.parse(line);
        } catch {
          // A line of log text.
        }
        if (fieldsOf(value).jsonrpc === "2.0") return events.message(value, line);
        if (Array.isArray(value) && fieldsOf(value[0]).jsonrpc === "2.0") {
          for (const each of value) events.message(each);
        } else process.stderr.write(`${plainLine(line)}\n`);
      },
      tooLong({ id, isRequest }) {
        const error = errorResponse(id, INTERNAL_ERROR, `The server's message ${TOO_LONG}`);
        if (isRequest && id !== undefined) send(error);
        else events.message(error);
      },
    });
    void program.exited.then(events.closed);
    return {
      send,
      async close() {
        // The protocol's order: end its input, give it time to finish, and only then signal it.
        program.stdin.end();
        await withTimeout(GRACE_MS, program.exited);
        await program.stop();
      },
    };
  };
