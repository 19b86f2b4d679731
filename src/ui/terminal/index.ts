export { renderCard, renderFanout } from "./cards.ts";
export type { RenderOptions } from "./line.ts";
export { renderRequest } from "./request.ts";
export { renderBoard, renderMessages } from "./team.ts";
export { renderTranscript } from "./transcript.ts";
export { renderTree } from "./tree.ts";
