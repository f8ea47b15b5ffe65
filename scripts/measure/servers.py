"""What a measured program talks to, all on loopback: a scripted model, Mosquitto, and ports that refuse."""

import json
import socket
import ssl
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, TypeVar

Json = dict[str, Any]
T = TypeVar("T")

ROOT = Path(__file__).resolve().parents[2]
HOST = "127.0.0.1"
# Only a failure waits this long, so it can allow for an emulator on a busy machine.
PATIENCE = 120


class Failure(Exception):
    """The program did not do what was needed."""


def until(what: str, attempt: Callable[[], T | None]) -> T:
    end = time.monotonic() + PATIENCE
    while not (result := attempt()):
        if time.monotonic() > end:
            raise Failure(f"gave up waiting for {what}")
        time.sleep(0.02)
    return result


@contextmanager
def running(command: list[str], log: Path, **options: Any) -> Iterator["subprocess.Popen[bytes]"]:
    with log.open("ab") as file:
        process = subprocess.Popen(command, **{"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file, **options})
    with process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def refusing_port() -> Iterator[int]:
    """It is bound, so that nothing else can take it, but it does not listen."""
    with socket.socket() as holder:
        holder.bind((HOST, 0))
        yield holder.getsockname()[1]


def free_port() -> int:
    with refusing_port() as port:
        return port


@contextmanager
def mosquitto(folder: Path, settings: str = "") -> Iterator[int]:
    """Yields the broker's port."""
    port, config, log = free_port(), folder / "mosquitto.conf", folder / "mosquitto.log"
    config.write_text(f"listener {port} {HOST}\nallow_anonymous true\n{settings}\n")
    log.write_text("")
    with running(["mosquitto", "-c", str(config)], log):
        until("Mosquitto", lambda: " running" in log.read_text())
        yield port


class Model(ThreadingHTTPServer):
    """Speaks OpenAI's dialect. It makes the tool call that `tool` holds, then says "Heard" and the call's result."""

    def __init__(self, tool: Json, tls: ssl.SSLContext | None = None) -> None:
        super().__init__((HOST, 0), RequestHandler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.tool, self.url = tool, f"http://{HOST}:{self.server_port}"
        self.requests: list[Json] = []
        # Seconds before each answer; None is for ever.
        self.delay: float | None = 0
        self.closed = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.1,), daemon=True).start()

    def server_close(self) -> None:
        self.closed.set()
        self.shutdown()
        super().server_close()

    def choose(self, message: str) -> Json:
        return self.tool

    def answer(self, request: Json) -> tuple[Json, str]:
        last = request["messages"][-1]
        if last["role"] == "tool" or not request.get("tools"):
            return {"role": "assistant", "content": f"Heard {last['content']}"}, "stop"
        tool = self.choose(last["content"])
        function = {"name": tool["name"], "arguments": json.dumps(tool["arguments"])}
        call = {"index": 0, "id": f"call_{len(self.requests)}", "type": "function", "function": function}
        return {"role": "assistant", "content": None, "tool_calls": [call]}, "tool_calls"


class NoteTaker(Model):
    """Saves a note when the message's last line asks for that."""

    def choose(self, message: str) -> Json:
        _, asked, note = message.splitlines()[-1].partition("remember that ")
        return {"name": "memory_store", "arguments": {"text": note}} if asked else self.tool


class RequestHandler(BaseHTTPRequestHandler):
    server: Model
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        """llama-server's /props, for a small model that cannot call tools."""
        properties = {"chat_template_caps": {"supports_tools": False}, "default_generation_settings": {"n_ctx": 2048}}
        self.send("application/json", json.dumps(properties))

    def do_POST(self) -> None:
        length = int(self.headers["Content-Length"])
        # The sender may have been killed.
        if len(body := self.rfile.read(length)) < length:
            return
        request = json.loads(body)
        self.server.requests.append(request)
        if self.server.closed.wait(self.server.delay):
            return
        message, reason = self.server.answer(request)
        stream = request.get("stream")
        choice = {"index": 0, "delta" if stream else "message": message, "finish_reason": reason}
        text = json.dumps({"id": "1", "model": "mock", "choices": [choice]})
        if stream:
            self.send("text/event-stream", f"data: {text}\n\ndata: [DONE]\n\n")
        else:
            self.send("application/json", text)

    def send(self, kind: str, text: str) -> None:
        body = text.encode()
        head = f"HTTP/1.1 200 OK\r\nContent-Type: {kind}\r\nContent-Length: {len(body)}\r\nConnection: close\r\n\r\n"
        with suppress(OSError):
            self.wfile.write(head.encode() + body)

    def log_message(self, *_: Any, **__: Any) -> None:
        pass
