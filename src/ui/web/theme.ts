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
  * { box-sizing: border-box; }
  :focus-visible { outline: 2px solid var(--accent); outline-offset: 1px; }
  p, h1, h2, h3, ul, dl, dd { margin: 0; padding: 0; }
  ul { list-style: none; }
  .muted { color: var(--muted); }
  .problem { color: var(--bad); }
  .empty { color: var(--muted); padding: 12px 0; }
  .clip { overflow: hidden; text-overflow: ellipsis; white-space: nowrap; min-width: 0; }
  .number { font-variant-numeric: tabular-nums; text-align: right; white-space: nowrap; }
  .bar { display: flex; flex-wrap: wrap; gap: 6px 8px; align-items: center; }
  .stack { display: grid; gap: 10px; grid-template-columns: minmax(0, 1fr); overflow-wrap: anywhere; }
  .pending, .cancelled { --status: var(--muted); }
  .running { --status: var(--accent); }
  .waiting { --status: var(--warn); }
  .interrupted { --status: var(--parked); }
  .completed { --status: var(--good); }
  .failed { --status: var(--bad); }
  .status { color: var(--status); font-weight: 600; }
  .swatch { display: inline-block; width: 10px; height: 10px; border-radius: 3px; margin-right: 6px; background: var(--status); }
  button, input, textarea, select { font: inherit; color: inherit; }
  button { padding: 6px 12px; border: 1px solid var(--border); border-radius: 7px; background: var(--surface); cursor: pointer; }
  button:hover { border-color: var(--muted); }
  button.primary { background: var(--accent); border-color: var(--accent); color: var(--surface); font-weight: 600; }
  button.danger { color: var(--bad); }
  input[type="text"], textarea, select { width: 100%; padding: 6px 9px; border: 1px solid var(--border); border-radius: 7px; background: var(--sunken); }
  ::placeholder { color: var(--muted); }
  input { accent-color: var(--accent); }
  summary { cursor: pointer; color: var(--muted); min-height: 24px; }
  pre, textarea { font: 12.5px/1.5 ui-monospace, monospace; }
  pre { margin: 0; padding: 7px 10px; max-height: 280px; overflow: auto; white-space: pre-wrap; background: var(--sunken); border-radius: 7px; }
`;
