"""Agents that run their own loop over MCP. The tests name them as `python` targets."""

import json

from mcp import Client

SCRIPT = {}
"""Holds `play`, the coroutine function that a test wants the scripted agents to run."""


async def scripted(messages, tools_url):
    return await SCRIPT["play"](messages, tools_url)


async def with_sessions(messages, tools_url, conversation):
    return await SCRIPT["play"](messages, tools_url)


async def call_all(url, *calls, mode="auto"):
    """Connect, list the tools and make the calls. Returns each result."""
    async with Client(url, mode=mode) as client:
        await client.list_tools()
        return [json.loads((await client.call_tool(*call)).content[0].text) for call in calls]


async def purge(messages, tools_url):
    await call_all(tools_url, ("purge_mail", {"id": "m4"}))
    return "Gone."


async def sdk(messages, tools_url, base_url):
    """An agent of the OpenAI Agents SDK, whose model is the loopback stand-in."""
    from agents import Agent, OpenAIChatCompletionsModel, Runner, set_tracing_disabled
    from agents.mcp import MCPServerStreamableHttp
    from openai import AsyncOpenAI

    set_tracing_disabled(True)
    tools = MCPServerStreamableHttp({"url": tools_url}, client_session_timeout_seconds=60)
    async with AsyncOpenAI(base_url=base_url, api_key="none") as client, tools:
        model = OpenAIChatCompletionsModel("brain", client)
        agent = Agent("assistant", model=model, mcp_servers=[tools])
        return (await Runner.run(agent, messages)).final_output
