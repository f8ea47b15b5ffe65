"""Measures the recall of notes through a real daemon. It fails if a target is missed."""

import argparse
import hashlib
import itertools
import json
import os
import random
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from benchmark import machine
from servers import HOST, ROOT, Failure, Json, free_port, running, until
from subject import counters

BUDGETS_MS = {10_000: 10, 100_000: 100}
BUDGET_MIB = 8
QUERIES = 100
PAGE = ROOT / "docs/guides/memory.md"
WEIGHTS = {"keyword": (0.0, 1.0), "vector": (1.0, 0.0), "hybrid": (0.7, 0.3)}


class Table:
    """One of the page's tables, which stands between two marks."""

    def __init__(self, name: str, headings: list[str]) -> None:
        self.mark, self.is_met = f"<!-- {name} -->", True
        self.lines = [f"| {' | '.join(headings)} |", "|---" * len(headings) + "|"]
        print(self.lines[0])

    def add(self, cells: list[str], *, is_met: bool) -> None:
        self.is_met &= is_met
        self.lines.append(f"| {' | '.join(cells)}{'' if is_met else ', **missed**'} |")
        print(self.lines[-1], flush=True)

    def write(self) -> None:
        block, place = "\n".join([self.mark, "", *self.lines, "", self.mark]), f"{self.mark}.*{self.mark}"
        text, count = re.subn(place, lambda _: block, PAGE.read_text(), flags=re.DOTALL)
        if not count:
            raise Failure(f"{PAGE} has no place for the table; put {self.mark} before and after it")
        PAGE.write_text(text)


class Daemon:
    """A daemon whose notes are measured."""

    def __init__(self, binary: Path, home: Path, url: str) -> None:
        self.command, self.home, self.url, self.pid = [str(binary), "--json", "--home", str(home)], home, url, 0
        self.configure("")

    def configure(self, keys: str) -> None:
        embeddings = f'[memory.embeddings]\nurl = "{self.url}"\ntimeout = "60s"\n'
        (self.home / "config.toml").write_text(f'board = "sim"\n[memory]\n{keys}\n{embeddings}')

    def run(self, *words: str) -> Any:
        return json.loads(subprocess.check_output([*self.command, *words], env={}))

    def recall(self, query: str, limit: int) -> list[str]:
        """Over the control socket, as `memory recall` asks, so that no process's start is timed."""
        with socket.socket(socket.AF_UNIX) as link, link.makefile("rb") as answers:
            link.connect(str(self.home / "control.sock"))
            answers.read(1)
            request = {"List": {"command": {"RecallNotes": {"query": query, "limit": limit}}, "json": True}}
            link.sendall(json.dumps(request).encode() + b"\n")
            output = ""
            while isinstance(piece := json.loads(answers.readline()), str):
                output += piece
            return [note["text"] for note in json.loads(output)]

    def cpu_ms(self) -> float:
        ticks = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        return sum(map(int, ticks)) * 1000 / os.sysconf("SC_CLK_TCK")


@contextmanager
def daemon_with(binary: Path, url: str, notes: list[str]) -> Iterator[Daemon]:
    """Its notes are all embedded."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        daemon, file = Daemon(binary, Path(folder), url), Path(folder, "notes.jsonl")
        file.write_text("".join(json.dumps({"text": text}) + "\n" for text in notes))
        daemon.run("memory", "import", str(file))
        with running([*daemon.command, "daemon"], Path(folder, "log"), env={}) as process:
            daemon.pid = process.pid
            until("the daemon", lambda: daemon.run("status")["daemon"] or None)
            if (state := daemon.run("memory", "embed"))["notes"] != len(notes):
                raise Failure(f"not all of the notes were stored: {state}")
            yield daemon


def labelled(name: str) -> list[list[str]]:
    lines = (ROOT / f"eval/recall/{name}.tsv").read_text().splitlines()
    return [line.split("\t") for line in lines if not line.startswith("#")]


def pairs(rows: list[list[str]]) -> list[tuple[str, str]]:
    return [(question, note) for note, *asked in rows for question in asked]


def quality(binary: Path) -> Table:
    rows = labelled("smallholding")
    notes = [row[0] for row in rows]
    held_out = [(question, next(n for n in notes if n.startswith(start))) for start, question in labelled("unseen")]
    other = labelled("workshop")
    sets = [
        ("`smallholding`, on which the ranking was chosen", notes, pairs(rows)),
        ("`unseen`: new questions on the same notes", notes, held_out),
        ("`workshop`: new notes and questions", [row[0] for row in other], pairs(other)),
    ]
    server, model = subprocess.check_output([ROOT / "scripts/local-model", "embedding"], text=True).splitlines()
    port, table = free_port(), Table("recall", ["Set", "Notes", "Questions", *map(str.title, WEIGHTS)])
    command = [server, "-m", model, "--embedding", "--host", HOST, "--port", str(port), "-t", "1"]
    with tempfile.NamedTemporaryFile() as log, running(command, Path(log.name)):
        until("llama-server", lambda: "listening" in Path(log.name).read_text() or None)
        for title, notes, questions in sets:
            found, cells = {}, [title, str(len(notes)), str(len(questions))]
            with daemon_with(binary, f"http://{HOST}:{port}", notes) as daemon:
                for name, (vector, keyword) in WEIGHTS.items():
                    daemon.configure(f"vector_weight = {vector}\nkeyword_weight = {keyword}")
                    daemon.run("reload")
                    answers = [(daemon.recall(question, 5), note) for question, note in questions]
                    found[name] = sum(note in best for best, note in answers)
                    first = sum([note] == best[:1] for best, note in answers)
                    cells.append(f"{found[name] / len(answers):.1%} ({first / len(answers):.1%})")
            table.add(cells, is_met=found["hybrid"] == max(found.values()))
    return table


class Embedder(BaseHTTPRequestHandler):
    """Gives each text its own 384 random dimensions, put together from ready-made runs so that it keeps up."""

    RUNS = tuple(",".join(f"{random.gauss(0, 0.05):.4f}" for _ in range(24)) for _ in range(256))

    def do_POST(self) -> None:
        request: Json = json.loads(self.rfile.read(int(self.headers["content-length"])))
        vectors = (",".join(self.RUNS[n] for n in hashlib.sha256(it.encode()).digest()[:16]) for it in request["input"])
        data = ",".join(f'{{"index":{index},"embedding":[{vector}]}}' for index, vector in enumerate(vectors))
        body = f'{{"data":[{data}]}}'.encode()
        self.wfile.write(b"HTTP/1.1 200 OK\r\ncontent-length: %d\r\n\r\n%s" % (len(body), body))


def invented(count: int, rng: random.Random) -> list[str]:
    """Notes of 8 to 24 words, out of 20,000 whose frequencies follow Zipf's law from rank 10 on."""
    words = ["".join(rng.choices("bcdfghklmnprtvz", k=6)) for _ in range(20_000)]
    weights = list(itertools.accumulate(1 / rank for rank in range(10, 10 + len(words))))
    return [" ".join(rng.choices(words, cum_weights=weights, k=rng.randint(8, 24))) for _ in range(count)]


def time_recall(binary: Path, count: int, table: Table) -> None:
    rng = random.Random(count)
    notes = invented(count, rng)
    queries = [" ".join(rng.sample(note.split(), rng.randint(2, 6))) for note in rng.sample(notes, QUERIES)]
    with ThreadingHTTPServer((HOST, 0), Embedder) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with daemon_with(binary, f"http://{HOST}:{server.server_port}", notes) as daemon:
            # This also leaves the queries' vectors in the cache, so that the embedder is not timed.
            if not all(daemon.recall(query, 10) for query in queries):
                raise Failure("a query found nothing")
            if daemon.recall(notes[0], 1) != notes[:1]:
                raise Failure("the oldest note was not found by its own text")
            times, cpu = [], daemon.cpu_ms()
            for query in queries * 3:
                start = time.perf_counter()
                daemon.recall(query, 10)
                times.append((time.perf_counter() - start) * 1000)
            cpu = (daemon.cpu_ms() - cpu) / len(times)
            peak = counters(Path(f"/proc/{daemon.pid}/status"))["VmHWM"] / 1024
            size = (daemon.home / "pinward.db").stat().st_size / 1e6
        server.shutdown()
    median, slow = statistics.median(times), statistics.quantiles(times, n=20)[-1]
    cells = [f"{count:,}", *(f"{ms:.1f} ms" for ms in (median, slow, cpu)), f"{peak:.1f} MiB", f"{size:.0f} MB"]
    targets = f"{BUDGETS_MS[count]} ms, {BUDGET_MIB} MiB"
    table.add([*cells, targets], is_met=slow < BUDGETS_MS[count] and peak <= BUDGET_MIB)


def speed(binary: Path) -> Table:
    headings = ["Notes", "Median", "95th percentile", "CPU time", "Peak RSS", "Database", "Targets"]
    table, loads = Table("speed", headings), []
    for count in BUDGETS_MS:
        time_recall(binary, count, table)
        loads.append(os.getloadavg()[0])
    size, load = binary.stat().st_size, f"load average of {min(loads):.1f} to {max(loads):.1f}"
    table.lines += ["", f"Measured with a binary of {size:,} bytes, on {machine()}, at a {load}."]
    print(table.lines[-1])
    return table


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench-memory", description=__doc__)
    parser.add_argument("--only", choices=["quality", "speed"], help="the default is both")
    parser.add_argument("--write", action="store_true", help="put the figures in docs/guides/memory.md")
    parser.add_argument("--binary", type=Path, help="the default is to build the static x86-64 one")
    options = parser.parse_args()
    build = [str(ROOT / "scripts/build"), "x86-64", "--with", "source"]
    binary = (options.binary or Path(subprocess.check_output(build, text=True).strip())).resolve()
    tables = [measure(binary) for measure in (quality, speed) if options.only in (None, measure.__name__)]
    if options.write:
        for table in tables:
            table.write()
    is_met = all(table.is_met for table in tables)
    print("Every target is met." if is_met else "A target is missed.")
    return int(not is_met)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (Failure, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: {error}")
