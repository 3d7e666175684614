"""The server of aai-live, on a loopback port that the test opens."""

import asyncio
import base64
import io
import signal
import socket
import subprocess

import numpy as np
import pytest
from aiohttp import WSServerHandshakeError
from aiohttp.test_utils import TestClient as Client
from aiohttp.test_utils import TestServer as Server

from pyaai.formats.audio import Audio, encode_wav
from pyaai.models.base import load_model
from pyaai.report import live
from pyaai.report.live import LiveServer


@pytest.fixture(scope="module")
def run_client(tiny_streaming_model):
    """Run a coroutine function with a client of a new server."""
    server = LiveServer(load_model(tiny_streaming_model), "tiny")

    async def serve(function):
        async with Client(Server(server.create_application(), host="127.0.0.1")) as client:
            return await function(client)

    return lambda function: asyncio.run(serve(function))


@pytest.mark.parametrize(
    ("headers", "is_accepted"),
    [
        ({"Origin": "http://127.0.0.1:{port}"}, True),
        ({"Origin": "http://localhost:{port}", "Host": "localhost:{port}"}, True),
        ({}, True),
        ({"Origin": "https://other.example"}, False),
        ({"Origin": "http://127.0.0.1:1"}, False),
        ({"Origin": "null"}, False),
        ({"Origin": "http://rebound.example:{port}", "Host": "rebound.example:{port}"}, False),
        ({"Host": "localhost.rebound.example:{port}"}, False),
    ],
)
def test_only_the_loopback_origin_and_host_are_accepted(headers, is_accepted, run_client):
    async def get_statuses(client):
        filled = {name: value.format(port=client.port) for name, value in headers.items()}
        page = await client.get("/", headers=filled)
        upload = await client.post("/reference", data=b"text", headers=filled)
        try:
            await (await client.ws_connect("/stream?rate=16000", headers=filled)).close()
        except WSServerHandshakeError as error:
            return page.status, upload.status, error.status
        return page.status, upload.status, 101

    assert run_client(get_statuses) == ((200, 400, 101) if is_accepted else (403, 403, 403))


@pytest.mark.parametrize(
    ("query", "message", "expected"),
    [
        ("rate=fast", None, "not 'fast'"),
        ("rate=1", None, "rate"),
        ("rate=16000", b"odd", "16-bit samples"),
        ("rate=16000", "stop", "16-bit samples"),
        ("rate=16000&record=true", bytes(2 * 16000 * 12), "at most 1 s"),
    ],
    ids=["rate text", "rate value", "odd size", "unknown text", "too long"],
)
def test_invalid_stream_gets_an_error(query, message, expected, run_client, monkeypatch):
    monkeypatch.setattr(live, "MAX_RECORDING_SECONDS", 1)

    async def send_message(client):
        async with client.ws_connect(f"/stream?{query}") as websocket:
            if message:
                await (websocket.send_str if isinstance(message, str) else websocket.send_bytes)(
                    message
                )
            return await websocket.receive_json()

    assert expected in run_client(send_message)["error"]


def test_listening_returns_every_frame_and_keeps_no_csv(run_client):
    async def stream_silence(client):
        async with client.ws_connect("/stream?rate=44100") as websocket:
            for sample_count in (0, 1, 22049, 22050):
                await websocket.send_bytes(bytes(2 * sample_count))
            await websocket.send_str("finish")
            return [message.json() async for message in websocket]

    replies = run_client(stream_silence)
    times = np.frombuffer(b"".join(base64.b64decode(r["track"]["times"]) for r in replies))
    assert np.diff(times) == pytest.approx(0.01) and times[-1] == pytest.approx(1, abs=0.02)
    assert replies[-1]["finished"] and replies[-1]["csv"] is None


def test_reference_over_the_limit_is_rejected(run_client):
    async def upload(client):
        wav = encode_wav(Audio(np.full(601_000, 0.1, np.float32), 1000))
        return await (await client.post("/reference", data=io.BytesIO(wav))).json()

    assert "lasts 601 s" in run_client(upload)["error"]


def test_tool_rejects_a_model_that_is_not_causal(root, run_tool):
    model = root / "tests/reliability/stored/format-1/hmm.aai"
    result = run_tool("aai-live", "--port", 0, model, check=False)
    assert result.returncode == 1 and "hmm.aai" in result.stderr and "not causal" in result.stderr


def test_tool_names_a_port_that_is_in_use(run_tool, tiny_streaming_model):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        result = run_tool("aai-live", "--port", port, tiny_streaming_model, check=False)
    assert result.returncode == 1 and f"port {port} cannot be opened" in result.stderr


def test_tool_listens_on_the_loopback_address_until_interrupted(tiny_streaming_model):
    command = ["aai-live", "--port", "0", tiny_streaming_model]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        first_line = process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60) == (b"", b"")
    assert b"http://127.0.0.1:" in first_line and process.returncode == 0
