// LangChain's values in a form that the journal can keep.

import { Serializable } from "@langchain/core/load/serializable";
import { Command, isCommand, MemorySaver } from "@langchain/langgraph";
import { isStorable } from "../recorded.ts";

const { serde } = new MemorySaver();

/** One value with what its kind needs in order to come back. */
export type Packed =
  | { readonly value: unknown }
  | { readonly items: readonly Packed[] }
  | { readonly fields: readonly (readonly [string, Packed])[]; readonly command?: boolean }
  | { readonly json: string };

const isPlain = (value: unknown): value is object =>
  Object(value) === value && Object.getPrototypeOf(value) === Object.prototype;

/**
 * Messages and LangChain's other classes come back as they were. For any other class `onLoss` is called, and it comes
 * back as a checkpointer would give it.
 */
export async function pack(
  value: unknown,
  onLoss?: () => void,
  above: readonly unknown[] = [],
): Promise<Packed> {
  if (isStorable(value)) return { value };
  const below = (each: unknown): Promise<Packed> => pack(each, onLoss, [...above, value]);
  const fieldsOf = (record: object) =>
    Promise.all(Object.entries(record).map(async ([key, field]) => [key, await below(field)] as const));
  if (!above.includes(value)) {
    if (Array.isArray(value)) return { items: await Promise.all(value.map(below)) };
    if (isPlain(value)) return { fields: await fieldsOf(value) };
    if (isCommand(value)) {
      const { graph, update, resume, goto } = value;
      return { fields: await fieldsOf({ graph, update, resume, goto }), command: true };
    }
  }
  if (!(value instanceof Serializable && value.lc_serializable)) onLoss?.();
  return { json: new TextDecoder().decode((await serde.dumpsTyped(value))[1]) };
}

export async function unpack<T>(packed: Packed): Promise<T> {
  if ("json" in packed) return serde.loadsTyped("json", packed.json);
  if ("items" in packed) return (await Promise.all(packed.items.map(unpack))) as T;
  if (!("fields" in packed)) return packed.value as T;
  const entries = await Promise.all(packed.fields.map(async ([key, field]) => [key, await unpack(field)]));
  return packed.command ? (new Command(Object.fromEntries(entries)) as T) : Object.fromEntries(entries);
}
