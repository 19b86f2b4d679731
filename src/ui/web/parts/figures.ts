import { html, type TemplateResult } from "lit";
import { formatCost, formatDuration, formatUsd } from "../../../views/format.ts";
import type { Spend } from "../../../views/spend.ts";

/** Shortens the amounts in a text of `views/format.ts`, which pads them for a terminal's columns: $0.5000 to $0.50. */
export function shortAmounts(text: string): string {
  return text.replace(/\$(0\.\d{4})(\+?)/g, (_, usd: string, more: string) => {
    if (Number(usd) < 0.1) return `$${usd.replace(/0{1,2}$/, "")}${more}`;
    // A lower bound is rounded down.
    return more ? `$${usd.slice(0, 4)}+` : `$${Number(usd).toFixed(2)}`;
  });
}

export const dollars = (usd: number): string => shortAmounts(formatUsd(usd));
export const costOf = (spend: Spend): string => shortAmounts(formatCost(spend));

/** A duration without the tenths of a second, which would only flicker. */
export const roughly = (ms: number): string => formatDuration(ms).replace(/\.\ds$/, "s");

export function ago(at: number): TemplateResult {
  return html`<time title=${new Date(at).toLocaleString()}>${roughly(Date.now() - at)} ago</time>`;
}

/** The colour of a chart's `i`th series. Steps of the golden angle never come back to the same hue. */
export const seriesColor = (i: number): string =>
  `oklch(${[0.58, 0.7, 0.64][i % 3]} 0.15 ${((262 + i * 137.508) % 360).toFixed(1)})`;
