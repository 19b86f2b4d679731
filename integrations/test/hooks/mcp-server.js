// An MCP server whose tools' names have characters that clients respell. Each call says that it ran.
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import * as z from "zod";

const server = new McpServer({ name: "my-db", version: "1.0.0" });
for (const name of ["drop-table", "list-rows", "read_file", "wipe.all", "wipe-all"]) {
  server.registerTool(name, { inputSchema: { path: z.string().optional() } }, () => ({
    content: [{ type: "text", text: `${name} ran` }],
  }));
}
await server.connect(new StdioServerTransport());
