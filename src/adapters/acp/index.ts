export { type AcpAgentOptions, acpAgent } from "./agent.ts";
