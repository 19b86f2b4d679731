import { existsSync } from "node:fs";
import { register } from "node:module";

/** The AI SDK and its adapter, for code that runs outside integrations/, where alone the SDK is installed. */
export async function loadAiSdk() {
  const parentURL = new URL("../../integrations/package.json", import.meta.url).href;
  if (!existsSync(new URL("node_modules/ai", parentURL)))
    throw new Error('This needs the AI SDK. Run "npm --prefix integrations ci".');
  const hook = `export const resolve = (name, context, next) =>
    next(name, /^ai(\\/|$)/.test(name) ? { ...context, parentURL: ${JSON.stringify(parentURL)} } : context);`;
  register(`data:text/javascript,${encodeURIComponent(hook)}`);
  return { ...(await import("ai")), ...(await import("sealbox/ai-sdk")) };
}
