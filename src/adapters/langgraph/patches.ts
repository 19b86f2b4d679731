// All that this adapter changes in LangChain's classes. Its callbacks see a call but cannot answer it from a journal,
// and its middleware reaches only `createAgent`, so the methods that every call goes through are wrapped.

import { BaseLanguageModel } from "@langchain/core/language_models/base";
import { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { BaseLLM } from "@langchain/core/language_models/llms";
import { RunnableToolLike } from "@langchain/core/runnables";
import { StructuredTool } from "@langchain/core/tools";
import { toolNames } from "./callback-handler.ts";
import { type Place, placeOf, recordPrompts, recordStream, recordTool } from "./recorded-calls.ts";

type Method = (this: { readonly name?: string }, ...args: never[]) => unknown;

/** Replaces a method whose second argument is a config. A call outside `runGraph` passes through unchanged. */
function wrap<First>(
  prototype: object,
  name: string,
  around: (place: Place, first: First, call: () => never, toolName: string) => unknown,
): void {
  const original = Reflect.get(prototype, name) as Method;
  const value: Method = function (...args) {
    const call = (): never => original.apply(this, args) as never;
    const place = placeOf(args[1], this instanceof BaseLanguageModel ? args[2] : undefined);
    return place ? around(place, args[0] as First, call, this.name ?? "tool") : call();
  };
  Object.defineProperty(prototype, name, { value, configurable: true, writable: true });
}

let patched = false;

export function patchLangChain(): void {
  if (patched) return;
  patched = true;
  for (const { prototype } of [BaseChatModel, BaseLLM]) {
    wrap(prototype, "generate", recordPrompts);
    wrap(prototype, "_streamIterator", recordStream);
  }
  const aroundTool = (place: Place, given: unknown, call: () => never, name: string): Promise<unknown> =>
    recordTool(place, name, given, call);
  wrap(StructuredTool.prototype, "call", aroundTool);
  wrap(RunnableToolLike.prototype, "invoke", aroundTool);

  // A callback gets only a tool's serialized form and its run's name. Neither need hold the name that the model calls.
  const { toJSON } = StructuredTool.prototype;
  StructuredTool.prototype.toJSON = function (this: StructuredTool) {
    const serialized = toJSON.call(this);
    toolNames.set(serialized, this.name);
    return serialized;
  };
}
