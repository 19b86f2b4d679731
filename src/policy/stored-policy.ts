import { BUILT_IN_SHAPES, type PolicyOptions } from "./compile.ts";
import { parseRule } from "./rule.ts";

/**
 * A policy from a store, in a form that compiles. Formats 1 and 2 may hold a mistyped comparison, such as
 * `Refund(usd:>$500)`, and must still open. It allows nothing, and as a deny or ask rule it makes its tool ask.
 */
export function readStoredPolicy(policy: PolicyOptions | undefined): PolicyOptions | undefined {
  if (!policy) return undefined;
  const isMistyped = (rule: string): boolean => {
    if (!/[<>≥≤]/.test(rule)) return false;
    const shapes = new Map([...BUILT_IN_SHAPES, ...Object.entries(policy.tools ?? {})]);
    try {
      parseRule(rule, shapes, { cwd: "/", realpath: false });
      return false;
    } catch {
      return true;
    }
  };
  const { allow, ask = [], deny = [] } = policy;
  if (![allow ?? [], ask, deny].flat().some(isMistyped)) return policy;
  const sound = (rules: readonly string[]): string[] => rules.filter((rule) => !isMistyped(rule));
  const tools = [...ask, ...deny].filter(isMistyped).map((rule) => rule.slice(0, rule.indexOf("(")));
  return { ...policy, allow: allow && sound(allow), ask: [...sound(ask), ...tools], deny: sound(deny) };
}
