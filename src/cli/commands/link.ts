import { inboxesSchema, nameSchema } from "../../util/names.ts";
import { validate } from "../../util/validate.ts";
import { isNamed, listOf } from "../../views/terms.ts";
import type { CommonFlags } from "../input/flags.ts";
import { hint, note, printJson, printTable, printText, shellQuote, usage } from "../output/print.ts";
import { addLink, listLinks, revokeLink } from "../workspace/personal-links.ts";
import { loadLinks, urlOf } from "../workspace/serve-links.ts";
import { inWorkspace, type Workspace } from "../workspace/workspace.ts";

interface LinkFlags extends CommonFlags {
  readonly inbox?: readonly string[];
  readonly revoke?: boolean;
}

function list(workspace: Workspace, { json }: LinkFlags): void {
  const links = listLinks(workspace);
  if (json) printJson(links);
  else if (links.length === 0) note("Nobody has a link of their own.");
  else
    printTable(
      ["NAME", "INBOXES", "SINCE"],
      links.map(({ by, inboxes, created_at }) => [
        by,
        inboxes.join(", "),
        new Date(created_at).toISOString().slice(0, 10),
      ]),
    );
  hint("sealbox link NAME --inbox INBOX, or sealbox link NAME --revoke");
}

function revoke(workspace: Workspace, by: string, { json }: LinkFlags): void {
  if (!revokeLink(workspace, by)) usage(`${by} has no link. See who has with sealbox link.`);
  if (json) printJson({ by, revoked: true });
  else printText(`The link of ${by} no longer works.`);
}

function add(workspace: Workspace, by: string, { json, inbox }: LinkFlags): void {
  if (!inbox) usage(`Name the inboxes that ${by} answers, as in --inbox managers --inbox default.`);
  if (!isNamed(validate(nameSchema, by, "name"))) usage("Give the person's name, as in sealbox link ann.");
  const inboxes = [...new Set(validate(inboxesSchema, inbox, "inbox"))];
  const links = loadLinks(workspace, false);
  if (links.port === undefined)
    usage("A link names the server's address, so start sealbox serve once first.");
  const replaced = revokeLink(workspace, by);
  const url = urlOf(links, addLink(workspace, { by, inboxes, created_at: Date.now() }));
  if (json) printJson({ by, inboxes, url });
  else printText(url);
  if (replaced) note(`The earlier link of ${by} no longer works.`);
  hint(
    `give it to ${by}, who answers for ${listOf(inboxes, "and")}. It is shown only now. To end it: sealbox link ${shellQuote(by)} --revoke`,
  );
}

/** `sealbox link`: lists, makes and revokes the links of `sealbox serve` that belong to one person. */
export function link(by: string | undefined, flags: LinkFlags): Promise<number> {
  if (by === undefined && (flags.inbox || flags.revoke))
    usage("Say whose link, as in sealbox link ann --revoke.");
  return inWorkspace(flags, async (workspace) => {
    if (by === undefined) list(workspace, flags);
    else (flags.revoke ? revoke : add)(workspace, by, flags);
    return 0;
  });
}
