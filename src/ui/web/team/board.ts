import { html, nothing, type TemplateResult } from "lit";
import { repeat } from "lit/directives/repeat.js";
import { plainLine, plainText } from "../../../util/text.ts";
import type { Party, ToldBoard, ToldTask } from "../../team.ts";

const COLUMNS = [
  { title: "To do", tone: "pending", statuses: ["pending"] },
  { title: "In progress", tone: "running", statuses: ["in_progress"] },
  { title: "Finished", tone: "completed", statuses: ["completed", "cancelled"] },
];

export type RenderParty = (party: Party) => unknown;

function renderTask(task: ToldTask, renderParty: RenderParty): TemplateResult {
  const { id, title, status, owner, description, result } = task;
  const facts = status === "cancelled" ? [status] : task.facts;
  const text = (label: string, content: string | undefined): unknown =>
    content
      ? html`<details class="small"><summary>${label}</summary><p class="prose">${plainText(content)}</p></details>`
      : nothing;
  return html`<li class="task">
    <p><bdi>${plainLine(title)}</bdi></p>
    <p class="muted small"><bdi>${plainLine(id)}</bdi>${owner ? html` · ${renderParty(owner)}` : nothing}${facts.map((fact) => ` · ${plainLine(fact)}`)}</p>
    ${text("Description", description)}${text("Result", result)}
  </li>`;
}

export function renderBoard({ title, tasks }: ToldBoard, renderParty: RenderParty): TemplateResult {
  return html`<div class="stack tight"><h3>${plainLine(title)}</h3><div class="board">${COLUMNS.map(
    (column) => {
      const own = tasks.filter(({ status }) => column.statuses.includes(status));
      return html`<div class="stack tight ${column.tone}">
      <p class="status small">${column.title} · ${own.length}</p>
      <ul class="scrolls" aria-label=${column.title} tabindex=${own.length > 0 ? 0 : nothing}>${repeat(
        own,
        ({ id }) => id,
        (task) => renderTask(task, renderParty),
      )}</ul>
    </div>`;
    },
  )}</div></div>`;
}
