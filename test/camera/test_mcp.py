import asyncio
import base64
import os
import sys

import pytest
from camera_rig import open_memory, scene, see

pytest.importorskip("mcp", reason="needs the mcp extra")

from mcp import Client, StdioServerParameters

from sdrn_memory import Memory
from sdrn_memory.agent.server import build_server


def drive(memory, lap, things=()):
    memory.begin_episode("patrol")
    for x in range(30):
        image = scene(x + 100 * (x in things), "red" if x in things else None)
        see(memory, 1000 * lap + x, x, image, ["fire door"] * (x == 12))
        if (lap, x) == (0, 20):
            memory.set_label(None, "kitchen")
    memory.end_episode("blocked" if things else "ok")


async def ask(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content
    return result.structured_content or result.content[0]


def test_a_client_on_standard_input_sees_what_a_writer_adds(tmp_path):
    async def talk(memory):
        arguments = ["-m", "sdrn_memory.cli", "mcp", str(memory.path)]
        command = StdioServerParameters(command=sys.executable, args=arguments, env={**os.environ})
        async with Client(command) as client:
            tools = (await client.list_tools()).tools
            assert len(tools) == 6
            assert all(tool.annotations.read_only_hint and tool.description for tool in tools)
            assert (await ask(client, "search", text="door"))["events"] == []

            drive(memory, 0)
            memory.flush()
            (hit,) = (await ask(client, "search", text="where is the door?"))["events"]
            assert (hit["position"], hit["start"], hit["recognized"]) == ([12, 0], "12.000s", True)
            image = await ask(client, "picture", event=hit["event"])
            assert image.mime_type == "image/jpeg"
            assert base64.b64decode(image.data) == memory.picture(hit["event"])
            assert (await ask(client, "overview"))["labels"] == ["kitchen"]
            assert (await ask(client, "locate", place="kitchen"))["position"] == [20, 0, 0]

    with open_memory(tmp_path / "m.db") as memory:
        asyncio.run(talk(memory))


@pytest.fixture
def call(tmp_path):
    with open_memory(tmp_path / "m.db") as memory:
        for lap in range(3):
            drive(memory, lap, [15] * (lap == 2))

    async def talk(tool, arguments):
        with Memory.read(memory.path) as reader:
            async with Client(build_server(reader)) as client:
                return await client.call_tool(tool, arguments)

    before = memory.path.read_bytes()
    yield lambda tool, **arguments: asyncio.run(talk(tool, arguments))
    assert memory.path.read_bytes() == before


def test_search_by_time_and_place(call):
    found = call("search", since="1000s", until="1999s", near=[5, 0], radius=1).structured_content
    assert [each["start"] for each in found["events"]] == ["1006.000s", "1005.000s", "1004.000s"]


def test_episodes_and_changes(call):
    found = call("episodes", outcome="ok", since="500s").structured_content
    assert [each["start"] for each in found["episodes"]] == ["1000.000s"]
    (change,) = call("changes", since="2000s").structured_content["changes"]
    assert change["before"]["position"] == change["after"]["position"] == [15, 0]
    assert change["after"]["start"] == "2015.000s"


@pytest.mark.parametrize(
    ("tool", "arguments", "cause"),
    [
        ("search", {"since": "yesterday"}, "since"),
        ("search", {"limit": 10**6}, "limit"),
        ("locate", {"place": "garage"}, "garage"),
        ("picture", {"event": 10**6}, "1000000"),
    ],
)
def test_a_mistake_is_explained_to_the_model(call, tool, arguments, cause):
    result = call(tool, **arguments)
    assert result.is_error
    assert cause in result.content[0].text
