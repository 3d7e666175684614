"""The server of `aai-live`: a microphone page on the loopback address.

    GET /                     the page
    GET /capture-worklet.js   the script that captures audio, which must be a separate file
    GET /stream?rate=HZ       a WebSocket. It takes binary messages of 16-bit little-endian mono PCM
                              and answers each with {"track": frames}. The text message "finish"
                              gets the last frames with "finished": true and, if the query has
                              record=true, the whole track as "csv".
    POST /reference           takes an audio file, and returns its clip and its audio

A failure is reported as {"error": message}.
"""

import asyncio
import errno
import io
import os
import socket
from base64 import b64encode
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
from aiohttp import WSMsgType, web
from aiohttp.typedefs import Handler

from pyaai.errors import InputError
from pyaai.formats.audio import measure_audio, read_audio
from pyaai.formats.audio.base import INT16_SCALE
from pyaai.formats.ema import write_track_to
from pyaai.formats.track import Track
from pyaai.inference.pipeline import invert_audio
from pyaai.inference.streaming import InversionStream
from pyaai.models.base import InversionOptions, Model
from pyaai.report.anatomy import build_anatomy
from pyaai.report.clip import Clip
from pyaai.report.pages import read_asset, render_page
from pyaai.report.recording import describe_model
from pyaai.report.viewer import (
    ViewerContent,
    encode_playback_audio,
    serialize_clip,
    serialize_track,
)

Result = TypeVar("Result")

LOOPBACK_ADDRESS = "127.0.0.1"
LOOPBACK_HOSTS = (LOOPBACK_ADDRESS, "localhost")
HTTP_PORT = 80
MAX_RECORDING_SECONDS = 600
MAX_REFERENCE_BYTES = 2**27
MAX_MESSAGE_BYTES = 2**20
SECURITY_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class LiveServer:
    """The request handlers for one causal `model`, named `model_name`, and its `speaker`."""

    def __init__(self, model: Model, model_name: str, speaker: str | None = None) -> None:
        self._model, self._speaker = model, speaker
        frame = model.get_coordinate_frame(speaker)
        # This rejects a model that cannot stream, and loads the network before the first request.
        rate = model.inverter.sample_rate
        sample = InversionStream(model, rate, speaker).push(np.zeros(rate // 2, np.float32))
        reference = frame.tract_reference
        content = ViewerContent(
            name=model_name,
            channels=sample.channels,
            anatomy=build_anatomy([sample], reference),
            details=describe_model(model_name, frame.name),
            track_name="predicted",
            overlay_name="reference",
            has_band=sample.deviations is not None,
        )
        self._page = render_page(
            "live.html",
            title="Live inversion",
            page=content,
            simulated=model.training.simulated,
            limits={"recordingSeconds": MAX_RECORDING_SECONDS, "uploadBytes": MAX_REFERENCE_BYTES},
        )
        self._executor = ThreadPoolExecutor(max_workers=2)

    def create_application(self) -> web.Application:
        """Return the aiohttp application."""
        application = web.Application(
            middlewares=[_reject_other_origins], client_max_size=MAX_REFERENCE_BYTES + 1
        )
        application.router.add_get("/", self._send_page)
        application.router.add_get("/capture-worklet.js", self._send_worklet)
        application.router.add_get("/stream", self._stream_frames)
        application.router.add_post("/reference", self._send_reference)
        return application

    async def _send_page(self, _: web.Request) -> web.Response:
        return web.Response(
            body=self._page, content_type="text/html", charset="utf-8", headers=SECURITY_HEADERS
        )

    async def _send_worklet(self, _: web.Request) -> web.Response:
        script = str(read_asset("capture-worklet.js"))
        return web.Response(text=script, content_type="text/javascript", headers=SECURITY_HEADERS)

    async def _stream_frames(self, request: web.Request) -> web.WebSocketResponse:
        websocket = web.WebSocketResponse(max_msg_size=MAX_MESSAGE_BYTES, compress=False)
        await websocket.prepare(request)
        try:
            try:
                await self._answer_messages(websocket, request)
            except InputError as error:
                await websocket.send_json({"error": str(error)})
        except ConnectionError:
            pass  # The page was closed while an answer was being computed.
        await websocket.close()
        return websocket

    async def _answer_messages(
        self, websocket: web.WebSocketResponse, request: web.Request
    ) -> None:
        rate_text = request.query.get("rate", "")
        if not (rate_text.isdecimal() and len(rate_text) < 10):
            raise InputError(f"the sample rate must be a whole number of Hz, not {rate_text!r}")
        rate = int(rate_text)
        stream = await self._run_in_thread(InversionStream, self._model, rate, self._speaker)
        is_recording = request.query.get("record") == "true"
        recorded: list[Track] = []
        sample_count = 0
        async for message in websocket:
            if message.type is WSMsgType.ERROR:
                return
            if message.data == "finish":
                track = await self._run_in_thread(stream.finish)
                csv = _format_csv([*recorded, track]) if is_recording else None
                await websocket.send_json(
                    {"track": serialize_track(track), "finished": True, "csv": csv}
                )
                return
            if message.type is not WSMsgType.BINARY or len(message.data) % 2:
                raise InputError("a message must be 16-bit samples or the text 'finish'")
            samples = np.frombuffer(message.data, "<i2") * np.float32(1 / INT16_SCALE)
            sample_count += len(samples)
            # The page stops at the limit itself, up to a few blocks late.
            if is_recording and sample_count > (MAX_RECORDING_SECONDS + 10) * rate:
                raise InputError(f"a recording lasts at most {MAX_RECORDING_SECONDS} s")
            track = await self._run_in_thread(stream.push, samples)
            if is_recording:
                recorded.append(track)
            await websocket.send_json({"track": serialize_track(track)})

    async def _send_reference(self, request: web.Request) -> web.Response:
        recording = await request.read()
        try:
            return web.json_response(await self._run_in_thread(self._invert_reference, recording))
        except InputError as error:
            return web.json_response({"error": str(error)}, status=web.HTTPBadRequest.status_code)

    def _invert_reference(self, recording: bytes) -> dict[str, Any]:
        sample_count, rate = measure_audio(recording)
        if sample_count > MAX_RECORDING_SECONDS * rate:
            raise InputError(
                f"the recording lasts {sample_count / rate:.0f} s, "
                f"and a reference lasts at most {MAX_RECORDING_SECONDS} s"
            )
        audio = read_audio(recording)
        track = invert_audio(self._model, audio, InversionOptions(self._speaker))
        return {
            "clip": serialize_clip(Clip("reference", track, audio)),
            "wav": b64encode(encode_playback_audio(audio)).decode(),
        }

    async def _run_in_thread(self, function: Callable[..., Result], *args: Any) -> Result:
        return await asyncio.get_running_loop().run_in_executor(self._executor, function, *args)


def run_server(server: LiveServer, port: int, report_url: Callable[[str], None]) -> None:
    """Serve on `port` of the loopback address until SIGINT or SIGTERM.

    A `port` of 0 is any free port. `report_url` receives the page's address once it is listening.
    """
    if not 0 <= port < 2**16:
        raise InputError(f"--port must be from 0 to 65535, not {port}")
    try:
        listener = socket.create_server((LOOPBACK_ADDRESS, port))
    except OSError as error:
        raise InputError(
            f"port {port} cannot be opened ({os.strerror(error.errno or errno.EINVAL)}); "
            "choose another with --port, or any free one with --port 0"
        ) from None
    with listener:
        url = f"http://{LOOPBACK_ADDRESS}:{listener.getsockname()[1]}/"
        web.run_app(
            server.create_application(),
            sock=listener,
            print=lambda _: report_url(url),
            access_log=None,
            shutdown_timeout=0.5,
        )


@web.middleware
async def _reject_other_origins(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Accept only requests of the server's own page, or of programs that are not browsers.

    Browsers send Origin with every WebSocket and POST request. The Host check stops DNS rebinding,
    by which another site's name resolves to the loopback address.
    """
    _, port = request.get_extra_info("sockname", ("", 0))
    suffix = "" if port == HTTP_PORT else f":{port}"
    host = request.headers.get("Host", "").lower()
    if host not in (name + suffix for name in LOOPBACK_HOSTS):
        raise web.HTTPForbidden(text=f"Open this page as http://{LOOPBACK_ADDRESS}{suffix}/")
    if request.headers.get("Origin", f"http://{host}") != f"http://{host}":
        raise web.HTTPForbidden(text="Pages of other origins cannot connect to aai-live.")
    return await handler(request)


def _format_csv(chunks: list[Track]) -> str:
    matrix = np.vstack([chunk.to_matrix() for chunk in chunks])
    file = io.BytesIO()
    write_track_to(file, Track.from_matrix(matrix, chunks[0].channels), "csv", "live")
    return file.getvalue().decode()
