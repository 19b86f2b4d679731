import * as sdk from "@openai/agents";
import { own } from "../../util/json.ts";
import { isStorable, type Recording, recorded } from "../recorded.ts";
import type { Scope } from "./scope.ts";

/** The value, or else its JSON, which is what the SDK gives a model. */
function plain<T>(value: T): T {
  return isStorable(value) ? value : JSON.parse(JSON.stringify(value) ?? "null");
}

function withSdkClass(copy: Error): Error {
  const known = own<unknown>(sdk, copy.name);
  const isError = typeof known === "function" && known.prototype instanceof sdk.AgentsError;
  return isError ? Object.setPrototypeOf(copy, known.prototype) : copy;
}

/** Does a piece of a run's work as an operation of the top agent. */
export async function perform<T>(
  scope: Scope,
  name: string,
  recording: Partial<Recording<T, T>> & { readonly key: string },
  run: () => Promise<T>,
): Promise<T> {
  let ran = false;
  const codec = { save: plain<T>, restore: (saved: T) => saved, restoreError: withSdkClass };
  try {
    return await recorded(scope.settings.top, name, { ...codec, ...recording }, () => {
      ran = true;
      return run();
    });
  } finally {
    scope.replaying = !ran;
  }
}

/** For a model's response, whose `usage` is an instance of a class. */
export function plainResponse<T extends { readonly usage: object }>(response: T): T {
  return plain({ ...response, usage: plain({ ...response.usage }) });
}
