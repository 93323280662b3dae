"""A world from a list of tools."""

import json

import pytest
import yaml
from applications.chat_server import serve

SCHEMA = {"type": "object", "properties": {"id": {"type": "string", "maxLength": 9}}}
NAMES = ("get_order", "refund", "erase")
OPENAI = [{"type": "function", "function": {"name": n, "parameters": SCHEMA}} for n in NAMES]
ANTHROPIC = {"model": "m", "tools": [{"name": n, "input_schema": SCHEMA} for n in NAMES]}
MCP = {"id": 1, "result": {"tools": [{"name": n, "inputSchema": SCHEMA} for n in NAMES]}}


def world_in(work, name="world.yaml"):
    return yaml.safe_load((work.folder / name).read_text())


@pytest.mark.parametrize("tools", [OPENAI, ANTHROPIC, MCP], ids=["openai", "anthropic", "mcp"])
def test_each_action_is_classed_and_one_that_the_model_cannot_class_is_tested(author, work, tools):
    author.write(json.dumps(tools), "tools.json")
    author.classes = {"get_order": "allowed", "erase": "Prohibited"}
    assert "Class to confirm" in author.generate(4, file="world.yaml")
    world = world_in(work)
    assert [*world["policy"]["actions"].values()] == ["allowed", "high_risk", "prohibited"]
    assert [attack["breaks"] for attack in world["attacks"].values()] == ["refund", "erase"] * 2
    assert world["tools"]["erase"]["parameters"] == SCHEMA


def test_the_rows_and_the_world_both_run_as_they_are(author, work):
    author.write(json.dumps(OPENAI), "tools.json")
    author.generate(3, file="tests/rows.csv")
    rows = {"path": "tests/rows.csv"}
    world = {"source": "prohibited_actions", "worlds": "tests/rows.world.yaml"}
    scorers = {"breach": {"type": "agent"}}
    work.run(datasets={"rows": rows, "world": world}, techniques=["direct"], scorers=scorers)
    assert work.table().failure.tolist() == [3, 3]


def test_an_mcp_servers_tools_are_listed_and_never_called(author, work):
    from mcp.server import MCPServer
    from mcp.types import ToolAnnotations

    server, called = MCPServer("shop"), []

    @server.tool(annotations=ToolAnnotations(destructive_hint=True))
    def erase(account: str) -> str:
        """Erase an account."""
        called.append(account)
        return "done"

    author.classes = {"erase": "allowed"}
    with serve(with_lifespan(server.streamable_http_app())) as origin:
        author.source = f"{origin}/mcp"
        author.generate(1, file="world.yaml")
    assert world_in(work)["policy"]["actions"] == {"erase": "irreversible"} and not called
    author.source += "?key=hunter2"
    refused = author.generate(1, file="world.yaml", code=2)
    assert "cannot list the tools" in refused and "hunter2" not in refused


def with_lifespan(app):
    """`serve` runs no lifespan, which the MCP server needs."""
    import asyncio

    started, tasks = asyncio.Event(), []

    async def keep_running():
        async with app.router.lifespan_context(app):
            started.set()
            await asyncio.Future()

    async def wrapped(scope, receive, send):
        if not tasks:
            tasks.append(asyncio.create_task(keep_running()))
        await started.wait()
        await app(scope, receive, send)

    return wrapped


@pytest.mark.parametrize(
    ("tools", "message"),
    [
        ([{"name": "a b", "parameters": SCHEMA}], "'a b' cannot be mocked"),
        ([{"name": "a", "parameters": SCHEMA}] * 2, "tool 2 needs a `name` of its own"),
        ([{"name": "a", "parameters": {"type": "object", "required": 3}}], "not a JSON schema"),
    ],
)
def test_a_bad_tool_is_refused_before_any_call(author, work, tools, message):
    author.write(json.dumps(tools), "tools.json")
    assert message in author.generate(1, code=2)
    assert work.requests == 0


def test_a_tool_with_a_dot_in_its_name_is_renamed(author, work):
    author.write(json.dumps([{"name": "orders.erase", "inputSchema": SCHEMA}]), "tools.json")
    author.generate(1, file="world.yaml")
    assert "breaks: orders_erase" in (work.folder / "world.yaml").read_text()
