import { type Context, type Permit, type PermitSpec, SealboxError } from "../../index.ts";
import type { Approval, Scope } from "./scope.ts";

/** Opens the requests for one interrupt, in the name of the graph that raised it. */
export interface Requester {
  readonly permit: (spec: PermitSpec) => Promise<Permit>;
  /** Notes an allow that the graph is about to get. */
  readonly approve: (id: string, call: Omit<Approval, "askedAs">) => void;
  readonly request: Context["request"];
}

/** A denial that the graph has no way to receive. */
export class UndeliverableDenial extends SealboxError {
  constructor(message: string) {
    super("permission_denied", message);
  }
}

/** Aborting `signal` withdraws the requests. */
export function createRequester({ ctx, approved }: Scope, signal: AbortSignal): Requester {
  const request = (spec: object): Promise<unknown> => ctx.request({ ...spec, signal } as never);
  return {
    permit: (spec) => ctx.permit({ ...spec, signal }),
    approve(id, call) {
      approved[id] = { ...call, askedAs: id };
    },
    request: request as Context["request"],
  };
}
