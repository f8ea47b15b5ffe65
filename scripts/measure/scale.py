"""Measures each job on a large installation and on one ten times that, and fails if a cost grows faster than the size."""

import argparse
import json
import random
import resource
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from mqtt_client import MqttClient
from servers import HOST, Model, mosquitto, running
from soak import command
from subject import QUESTION, counters

# Ten times these are the most devices, rules, readings and messages that there can be.
DEVICES, RULES, NOTES, READINGS, MESSAGES = 100, 200, 1_000, 10_000, 2_000
# The most that a cost may multiply by. Linear growth gives 10; the rest allows for caches and a busy machine.
STEEPEST = 15
REPEATS = 5
PLANTS = ["basil", "tomato", "chilli", "mint", "lettuce", "bean", "fig", "thyme", "leek", "melon"]

# CPU time in ms, and the process's peak resident memory in KiB.
Cost = tuple[float, int]


def config(scale: int, model: str, broker: int) -> str:
    """Beds of four devices, each with eight rules. Half of those read an output, and one reads the bed before."""
    lines = ['node = "scale"', 'board = "sim"', "[[providers]]", 'name = "custom"', f'url = "{model}/v1"']
    lines += ["[mqtt]", f'url = "mqtt://{HOST}:{broker}"', "[devices]"]
    beds = DEVICES * scale // 4
    for n in range(beds):
        lines += [
            f'soil{n} = {{ kind = "sensor", unit = "%", sim_value = 50, area = "bed {n}" }}',
            f'pump{n} = {{ kind = "switch", max_on = "10m", not_with = ["heater{n}"], area = "bed {n}" }}',
            f'heater{n} = {{ kind = "switch", area = "bed {n}" }}',
            f'fan{n} = {{ kind = "level", area = "bed {n}" }}',
        ]
    lines.append("[rules]")
    for n in range(beds):
        rules = [
            f"when soil{n} < 30 then pump{n} on",
            f"when soil{n} > 90 then heater{n} on",
            f"when soil{n} > 95 then fan{n} 80",
            f'when soil{n} < 5 then notify \\"bed {n} is dry\\"',
            f"when heater{n} is on then fan{n} 30",
            f"when pump{n} is on then fan{n} 10",
            f'when fan{n} > 90 then notify \\"fan {n} is loud\\"',
            f"when heater{max(n - 1, 0)} is on and soil{n} > 80 then fan{n} 50",
        ]
        lines += [f'r{n}_{place} = "{rule}"' for place, rule in enumerate(rules)]
    assert beds * len(rules) == RULES * scale
    return "\n".join(lines)


def write_notes(file: Path, count: int) -> None:
    rng = random.Random(1)
    texts = (f"Tray {n} holds {' and '.join(rng.sample(PLANTS, 2))}, sown in week {n % 52}" for n in range(count))
    file.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))


def write_history(database: Path, scale: int) -> None:
    """Writes straight into the tables, since a daemon would take weeks to gather as much."""
    now = int(time.time() * 1000)
    starts = ((n, now - (READINGS * scale - n) * 6_000) for n in range(READINGS * scale))
    readings = ((f"soil{n % 10}", at, at + 60_000, n % 97, n % 97, n % 97) for n, at in starts)
    messages = ((n // 2 * 2 + 1, ["user", "assistant"][n % 2], f"Word of tray {n}") for n in range(MESSAGES * scale))
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.executemany("INSERT INTO readings VALUES (?, ?, ?, ?, ?, ?, 0, 0, 0)", readings)
        columns = "conversation, turn, role, text, detail, created"
        connection.executemany(f"INSERT INTO messages ({columns}) VALUES ('mqtt/old', ?, ?, ?, '', 0)", messages)


class Daemon:
    """A running daemon, whose CPU time and memory are read from the kernel."""

    def __init__(self, pid: int) -> None:
        self.pid = pid

    def used(self) -> float:
        """CPU time in ms once it is at rest, with that of the threads that have ended."""
        clock, before = (~self.pid << 3) | 2, -1.0
        while (now := time.clock_gettime(clock) * 1000) > before:
            before = now
            time.sleep(0.1)
        return now

    def peak(self) -> int:
        return counters(Path(f"/proc/{self.pid}/status"))["VmHWM"]

    def cost(self, job: Callable[[], object]) -> Cost:
        """The least CPU time of several runs, which leaves out work that is done only once."""
        times, before = [], self.used()
        for _ in range(REPEATS):
            job()
            times.append((now := self.used()) - before)
            before = now
        return min(times), self.peak()


@contextmanager
def daemon(words: list[str], home: Path, broker: int) -> Iterator[Daemon]:
    with closing(MqttClient(broker, "pinward/scale/")) as heard, running([*words, "daemon"], home / "log") as process:
        heard.expect("status", "online")
        yield Daemon(process.pid)


def alone(words: list[str], report: Path) -> Cost:
    """GNU time is the parent, because a child's peak starts at that of whoever forked it."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(["time", "-o", report, "-f", "%M", *words], check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime) * 1000, int(report.read_text())


def measure(binary: str, scale: int) -> dict[str, Cost]:
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        model = stack.enter_context(Model({"name": "device_get", "arguments": {"device": "soil1"}}))
        broker = stack.enter_context(mosquitto(home))
        words = [binary, "--home", str(home)]

        def run(*more: str) -> Callable[[], object]:
            return lambda: subprocess.run([*words, *more], check=True, stdout=subprocess.DEVNULL)

        def water() -> None:
            for value in ("10", "50"):
                command(home, {"Sim": {"device": "soil1", "value": value}})

        def rewire() -> None:
            file = home / "config.toml"
            file.write_text(file.read_text().replace('area = "', 'area = "x', 1))
            run("reload")()

        def fill() -> Cost:
            (home / "pinward.db").unlink(missing_ok=True)
            return alone([*words, "memory", "import", str(home / "notes.jsonl")], home / "time")

        def start() -> Cost:
            with daemon(words, home, broker) as started:
                return started.used(), started.peak()

        (home / "config.toml").write_text(config(scale, model.url, broker))
        write_notes(home / "notes.jsonl", NOTES * scale)
        costs = {"`memory import`": min(fill() for _ in range(REPEATS))}
        write_history(home / "pinward.db", scale)
        costs["The daemon's start"] = min(start() for _ in range(REPEATS))
        subject = stack.enter_context(daemon(words, home, broker))
        jobs = {
            "`set`": run("set", "fan2", "40"),
            "A rule begins and ends": water,
            "A plain command": run("agent", "-m", "fan3 40%"),
            "A model's turn": run("agent", "-m", QUESTION),
            "`memory recall`": run("memory", "recall", "where is the basil"),
            "`status`": run("status"),
            "`get`": run("get"),
            "`history`": run("history", "soil1", "30d"),
            "`reload`": rewire,
            "`rule list`": run("rule", "list"),
            "`memory list`": run("memory", "list"),
            "`estop`": run("estop"),
        }
        return costs | {name: subject.cost(job) for name, job in jobs.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pinward", help="a release build")
    binary = parser.parse_args().pinward
    small, large = measure(binary, 1), measure(binary, 10)
    print("| Job | CPU at 1x, ms | At 10x | Growth | Peak so far at 1x, MiB | At 10x |\n|---|---|---|---|---|---|")
    steep = []
    for name, (cpu, peak) in small.items():
        more_cpu, more_peak = large[name]
        cells = [cpu, more_cpu, more_cpu / cpu, peak / 1024, more_peak / 1024]
        print(f"| {name} | {' | '.join(f'{cell:.1f}' for cell in cells)} |")
        if max(more_cpu / cpu, more_peak / peak) > STEEPEST:
            steep.append(name)
    if steep:
        sys.exit(f"These cost over {STEEPEST} times as much: {', '.join(steep)}")


if __name__ == "__main__":
    main()
