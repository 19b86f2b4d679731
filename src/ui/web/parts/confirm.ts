import { html, type LitElement, render } from "lit";
import { QUIET_MS } from "../../quiet.ts";

export interface Confirmation {
  readonly title: string;
  /** May hold named form controls. */
  readonly body: unknown;
  /** The label of the button that goes ahead. */
  readonly action: string;
  /** Whether going ahead destroys nothing, so that its button is not red. */
  readonly harmless?: boolean;
}

/**
 * Asks in a modal dialog, and resolves with its form's values, or with `undefined` if the person goes back. Neither a
 * double click nor a held key confirms: the focus starts on "Go back", and the other button wakes after `QUIET_MS`.
 */
export function confirm(
  host: LitElement,
  { title, body, action, harmless }: Confirmation,
): Promise<FormData | undefined> {
  const dialog = host.renderRoot.appendChild(document.createElement("dialog"));
  const ignoreRepeat = (event: MouseEvent): unknown => event.detail > 1 && event.preventDefault();
  const draw = (ready: boolean): unknown =>
    render(
      html`<form method="dialog" class="stack" @click=${ignoreRepeat}>
        <h2>${title}</h2>${body}
        <div class="bar end"><button type="button" autofocus @click=${(event: MouseEvent) => event.detail > 1 || dialog.close()}>Go back</button><button class="primary ${harmless ? "" : "danger"}" value="yes" ?disabled=${!ready}>${action}</button></div>
      </form>`,
      dialog,
    );
  draw(false);
  setTimeout(draw, QUIET_MS, true);
  dialog.ariaLabel = title;
  dialog.showModal();
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => {
      resolve(
        dialog.returnValue === "yes" ? new FormData(dialog.querySelector("form") ?? undefined) : undefined,
      );
      dialog.remove();
    }),
  );
}
