import { lstatSync, statSync } from "node:fs";
import { isLocal, isWindows, type PathContext, pathsOf } from "./file-system.ts";
import { realCwd } from "./paths.ts";

interface Node<T> {
  readonly children: Map<string, Node<T>>;
  /** The items whose base is here or below. */
  readonly items: T[];
  /** The children that were links or led further when the folder last had this stamp. */
  seen?: { readonly stamp: string; readonly live: [string, Node<T>][] };
}

/** Up to this many names are looked up one by one. For more, the folder's change time says whether any is new. */
const FEW = 2;

/** Changes whenever a name in the folder does. `undefined` while the clock of the disk may not have ticked since. */
function stampOf(folder: string): string | undefined {
  try {
    const { ino, ctimeMs, mtimeMs } = statSync(folder);
    const tick = mtimeMs % 1000 === 0 ? 2500 : 50;
    return Date.now() - Math.max(ctimeMs, mtimeMs) > tick
      ? `${folder} ${ino} ${ctimeMs} ${mtimeMs}`
      : undefined;
  } catch {
    return undefined;
  }
}

function kindOf(file: string, context: PathContext): "link" | "plain" | "missing" {
  const { realpath } = context;
  try {
    if (typeof realpath === "function") return realpath(file) === file ? "plain" : "link";
    const found = lstatSync(file, { throwIfNoEntry: false });
    if (!found) return "missing";
    // A short name such as PROGRA~1 leads elsewhere as a link does.
    return found.isSymbolicLink() || (isWindows(context) && /~\d/.test(file)) ? "link" : "plain";
  } catch {
    return typeof realpath === "function" ? "plain" : "missing";
  }
}

/**
 * Tells which path rules start behind a link at this moment. Such a rule matches paths that share no
 * name with it, so no index of names finds it.
 */
export class LinkedBases<T> {
  readonly #context: PathContext;
  /** By the root that a base starts at, which is empty for the working folder. */
  readonly #roots = new Map<string, Node<T>>();

  constructor(context: PathContext, bases: Iterable<readonly [base: string, item: T]>) {
    this.#context = context;
    for (const [base, item] of bases) {
      const { root } = pathsOf(context).parse(base);
      const names = base.slice(root.length).split(isWindows(context) ? /[\\/]/ : "/");
      let children = this.#roots;
      for (const name of [root, ...names.filter((each) => each !== "" && each !== ".")]) {
        const node: Node<T> = children.get(name) ?? { children: new Map(), items: [] };
        children.set(name, node);
        node.items.push(item);
        children = node.children;
      }
    }
  }

  current(): T[] {
    const found: T[] = [];
    for (const [root, node] of this.#roots) {
      if (node.children.size > 0) this.#collect(node, root || realCwd(this.#context), found);
    }
    return found;
  }

  #collect(node: Node<T>, folder: string, found: T[]): void {
    const context = this.#context;
    const local = isLocal(context);
    if (!local && typeof context.realpath !== "function") return;
    const stamp = local && node.children.size > FEW ? stampOf(folder) : undefined;
    const live: [string, Node<T>][] = [];
    for (const entry of stamp && node.seen?.stamp === stamp ? node.seen.live : node.children) {
      const [name, child] = entry;
      const file = pathsOf(context).join(folder, name);
      const kind = kindOf(file, context);
      if (kind === "link") for (const item of child.items) found.push(item);
      else if (kind === "plain" && child.children.size > 0) this.#collect(child, file, found);
      else continue;
      live.push(entry);
    }
    if (stamp) node.seen = { stamp, live };
  }
}
