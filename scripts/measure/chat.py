"""The full build at rest, connected to a portal and to just enough of Telegram and Discord, over TLS."""

import base64
import hashlib
import http.client
import json
import ssl
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from main_job import certified
from rows import IDLE_SECONDS, Figures
from servers import HOST, Failure, Json, Model, until
from subject import QUESTION, Installation, Subject, counters

WEBSOCKET_GUID = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"


class Services(ThreadingHTTPServer):
    """One server that stands in for Telegram and Discord. Each delivers one question."""

    def __init__(self, tls: ssl.SSLContext) -> None:
        super().__init__((HOST, 0), RequestHandler)
        self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.place = f"{HOST}:{self.server_port}"
        self.answered: set[str] = set()
        message = {"message_id": 1, "from": {"id": 1}, "chat": {"id": 1, "type": "private"}, "text": QUESTION}
        self.updates = [{"update_id": 1, "message": {**message, "date": int(time.time())}}]
        threading.Thread(target=self.serve_forever, args=(0.1,), daemon=True).start()

    def server_close(self) -> None:
        self.shutdown()
        super().server_close()


class RequestHandler(BaseHTTPRequestHandler):
    server: Services
    protocol_version = "HTTP/1.1"

    def handle(self) -> None:
        with suppress(OSError, ValueError):
            super().handle()

    def do_GET(self) -> None:
        if key := self.headers["Sec-WebSocket-Key"]:
            self.gateway(key)
        else:
            self.send({"url": f"wss://{self.server.place}"})

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        if b"Heard" in body:
            self.server.answered.add("discord" if self.path.startswith("/api/") else "telegram")
        result: object = {"id": 9, "username": "bench_bot", "message_id": 2}
        if self.path.endswith("/getUpdates"):
            result, self.server.updates = self.server.updates, []
            time.sleep(0 if result else json.loads(body)["timeout"])
        self.send({"ok": True, "result": result, "id": "2"})

    def do_PATCH(self) -> None:
        self.do_POST()

    def gateway(self, key: str) -> None:
        accept = base64.b64encode(hashlib.sha1((key + WEBSOCKET_GUID).encode()).digest()).decode()
        head = f"HTTP/1.1 101 X\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Accept: {accept}\r\n\r\n"
        self.wfile.write(head.encode())
        self.frame({"op": 10, "d": {"heartbeat_interval": 41250}})
        while True:
            _, length = self.rfile.read(2)
            length = int.from_bytes(self.rfile.read(2)) if length & 127 == 126 else length & 127
            mask = self.rfile.read(4)
            heard = json.loads(bytes(byte ^ mask[place % 4] for place, byte in enumerate(self.rfile.read(length))))
            if heard["op"] == 1:
                self.frame({"op": 11})
                continue
            ready = {"user": {"id": "9"}, "session_id": "1", "resume_gateway_url": f"wss://{self.server.place}"}
            message = {"id": "1", "channel_id": "1", "author": {"id": "1"}, "content": QUESTION}
            self.frame({"op": 0, "s": 1, "t": "READY", "d": ready})
            self.frame({"op": 0, "s": 2, "t": "MESSAGE_CREATE", "d": message})

    def frame(self, payload: Json) -> None:
        text = json.dumps(payload).encode()
        length = bytes([len(text)]) if len(text) < 126 else b"\x7e" + len(text).to_bytes(2)
        self.wfile.write(b"\x81" + length + text)

    def send(self, answer: Json) -> None:
        body = json.dumps(answer).encode()
        self.wfile.write(f"HTTP/1.1 200 OK\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body)

    def log_message(self, *_: Any, **__: Any) -> None:
        pass


def ask(home: Installation, *words: str) -> Json:
    command = [home.commands["daemon"][0], "--json", *words]
    return dict(json.loads(subprocess.run(command, env=home.environment, capture_output=True, check=True).stdout))


def open_portal(home: Installation) -> http.client.HTTPConnection:
    """Does what a browser does: loads the page, pairs, and holds the event stream."""
    portal = http.client.HTTPConnection(ask(home, "status")["gateway"]["url"].removeprefix("http://").rstrip("/"))

    def request(method: str, path: str, headers: dict[str, str], body: str | None = None) -> http.client.HTTPResponse:
        portal.request(method, path, body, headers)
        if (answer := portal.getresponse()).status != 200:
            raise Failure(f"the gateway answered {path} with {answer.status}: {answer.read().decode()}")
        return answer

    request("GET", "/", {}).read()
    code = json.dumps({"code": ask(home, "gateway", "pair")["code"]})
    token = json.load(request("POST", "/pair", {"Content-Type": "application/json"}, code))["token"]
    request("GET", "/api/events", {"Authorization": f"Bearer {token}"}).readline()
    return portal


def chat(subject: Subject) -> Figures:
    tls, _ = certified(subject.folder, HOST)
    with Model(subject.tool) as model, Services(tls) as services:
        values = {"services": f"https://{services.place}", "authority": subject.folder / "certificate.pem"}
        home = subject.install("model", "chat", model=model.url, **values)
        # It fails, with the reason, for a binary that lacks the features.
        home.run("status")
        with home.daemon() as daemon:
            until("an answer on both services", lambda: len(services.answered) == 2)
            with closing(open_portal(home)):
                folder = Path(f"/proc/{daemon.pid}")
                time.sleep(3)
                subprocess.run(["sync", "--file-system", subject.folder], check=True)
                written = counters(folder / "io")["write_bytes"]
                time.sleep(IDLE_SECONDS)
                memory, written = (
                    counters(folder / "smaps_rollup")["Rss"],
                    counters(folder / "io")["write_bytes"] - written,
                )
                status = ask(home, "status")
                if not all(status[name]["connected"] for name in ("telegram", "discord")):
                    raise Failure(f"a service was not connected at the end: {status['problems']}")
    yield "chat_idle", memory / 1024
    yield "chat_writes", written


FULL_ROWS: dict[str, tuple[Callable[[Subject], Figures], tuple[str, ...]]] = {
    "chat": (chat, ("daemon", "model", "chat")),
}
