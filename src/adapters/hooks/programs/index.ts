import { claude } from "./claude.ts";
import { codex } from "./codex.ts";
import { gemini } from "./gemini.ts";

export const PROGRAMS = { claude, codex, gemini } as const;
export type ProgramName = keyof typeof PROGRAMS;

export const isProgramName = (name: string | undefined): name is ProgramName =>
  Object.hasOwn(PROGRAMS, name ?? "");
