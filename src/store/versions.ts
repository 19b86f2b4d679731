/** A version for each agent, by its `versionKey`. */
export type Versions = Readonly<Record<string, number>>;

/**
 * What an agent's version is listed under. A child whose definition only its parent has is listed with that
 * parent, since two parents may each have a child of one name. As JSON, it holds no character that a database refuses.
 */
export function versionKey(name: string, parentName?: string): string {
  return JSON.stringify(parentName === undefined ? [name] : [parentName, name]);
}
