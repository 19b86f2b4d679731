import { usage } from "../output/print.ts";

export function checkPeriod({
  since,
  until = Infinity,
}: {
  readonly since?: number | undefined;
  readonly until?: number | undefined;
}): void {
  if (since !== undefined && since >= until)
    usage("--since must lie before --until, as in --since 14d --until 7d.");
}
