"""As much of an MQTT 3.1.1 client as timing needs: QoS 0, with no thread or queue between the socket and the clock."""

import socket

from servers import HOST, PATIENCE, Failure

CONNECT, PUBLISH, SUBSCRIBE, SUBSCRIBED = 0x10, 0x30, 0x82, 0x90


def counted(text: str) -> bytes:
    return len(text.encode()).to_bytes(2, "big") + text.encode()


class MqttClient:
    """Hears all of the topics under `prefix`, and names them without it."""

    def __init__(self, port: int, prefix: str) -> None:
        self.prefix = prefix
        self.socket = socket.create_connection((HOST, port), PATIENCE)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.reader = self.socket.makefile("rb")
        self.latest: dict[str, str] = {}
        # Level 4, a clean session, no keep-alive, and an id of the broker's choosing.
        self.send(CONNECT, counted("MQTT") + b"\x04\x02\x00\x00" + counted(""))
        self.send(SUBSCRIBE, b"\x00\x01" + counted(f"{prefix}#") + b"\x00")
        while self.receive()[0] != SUBSCRIBED:
            pass

    def close(self) -> None:
        self.reader.close()
        self.socket.close()

    def send(self, kind: int, body: bytes) -> None:
        head, rest = [kind], len(body)
        while rest > 0x7F:
            head.append(rest & 0x7F | 0x80)
            rest >>= 7
        self.socket.sendall(bytes([*head, rest]) + body)

    def receive(self) -> tuple[int, bytes]:
        # Or the broker would hold each second small packet until our delayed acknowledgement, 40 ms later.
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
        (kind,), length = self.reader.read(1), 0
        for shift in range(0, 28, 7):
            (byte,) = self.reader.read(1)
            length |= (byte & 0x7F) << shift
            if byte < 0x80:
                break
        return kind & 0xF0, self.reader.read(length)

    def publish(self, topic: str, payload: str) -> None:
        self.send(PUBLISH, counted(self.prefix + topic) + payload.encode())

    def next(self) -> tuple[str, str]:
        """The next message's topic and payload."""
        while (packet := self.receive())[0] != PUBLISH:
            pass
        body = packet[1]
        end = 2 + int.from_bytes(body[:2], "big")
        topic = body[2:end].decode().removeprefix(self.prefix)
        self.latest[topic] = body[end:].decode()
        return topic, self.latest[topic]

    def expect(self, topic: str, part: str) -> str:
        """Waits until the latest payload on `topic` holds `part`, and returns it."""
        while part not in self.latest.get(topic, ""):
            try:
                self.next()
            except TimeoutError:
                raise Failure(f"{topic} never had {part!r}; the latest messages are {self.latest}") from None
        return self.latest[topic]
