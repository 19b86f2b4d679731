/** The code of the rule that a message breaks, and how it does. Falsy if it breaks none. */
export type Problem = readonly [rule: string, message: string] | undefined | false;
