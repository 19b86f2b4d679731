/**
 * How long keys and clicks answer nothing after the request on screen changes. That is longer than a person takes to
 * see a change, and than a keyboard waits before it repeats a held key.
 */
export const QUIET_MS = 750;
