export { renderCard, renderFanout, renderTree } from "./cards.ts";
export type { RenderOptions } from "./line.ts";
export { renderRequest } from "./request.ts";
export { renderBoard, renderMessages } from "./team.ts";
export { renderTranscript } from "./transcript.ts";
