// The official MCP client for Node, taking the orders that reports_test.go describes.
import { createInterface } from "node:readline";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

let client;
for await (const line of createInterface(process.stdin)) {
  const [order, ...words] = JSON.parse(line);
  try {
    let answer = "";
    if (order === "connect") {
      client = new Client({ name: "test", version: "1" });
      await client.connect(new StdioClientTransport({ command: words[0], args: words.slice(1), env: process.env }));
    } else if (order === "note") {
      answer = (await client.callTool({ name: "note", arguments: { body: "text" } })).content[0].text;
    } else {
      await client.close();
    }
    console.log("ok", answer);
  } catch (error) {
    console.log("failed", JSON.stringify(error.message));
  }
}
