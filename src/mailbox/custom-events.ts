/**
 * The host's own `custom` messages: each name, with the type of its `data`. Declare them once, in any module:
 * `declare module "sealbox" { interface CustomEvents { found: { file: string } } }`.
 * `emit` and `send` then take only these, and a reader's `data` has its type once `name` is compared.
 * While none is declared, any name goes with any data. Nothing is checked at run time.
 */
// biome-ignore lint/suspicious/noEmptyInterface: a host can add to an interface, and not to a type alias
export interface CustomEvents {}

type MessagesOf<Events> = {
  [Name in keyof Events & string]: Readonly<
    { kind: "custom"; agent_id: string; name: Name } & (undefined extends Events[Name]
      ? { data?: Events[Name] }
      : { data: Events[Name] })
  >;
}[keyof Events & string];

type ArgumentsOf<Events> = {
  [Name in keyof Events & string]: undefined extends Events[Name]
    ? [name: Name, data?: Events[Name]]
    : [name: Name, data: Events[Name]];
}[keyof Events & string];

export type CustomMessage = [keyof CustomEvents] extends [never]
  ? Readonly<{ kind: "custom"; agent_id: string; name: string; data?: unknown }>
  : MessagesOf<CustomEvents>;

export type EmitArguments = [keyof CustomEvents] extends [never]
  ? [name: string, data?: unknown]
  : ArgumentsOf<CustomEvents>;
