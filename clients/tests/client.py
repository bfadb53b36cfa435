"""The official MCP client for Python, taking the orders that reports_test.go describes."""

import asyncio
import json
import os
import sys

from mcp import ClientSession, McpError, StdioServerParameters, stdio_client


async def next_order():
    return json.loads(await asyncio.to_thread(sys.stdin.readline) or '["close"]')


async def session(command, *args):
    server = StdioServerParameters(command=command, args=list(args), env=dict(os.environ))
    async with stdio_client(server) as streams, ClientSession(*streams) as client:
        try:
            await client.initialize()
        except McpError as error:
            return f"failed {error}"
        print("ok", flush=True)
        while await next_order() == ["note"]:
            print("ok", (await client.call_tool("note", {"body": "text"})).content[0].text, flush=True)
    return "ok"


async def main():
    while (order := await next_order())[0] == "connect":
        print(await session(*order[1:]), flush=True)


asyncio.run(main())
