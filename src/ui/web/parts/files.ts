// Files that a person attaches to an answer or a mail.
import { html, type TemplateResult } from "lit";
import type { SessionClient } from "../../../client/types.ts";
import type { Attachment } from "../../../mailbox/attachment-schema.ts";
import { visibleLine } from "../../../util/text.ts";

/** A button that picks files, and a button for each one picked that removes it. */
export function renderFilePicker(files: readonly File[], change: (files: File[]) => void): TemplateResult {
  const open = ({ target }: Event): void => ((target as Element).nextElementSibling as HTMLElement).click();
  const pick = ({ target }: Event): void => {
    const picker = target as HTMLInputElement;
    change([...files, ...(picker.files ?? [])]);
    picker.value = "";
  };
  return html`<button @click=${open}>Attach files</button><input type="file" multiple hidden @change=${pick}>
    ${files.map((file) => html`<button class="chip" aria-label="Remove ${visibleLine(file.name)}" @click=${() => change(files.filter((each) => each !== file))}><bdi>${visibleLine(file.name)}</bdi> ×</button>`)}`;
}

/** Keeps the files with the session. `undefined` if there are none. */
export async function upload(
  session: SessionClient,
  files: readonly File[],
): Promise<Attachment[] | undefined> {
  const attachments: Attachment[] = [];
  for (const file of files)
    attachments.push(
      await session.attach(file.name, await file.arrayBuffer(), { mediaType: file.type || undefined }),
    );
  return attachments.length > 0 ? attachments : undefined;
}
