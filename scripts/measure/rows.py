"""The measurements. Each yields figures by the names in budgets.toml; docs/internals/performance.md gives the methods."""

import json
import subprocess
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from statistics import median, quantiles
from typing import Any

from mqtt_client import MqttClient
from servers import HOST, ROOT, Failure, Json, Model, free_port, mosquitto, refusing_port, running, until
from subject import QUESTION, Installation, Subject, counters, family

Figures = Iterator[tuple[str, float]]

IDLE_SECONDS = 30
TIMEOUT_SECONDS = 2
# An order that the reader cannot read, so that a small model is asked to pick a change.
ORDER = "it is stuffy, could you give the fan a spin"


def turn(home: Installation, model: Model, watch: Callable[[int], None] | None = None) -> tuple[float, float]:
    """The wall and CPU milliseconds of a turn that is seen to have run its tool."""
    model.requests.clear()
    cost = home.run("turn", watch)
    if not any(request["messages"][-1]["role"] == "tool" for request in model.requests):
        raise Failure(f"the model got no tool's result. The turn printed: {home.log.read_text()}")
    return cost.wall * 1000, cost.cpu * 1000


@contextmanager
def serving(
    subject: Subject, *sections: str, settings: str = "", **values: Any
) -> Iterator[tuple[Installation, int, MqttClient]]:
    """A daemon on a broker of its own: its home, its process id, and a client of that broker."""
    with mosquitto(subject.folder, settings) as port, closing(MqttClient(port, "pinward/bench/")) as heard:
        home = subject.install(*sections, "mqtt", broker=port, **values)
        with home.daemon() as daemon:
            if subject.has("mqtt"):
                heard.expect("status", "online")
            yield home, daemon.pid, heard


def memory(subject: Subject) -> Figures:
    peak = {"Rss": 0, "Anonymous": 0}

    def watch(pid: int) -> None:
        # Counted from the page tables. The totals in `status` and `getrusage` lag, or include the parent's.
        with suppress(PermissionError):
            processes = [counters(folder / "smaps_rollup") for folder in family(pid)]
            peak.update({name: max(peak[name], sum(each.get(name, 0) for each in processes)) for name in peak})

    with Model(subject.tool) as model:
        home, model.delay = subject.install("model", model=model.url), 0.05
        for _ in range(15):
            turn(home, model, watch)
    yield "rss", peak["Rss"] / 1024
    yield "anonymous", peak["Anonymous"] / 1024


def cpu(subject: Subject) -> Figures:
    with Model(subject.tool) as model:
        home = subject.install("model", model=model.url)
        yield "cpu", median(turn(home, model)[1] for _ in range(41))


def status(subject: Subject) -> Figures:
    def excess(home: Installation) -> float:
        pairs = [(home.run("status").wall, home.run("nothing").wall) for _ in range(300)]
        ours, least = (quantiles(times, n=10)[0] for times in zip(*pairs, strict=True))
        return float(ours - least) * 1000

    with Model(subject.tool) as model:
        yield "status", excess(subject.install("model", model=model.url))
        if subject.has("daemon", "mqtt"):
            with serving(subject, "model", model=model.url) as (home, _, _):
                yield "status_daemon", excess(home)


def idle(subject: Subject) -> Figures:
    def totals(pid: int) -> tuple[int, int]:
        threads = [counters(file) for folder in family(pid) for file in folder.glob("task/*/status")]
        if not counters(Path(f"/proc/{pid}/status")).get("VmRSS"):
            raise Failure("the daemon has ended")
        sleeps = sum(thread.get("voluntary_ctxt_switches", 0) for thread in threads)
        return sleeps, sum(counters(folder / "io")["write_bytes"] for folder in family(pid))

    with Model(subject.tool) as model, serving(subject, "model", model=model.url) as (_, pid, _):
        time.sleep(3)
        # A write to a page that is already dirty would not be counted.
        subprocess.run(["sync", "--file-system", subject.folder], check=True)
        before = totals(pid)
        time.sleep(IDLE_SECONDS)
        after = totals(pid)
    yield "wakeups", after[0] - before[0]
    yield "writes", after[1] - before[1]


def tokens(subject: Subject) -> Figures:
    server, weights = subprocess.check_output([ROOT / "scripts/local-model"], text=True).splitlines()
    port, direct = free_port(), urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def post(page: str, body: Json) -> Json:
        with direct.open(f"http://{HOST}:{port}/{page}", json.dumps(body).encode()) as answer:
            return dict(json.load(answer))

    def is_ready() -> bool:
        with suppress(OSError):
            return bool(post("tokenize", {"content": "ready"}))
        return False

    command = [server, "-m", weights, "--host", HOST, "--port", str(port), "-c", "256", "--jinja", "--no-warmup"]
    with running(command, subject.folder / "llama.log"):
        until("llama-server", is_ready)
        for name, section in (("cloud_tokens", "model"), ("local_tokens", "local")):
            if not subject.has(section):
                continue
            with Model(subject.tool) as model:
                subject.install(section, model=model.url, text=ORDER).run("turn")
            first = model.requests[0]
            text = post("apply-template", {"messages": first["messages"]})["prompt"]
            text += json.dumps(first["tools"], separators=(",", ":")) if first.get("tools") else ""
            yield name, len(post("tokenize", {"content": text})["tokens"])


def refusing(subject: Subject) -> Figures:
    with Model(subject.tool) as model, refusing_port() as port:
        plain = subject.install("model", model=model.url)
        behind = subject.install("fallback", model=model.url, primary=f"http://{HOST}:{port}", timeout=TIMEOUT_SECONDS)
        yield "refusing", median(turn(behind, model)[0] - turn(plain, model)[0] for _ in range(21))


def hung(subject: Subject) -> Figures:
    with Model(subject.tool) as model, Model(subject.tool) as primary, ExitStack() as stack:
        primary.delay = None
        values: Json = {"model": model.url, "primary": primary.url, "timeout": TIMEOUT_SECONDS}
        if subject.has("daemon", "mqtt"):
            home = stack.enter_context(serving(subject, "fallback", **values))[0]
        else:
            home = subject.install("fallback", **values)
        yield "hung_first", turn(home, model)[0] / 1000
        yield "hung_next", turn(home, model)[0] / 1000


def latency(subject: Subject) -> Figures:
    yield "latency", set_to_state(subject, "set_tcp_nodelay true")
    yield "latency_nagle", set_to_state(subject, "")


def set_to_state(subject: Subject, settings: str) -> float:
    with Model(subject.tool) as model, serving(subject, "model", settings=settings, model=model.url) as (_, _, heard):

        def timed(topic: str, answer: str, payload: str) -> float:
            start = time.perf_counter()
            heard.publish(topic, payload)
            heard.expect(answer, payload)
            return (time.perf_counter() - start) * 1000

        model.delay = None
        heard.publish("ask", QUESTION)
        until("the model call", lambda: model.requests)
        ours, brokers = [], []
        for count in range(500):
            level = str(10 + count % 80)
            ours.append(timed("device/fan/set", "device/fan/state", level))
            brokers.append(timed("echo", "echo", level))
        if "reply" in heard.latest:
            raise Failure("the model call ended before the measurement did")
    return quantiles(ours, n=100)[-1] - quantiles(brokers, n=100)[-1]


def killed(subject: Subject) -> Figures:
    simulator, port = subject.folder / "simboard", subject.folder / "ttyUno"
    source = ROOT / "tests/rigs/simboard/simboard.c"
    subprocess.run(["cc", "-O2", "-o", simulator, source, "-isystem", "/usr/include/simavr", "-lsimavr"], check=True)
    command = [str(simulator), "-a", str(ROOT / "firmware/atmega328p.hex"), "-l", str(port)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with running(command, subject.folder / "simboard.log", **pipes) as board:

        def ask(line: str) -> Iterator[list[str]]:
            """The board's events up to its answer, and then that."""
            assert board.stdin and board.stdout
            board.stdin.write(f"{line}\n".encode())
            for said in board.stdout:
                yield said.decode().split()
                if said.startswith(b"ok"):
                    return

        def changes_to(level: str) -> list[int]:
            return [int(words[1]) for words in ask("time") if words[0] == "pin" and words[2:] == ["PD7", level]]

        def trial(pause: float) -> float:
            """Simulated seconds, from just before the kill."""
            with serving(subject, "microcontroller", port=port) as (_, _, heard):
                heard.expect("device/relay/state", "off")
                heard.publish("device/relay/set", "on")
                until("the relay to close", lambda: changes_to("1"))
                time.sleep(pause)
                start = int(list(ask("time"))[-1][1])
            return (until("the relay to open", lambda: changes_to("0"))[0] - start) / 1e6

        until("the simulated Arduino", port.exists)
        yield "killed", max(trial(pause / 10) for pause in range(6))


# Each with the commands and sections that it needs.
ROWS: dict[str, tuple[Callable[[Subject], Figures], tuple[str, ...]]] = {
    "memory": (memory, ("turn", "model")),
    "cpu": (cpu, ("turn", "model")),
    "status": (status, ("status",)),
    "idle": (idle, ("daemon",)),
    "tokens": (tokens, ("turn", "model")),
    "refusing": (refusing, ("turn", "model", "fallback")),
    "hung": (hung, ("turn", "fallback")),
    "latency": (latency, ("daemon", "model", "mqtt")),
    "killed": (killed, ("daemon", "mqtt", "microcontroller")),
}
