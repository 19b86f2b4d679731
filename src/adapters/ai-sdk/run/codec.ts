import { createHash } from "node:crypto";

const TAG = "$sealbox";

/** JSON text that also carries the dates, bytes and URLs found in prompts and replies. */
export function encode(value: unknown): string {
  return JSON.stringify(value, function (this: Record<string, unknown>, key, plain: unknown) {
    // `plain` has already been through `toJSON`.
    const item = this[key];
    if (item instanceof Uint8Array) return { [TAG]: "bytes", text: Buffer.from(item).toString("base64") };
    if (item instanceof Date) return { [TAG]: "date", text: plain };
    return item instanceof URL ? { [TAG]: "url", text: plain } : plain;
  });
}

export function decode<T>(text: string): T {
  return JSON.parse(text, (_, item: { [TAG]?: unknown; text: string } | null) => {
    switch (item?.[TAG]) {
      case "bytes":
        return new Uint8Array(Buffer.from(item.text, "base64"));
      case "date":
        return new Date(item.text);
      case "url":
        return new URL(item.text);
      default:
        return item;
    }
  });
}

export function digest(value: unknown): string {
  return createHash("sha256").update(encode(value)).digest("hex");
}
