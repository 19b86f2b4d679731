import { isRecord } from "../../util/json.ts";
import type { Fields } from "./programs/types.ts";

export const textOf = (value: unknown): string | undefined =>
  typeof value === "string" && value !== "" ? value : undefined;

export const fieldsOf = (value: unknown): Fields => (isRecord(value) ? value : {});
