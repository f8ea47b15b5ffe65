"""Sends one daemon a long mixture of requests, and checks that what it holds stops growing."""

import json
import random
import socket
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from mqtt_client import MqttClient
from servers import HOST, PATIENCE, Failure, Json, NoteTaker, mosquitto, refusing_port
from subject import counters

CONFIG = """
node = "soak"
board = "sim"
[autonomy]
max_actions_per_hour = 100000
[memory]
max_saved_turns = 1000
[[providers]]
name = "openai"
url = "http://{host}:{primary}/v1"
[[providers]]
name = "custom"
url = "http://{host}:{model}/v1"
[mqtt]
url = "mqtt://{host}:{broker}"
[devices]
lamp = {{ kind = "level" }}
fan = {{ kind = "switch" }}
pump = {{ kind = "switch", max_on = "2s", min_off = "5s" }}
bolt = {{ kind = "switch", confirm = true }}
soil = {{ kind = "sensor", unit = "%", sim_value = 50 }}
[rules]
dry = "when soil < 30 then fan on"
"""
SAMPLES = 10
# How much each may still grow over the last fifth of the run: a share, and an amount.
SLACK = {"anonymous KiB": (0.1, 256), "threads": (0, 4), "descriptors": (0, 4), "disk KiB": (0.05, 0)}
# In a much shorter run, the tables and logs are still filling.
FILLS_THE_DISK = 100_000
# Requests a second, in such a run. Ids and topics are kept for ten minutes, so their table levels off only at a steady
# rate and in a longer run than that.
PACE = 90


def holdings(pid: int, home: Path) -> dict[str, int]:
    process = Path(f"/proc/{pid}")
    status = counters(process / "status")
    return {
        "anonymous KiB": status["RssAnon"],
        "threads": status["Threads"],
        "descriptors": len(list((process / "fd").iterdir())),
        "disk KiB": sum(file.stat().st_size for file in home.rglob("*")) // 1024,
    }


def command(home: Path, request: object) -> None:
    """Over the control socket, as the command line does."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(PATIENCE)
        connection.connect(str(home / "control.sock"))
        connection.sendall(json.dumps(request).encode() + b"\n")
        with connection.makefile() as lines:
            if not any('"ok":true' in line for line in lines):
                raise Failure(f"{request} was not done")


def mixture(heard: MqttClient, home: Path, rng: random.Random) -> list[tuple[int, Callable[[], object]]]:
    """Each kind of request, with its share in a hundred."""

    def exchange(topic: str, payload: str, part: str) -> None:
        heard.latest.pop("reply", None)
        heard.publish(topic, payload)
        if part not in (reply := heard.expect("reply", "{")):
            raise Failure(f"{payload} was answered with {reply}")

    def ask(text: str, part: str = "") -> None:
        # A few regulars, and strangers who never come back.
        request: Json = {"conversation": f"c{rng.randrange(rng.choice([5, 5, 5, 10**9]))}", "text": text}
        if rng.random() < 0.02:
            request["id"] = str(rng.random())
        exchange("ask", json.dumps(request), part)

    def number() -> int:
        return rng.randrange(101)

    return [
        (40, lambda: ask(f"Tell me how tray {rng.randrange(10**6)} is coming along", '"via":"custom"')),
        (10, lambda: ask(f"lamp {number()}", '"device":"lamp"')),
        (10, lambda: ask("what's the soil?", "%")),
        (5, lambda: ask("pump on for 1s", "pump")),
        (2, lambda: ask("bolt on", "pending")),
        (2, lambda: ask(f"remember that tray {number()} holds basil", "Note")),
        (1, lambda: ask("/clear")),
        (5, lambda: exchange("ask", "{" + rng.randbytes(20).hex(), "")),
        (10, lambda: heard.publish("device/lamp/set", rng.choice([str(number()), "maybe"]))),
        (10, lambda: command(home, {"Sim": {"device": "soil", "value": str(number())}})),
        (5, lambda: command(home, "Status")),
    ]


def run(home: Path, start: Callable[[], int], requests: int, seed: int) -> None:
    """`start` runs the daemon, and returns its process's id."""
    rng, samples = random.Random(seed), []
    with (
        NoteTaker({"name": "device_get", "arguments": {"device": "soil"}}) as model,
        refusing_port() as primary,
        mosquitto(home.parent, "set_tcp_nodelay true") as broker,
        closing(MqttClient(broker, "pinward/soak/")) as heard,
    ):
        config = CONFIG.format(host=HOST, primary=primary, model=model.server_port, broker=broker)
        (home / "config.toml").write_text(config)
        pid = start()
        heard.expect("status", "online")
        shares, kinds = zip(*mixture(heard, home, rng), strict=True)
        print(f"| Requests | {' | '.join(SLACK)} |")
        due = time.monotonic()
        for part in range(1, SAMPLES + 1):
            for send in rng.choices(kinds, shares, k=requests // SAMPLES):
                send()
                model.requests.clear()
                if requests >= FILLS_THE_DISK:
                    due = max(due + 1 / PACE, time.monotonic() - 1)
                    time.sleep(max(due - time.monotonic(), 0))
            samples.append(holdings(pid, home))
            figures = [part * (requests // SAMPLES), *samples[-1].values()]
            print(f"| {' | '.join(f'{figure:,}' for figure in figures)} |", flush=True)
    for name, (share, amount) in SLACK.items():
        before, last = max(sample[name] for sample in samples[:-2]), samples[-1][name]
        if name == "disk KiB" and requests < FILLS_THE_DISK:
            print(f"The disk is not judged in under {FILLS_THE_DISK:,} requests.")
        elif last > before * (1 + share) + amount:
            raise Failure(f"{name} is still growing: from {before:,} to {last:,}")
