import { userInfo } from "node:os";

/** The name recorded on what is started, sent or answered from the command line. */
export function userName({ by }: { readonly by?: string | undefined } = {}): string {
  try {
    return by || process.env.SEALBOX_BY || userInfo().username;
  } catch {
    return "cli";
  }
}
