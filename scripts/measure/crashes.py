"""Ends a busy daemon at random moments, and checks what it finds on coming back. All of the load goes over Mosquitto."""

import itertools
import json
import random
import sqlite3
import threading
from collections import Counter
from collections.abc import Generator
from contextlib import closing
from pathlib import Path
from typing import Protocol

from mqtt_client import MqttClient
from servers import HOST, Failure, Json, Model, NoteTaker, mosquitto

CONFIG = """
node = "crash"
board = "sim"
[autonomy]
max_actions_per_hour = 100000
[[providers]]
name = "custom"
url = "http://{host}:{model}/v1"
[mqtt]
url = "mqtt://{host}:{broker}"
role = "owner"
[devices]
lamp = {{ kind = "level" }}
pump = {{ kind = "switch", max_on = "1h" }}
filter = {{ kind = "switch", safe = "on" }}
soil = {{ kind = "sensor", sim_value = 50 }}
"""
SAFE = {"device/lamp/state": "0", "device/pump/state": "off", "device/filter/state": "on"}
# What one user does. It yields a topic and a request, and is sent the reply.
Session = Generator[tuple[str, Json], Json, None]


class CrashTarget(Protocol):
    """A daemon that can be crashed and started again: a process here, or a whole guest."""

    def recover(self, config: str) -> Path:
        """Brings back all but the daemon, and returns a folder with a copy of the home's database files."""

    def start(self) -> object: ...

    def crash(self) -> None: ...


class Workload:
    """Sends requests, keeps what the daemon has said that it did, and checks that against it after a crash."""

    def __init__(self, mqtt: MqttClient, rng: random.Random) -> None:
        self.mqtt, self.rng, self.numbers = mqtt, rng, itertools.count(1)
        self.tally: Counter[str] = Counter()
        self.notes: set[str] = set()
        self.rules: set[str] = set()
        # None while a stop or its end has been asked for and not answered.
        self.is_stopped: bool | None = False
        # Since the last start: each request that switches something, and its reply if one came.
        self.switch_requests: dict[str, tuple[str, Json, Json | None]] = {}
        self.waiting: dict[str, Session] = {}

    def remember(self) -> Session:
        while True:
            note = f"seed tray {next(self.numbers)} holds basil"
            if "✓" in (yield "ask", {"conversation": "notes", "text": f"remember that {note}"})["reply"]:
                self.notes.add(note)

    def add_a_rule(self) -> Session:
        mark = f"mark {next(self.numbers)}."
        yield "ask", {"conversation": "rules", "text": f'when soil < 1 then notify "{mark}"'}
        if "✓" in (yield "ask", {"conversation": "rules", "text": "yes"})["reply"]:
            self.rules.add(mark)

    def dim(self) -> Session:
        while True:
            yield "device/lamp/set", {"value": 1 + next(self.numbers) % 100}

    def ask_the_model(self) -> Session:
        while True:
            yield "ask", {"conversation": "model", "text": f"Please see to chore{next(self.numbers)}"}

    def stop_or_resume(self) -> Session:
        for _ in range(self.rng.randrange(20)):
            yield "ask", {"conversation": "stops", "text": "/devices"}
        wanted, self.is_stopped = not self.is_stopped, None
        yield "ask", {"conversation": "stops", "text": "/estop" if wanted else "/estop resume"}
        self.is_stopped = wanted

    def advance(self, session: Session, reply: Json | None = None) -> None:
        try:
            topic, request = next(session) if reply is None else session.send(reply)
        except StopIteration:
            return
        request["id"] = str(next(self.numbers))
        self.waiting[request["id"]] = session
        if request.get("conversation", "model") == "model":
            self.switch_requests[request["id"]] = topic, request, None
        self.mqtt.publish(topic, json.dumps(request))

    def work_until_offline(self, crash: threading.Timer) -> None:
        """Sends requests until the crash. Its timer starts after some answers, so a slow machine gets as far."""
        self.switch_requests, self.waiting, answers_left = {}, {}, self.rng.randint(1, 40)
        sessions = [self.remember(), self.dim(), self.ask_the_model()]
        sessions += [self.add_a_rule()] if self.rng.random() < 0.3 else []
        sessions += [self.stop_or_resume()] if self.is_stopped or self.rng.random() < 0.2 else []
        for session in sessions:
            self.advance(session)
        while (message := self.mqtt.next()) != ("status", "offline"):
            if message[0] == "reply":
                reply = json.loads(message[1])
                self.tally["answered requests"] += 1
                if entry := self.switch_requests.get(reply["id"]):
                    self.switch_requests[reply["id"]] = entry[0], entry[1], reply
                self.advance(self.waiting.pop(reply["id"]), reply)
                if (answers_left := answers_left - 1) == 0:
                    crash.start()
        if answers_left > 0:
            raise Failure("the daemon went offline by itself")
        crash.join()
        self.tally["requests cut off"] += len(self.waiting)

    def check_database(self, folder: Path) -> None:
        if damaged := list(folder.glob("*.damaged-*")):
            raise Failure(f"the database was set aside: {damaged}")
        with closing(sqlite3.connect(folder / "pinward.db")) as database:
            if (verdict := database.execute("PRAGMA integrity_check").fetchall()) != [("ok",)]:
                raise Failure(f"the database is damaged: {verdict}")
            if self.notes and (lost := self.notes - {text for (text,) in database.execute("SELECT text FROM notes")}):
                raise Failure(f"saved notes were lost: {lost}")
            rules = str(database.execute("SELECT * FROM rules").fetchall()) if self.rules else ""
            if lost := {mark for mark in self.rules if mark not in rules}:
                raise Failure(f"saved rules were lost: {lost}")

    def check_start(self) -> None:
        self.mqtt.latest.clear()
        self.mqtt.expect("status", "online")
        self.check_safe("at the start")
        is_stopped = self.mqtt.expect("estop/state", "o") == "on"
        if self.is_stopped not in (None, is_stopped):
            raise Failure(f"the emergency stop {'came back' if is_stopped else 'was forgotten'}")
        self.tally["starts under a stop"] += bool(self.is_stopped)
        self.is_stopped = is_stopped

    def check_safe(self, when: str) -> None:
        if (states := {topic: self.mqtt.latest.get(topic) for topic in SAFE}) != SAFE:
            raise Failure(f"the outputs were not safe {when}: {states}")

    def repeat_switch_requests(self) -> None:
        """Sends each again, as after a lost answer. Those that were answered come first, and must switch nothing."""
        for id, (topic, request, first) in sorted(self.switch_requests.items(), key=lambda entry: entry[1][2] is None):
            self.mqtt.publish(topic, json.dumps(request))
            again = json.loads(self.mqtt.expect("reply", f'"id":"{id}"'))
            self.tally["repeated requests"] += 1
            if first and again != first and "outcome is unknown" not in again["reply"]:
                raise Failure(f"{request} was answered {first}, and then {again}")
            if first:
                self.check_safe(f"after {request} was repeated")


def check_turns(model: Model, begun: Counter[str]) -> None:
    """Fails if a turn ran twice. The model sees each turn begin, and no crash of the daemon erases its record."""
    while model.requests:
        request = model.requests.pop()
        if request.get("tools") and (last := request["messages"][-1])["role"] == "user":
            begun[last["content"].splitlines()[-1]] += 1
    if twice := [text for text, times in begun.items() if times > 1]:
        raise Failure(f"these ran twice: {twice}")


def run(target: CrashTarget, folder: Path, crashes: int, seed: int, longest: float, host: str = HOST) -> Counter[str]:
    """Each crash comes up to `longest` seconds after some answer. The target knows our loopback as `host`."""
    rng, begun = random.Random(seed), Counter[str]()
    with (
        NoteTaker({"name": "device_set", "arguments": {"device": "pump", "value": "on"}}) as model,
        mosquitto(folder, "set_tcp_nodelay true") as broker,
        closing(MqttClient(broker, "pinward/crash/")) as mqtt,
    ):
        workload = Workload(mqtt, rng)
        for count in range(crashes + 1):
            workload.check_database(target.recover(CONFIG.format(host=host, model=model.server_port, broker=broker)))
            target.start()
            workload.check_start()
            workload.repeat_switch_requests()
            check_turns(model, begun)
            if count < crashes:
                workload.work_until_offline(threading.Timer(rng.uniform(0, longest), target.crash))
    if not workload.notes:
        raise Failure("no note was ever saved, so the crashes show nothing; ask for more of them")
    return workload.tally + Counter({"notes kept": len(workload.notes), "rules kept": len(workload.rules)})
