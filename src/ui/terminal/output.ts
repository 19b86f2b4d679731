type Stream = NodeJS.WriteStream;

/** Sends what anyone writes to the streams to `sink` instead. Returns the function that undoes it. */
export function divert(streams: readonly Stream[], sink: (text: string, stream: Stream) => void): () => void {
  const undo = streams.map((stream) => {
    const { write } = stream;
    const decoder = new TextDecoder();
    stream.write = (chunk: string | Uint8Array, ...rest: unknown[]): boolean => {
      sink(typeof chunk === "string" ? chunk : decoder.decode(chunk, { stream: true }), stream);
      const done = rest.at(-1);
      if (typeof done === "function") queueMicrotask(done as () => void);
      return true;
    };
    return (): void => {
      stream.write = write;
    };
  });
  return () => {
    for (const restore of undo) restore();
  };
}

export function wantsColor(stream: Stream): boolean {
  return stream.isTTY === true && !process.env.NO_COLOR && process.env.TERM !== "dumb";
}
