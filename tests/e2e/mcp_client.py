"""Drives `testcraft mcp` with the official SDK. It takes the server and the calls, and prints what came back."""

import asyncio
import json
import os
import sys

from mcp import ClientSession, StdioServerParameters, stdio_client


async def main(server, calls):
    parameters = StdioServerParameters(command=server, args=["mcp"], env=dict(os.environ))
    async with stdio_client(parameters) as streams, ClientSession(*streams) as session:
        await session.initialize()
        tools = {tool.name: tool.input_schema for tool in (await session.list_tools()).tools}
        answers = [await call(session, *each) for each in calls]
    print(json.dumps({"tools": tools, "answers": answers}))


async def call(session, tool, arguments, cancel_at=None):
    """With `cancel_at`, the call is cancelled once its progress has those words."""
    progress = []

    async def note(_step, _total, message):
        progress.append(message)
        if cancel_at and cancel_at in message:
            task.cancel()

    task = asyncio.create_task(session.call_tool(tool, arguments, progress_callback=note))
    try:
        result = await task
    except asyncio.CancelledError:
        return {"is_cancelled": True}
    return {"is_error": result.is_error, "answer": result.structured_content, "progress": progress}


asyncio.run(main(sys.argv[1], json.loads(sys.argv[2])))
