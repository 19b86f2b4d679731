export type { Channel, InboundMessage, OutboundMessage } from "./channel.ts";
export { chatSdkChannel } from "./chat-sdk.ts";
export { openGateway } from "./gateway.ts";
export type { Binding, ChatTurn, Gateway, GatewayOptions } from "./types.ts";
