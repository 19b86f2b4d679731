import { type CSSResult, css } from "lit";

/** Each colour can be set from outside as `--sealbox-NAME`. The defaults follow the page's `color-scheme`. */
export const theme: CSSResult = css`
  :host {
    --surface: var(--sealbox-surface, light-dark(#ffffff, #171b22));
    --sunken: var(--sealbox-sunken, light-dark(#f4f5f8, #0f1217));
    --text: var(--sealbox-text, light-dark(#1b2230, #e6e9ef));
    --muted: var(--sealbox-muted, light-dark(#576074, #9ba5b7));
    --border: var(--sealbox-border, light-dark(#dcdfe7, #2d3440));
    --accent: var(--sealbox-accent, light-dark(#2456d6, #82a8ff));
    --good: var(--sealbox-good, light-dark(#17713c, #5cc98a));
    --warn: var(--sealbox-warn, light-dark(#8f5400, #f0b552));
    --bad: var(--sealbox-bad, light-dark(#b8232f, #ff8d92));
    --parked: var(--sealbox-parked, light-dark(#7a3fc4, #c4a0ff));
    --radius: var(--sealbox-radius, 10px);
    display: block;
    min-width: 0;
    color: var(--text);
    font: var(--sealbox-font, 14px/1.45 system-ui, sans-serif);
  }
  :host([hidden]) { display: none; }
  * { box-sizing: border-box; }
  :focus-visible { outline: 2px solid var(--accent); outline-offset: 1px; }
  p, h1, h2, h3, ul, ol, dl, dd { margin: 0; padding: 0; }
  h1 { font-size: 20px; line-height: 1.25; letter-spacing: -0.01em; }
  h2, h3 { font-size: 14px; font-weight: 650; }
  ul, ol { list-style: none; }
  a { color: var(--accent); text-underline-offset: 2px; text-decoration-color: color-mix(in srgb, currentColor 35%, transparent); }
  .muted a { color: inherit; }
  .muted, dt { color: var(--muted); }
  .small, dt { font-size: 12.5px; }
  dt { margin: 6px 0 2px; }
  dt:first-child { margin-top: 0; }
  .problem { color: var(--bad); }
  .empty { color: var(--muted); padding: 12px 0; }
  .prose { white-space: pre-wrap; unicode-bidi: plaintext; }
  .clip { overflow: hidden; text-overflow: ellipsis; white-space: nowrap; min-width: 0; }
  .number { font-variant-numeric: tabular-nums; text-align: right; white-space: nowrap; }
  .bar { display: flex; flex-wrap: wrap; gap: 6px 8px; align-items: center; }
  .spread { justify-content: space-between; }
  .end { justify-content: end; }
  .grow { flex: 1 1 150px; min-width: 0; }
  .stack { display: grid; gap: 10px; grid-template-columns: minmax(0, 1fr); overflow-wrap: anywhere; }
  .tight { gap: 3px; }
  .columns { display: grid; grid-template-columns: minmax(0, 1.35fr) minmax(0, 1fr); gap: 16px; align-items: start; }
  .columns > .stack { gap: 16px; }
  .panel { padding: 14px 16px; background: var(--surface); border: 1px solid var(--border); border-radius: var(--radius); }
  .panel > h2 { margin-bottom: 8px; }
  .pending, .cancelled { --status: var(--muted); }
  .running { --status: var(--accent); }
  .waiting { --status: var(--warn); }
  .interrupted { --status: var(--parked); }
  .completed { --status: var(--good); }
  .failed { --status: var(--bad); }
  .status { color: var(--status); font-weight: 600; }
  .pill { flex: none; padding: 0 8px; border-radius: 10px; color: var(--status); background: color-mix(in srgb, var(--status) 10%, var(--surface)); font-size: 12px; line-height: 20px; font-weight: 600; white-space: nowrap; }
  .badge { flex: none; min-width: 20px; padding: 0 6px; border-radius: 10px; background: var(--warn); color: var(--surface); font-size: 12px; line-height: 20px; font-weight: 650; text-align: center; }
  .callout { padding: 8px 12px; border: 1px solid color-mix(in srgb, var(--status) 40%, var(--surface)); border-radius: 7px; background: color-mix(in srgb, var(--status) 8%, var(--surface)); overflow-wrap: anywhere; }
  .callout strong { color: var(--status); }
  .callout code { user-select: all; }
  .given { display: inline-block; max-width: 100%; margin-block: 1px; padding: 0 6px; border: 1px solid var(--border); border-radius: 5px; vertical-align: top; }
  .swatch { display: inline-block; width: 10px; height: 10px; border-radius: 3px; margin-right: 6px; background: var(--status); }
  button, input, textarea, select { font: inherit; color: inherit; }
  button { padding: 6px 12px; border: 1px solid var(--border); border-radius: 7px; background: var(--surface); cursor: pointer; }
  button:hover { border-color: var(--muted); }
  button.danger { color: var(--bad); }
  button.primary { background: var(--accent); border-color: transparent; color: var(--surface); font-weight: 600; }
  button.primary.danger { background: var(--bad); }
  button:is(:disabled, [aria-disabled="true"]) { opacity: 0.55; cursor: default; }
  button.chip { padding: 2px 10px; border-radius: 14px; font-size: 12.5px; min-height: 26px; }
  button[aria-pressed="true"] { border-color: var(--accent); background: color-mix(in srgb, var(--accent) 12%, var(--surface)); }
  input:is([type="text"], [type="search"], [type="number"]), textarea, select { width: 100%; min-width: 0; padding: 6px 9px; border: 1px solid var(--border); border-radius: 7px; background: var(--surface); }
  textarea { display: block; field-sizing: content; resize: vertical; max-height: 60vh; }
  .bar > select { width: auto; }
  ::placeholder { color: var(--muted); opacity: 1; }
  input { accent-color: var(--accent); }
  label { display: flex; gap: 7px; align-items: center; min-height: 28px; }
  label > input:is([type="radio"], [type="checkbox"]) { flex: none; margin: 0; }
  fieldset { border: 0; margin: 0; padding: 0; min-width: 0; }
  legend { padding: 0; margin-bottom: 3px; }
  summary { cursor: pointer; color: var(--muted); min-height: 24px; }
  pre, code, .code { font: 12.5px/1.5 ui-monospace, monospace; }
  pre { margin: 0; padding: 7px 10px; white-space: pre-wrap; overflow-wrap: anywhere; background: var(--sunken); border-radius: 7px; }
  .long { background: var(--sunken); border-radius: 7px; }
  .long summary { padding: 3px 10px; border-block: 1px dashed var(--warn); color: var(--warn); font-weight: 600; }
  table { width: 100%; border-collapse: collapse; }
  th { font-weight: 400; color: var(--muted); text-align: left; }
  th, td { padding: 3px 0; }
  :is(th, td).number { padding-left: 12px; text-align: right; }
  dialog { width: min(520px, 100vw - 24px); padding: 18px; border: 1px solid var(--border); border-radius: var(--radius); background: var(--surface); color: var(--text); }
  dialog h2 { font-size: 16px; }
  dialog::backdrop { background: rgb(0 0 0 / 0.45); }
  @media (max-width: 1100px) { .columns { grid-template-columns: minmax(0, 1fr); } }
  @media (max-width: 600px) { .panel { padding: 12px 10px; } }
`;
