"""An agent on the official ACP SDK that acts out a script: scripted_agent.py SCRIPT LOG."""

import asyncio
import json
import os
import sys
from pathlib import Path

import acp
from acp import schema

TURNS = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))


def log(entry):
    with open(sys.argv[2], "a", encoding="utf-8") as file:
        print(entry, file=file)


class Scripted:
    def on_connect(self, conn):
        self.client = conn
        self.cancelled = asyncio.Event()

    async def initialize(self, protocol_version, **_):
        method = schema.AuthMethodAgent(id="key", name="A key")
        return acp.InitializeResponse(protocol_version=protocol_version, auth_methods=[method])

    async def authenticate(self, method_id, **_):
        log(f"signed in anew with {method_id}")
        return acp.AuthenticateResponse()

    async def new_session(self, cwd, **_):
        if "OPENAI_API_KEY" not in os.environ:
            raise acp.RequestError.auth_required()
        self.folder = Path(cwd)
        return acp.NewSessionResponse(session_id="one")

    async def cancel(self, **_):
        log("cancelled")
        self.cancelled.set()

    async def prompt(self, session_id, prompt, **_):
        turn = TURNS.pop(0)
        log(prompt[0].text)
        os.write(1, b"Loading...\n[1, 2]\n")
        if turn.get("dies"):
            print("out of memory", file=sys.stderr, flush=True)
            os._exit(9)
        if turn.get("hangs"):
            await self.cancelled.wait()
            return acp.PromptResponse(stop_reason="cancelled")
        kinds = ["allow_always", "reject_once", "allow_once"]
        options = [schema.PermissionOption(option_id=f"id of {kind}", name=kind, kind=kind) for kind in kinds]
        # The request itself need not repeat the kind.
        start = schema.ToolCallStart(session_update="tool_call", tool_call_id="1", title="Run", kind="execute")
        await self.client.session_update(session_id=session_id, update=start)
        call = schema.ToolCallUpdate(tool_call_id="1")
        answer = await self.client.request_permission(session_id=session_id, tool_call=call, options=options)
        log(answer.outcome.option_id)
        for path, text in turn.get("appends", {}).items():
            try:
                with open(self.folder / path, "a", encoding="utf-8") as file:
                    file.write(text)
            except OSError:
                log(f"may not write {path}")
        words = schema.TextContentBlock(type="text", text=turn.get("says", "Done."))
        chunk = schema.AgentMessageChunk(session_update="agent_message_chunk", content=words)
        await self.client.session_update(session_id=session_id, update=chunk)
        return acp.PromptResponse(stop_reason="end_turn")


asyncio.run(acp.run_agent(Scripted()))
