// What a `chatAgent` and a front end's handler or a chat gateway both know by name.

/** The custom event which says that turns have given way to the model's context. Its data is `{ turns, summarised }`. */
export const LEFT_OUT_EVENT = "sealbox.turns_left_out";

/** The custom event with a reply that no mail waits for, as when a team's news began the turn. Its data is `{ text }`. */
export const UNASKED_REPLY_EVENT = "sealbox.unasked_reply";

/** A question whose `data` has this key is a call of a tool that the front end runs: `{ name, input }`. */
export const CLIENT_TOOL = "client_tool";

/** The id of that question. Its answer is the tool's output as JSON. */
export const CLIENT_OUTPUT = "output";
