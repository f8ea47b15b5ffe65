"""The program that is measured, as a file like pinward.toml describes it, and what the kernel knows of its processes."""

import os
import shlex
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path
from string import Template

from servers import Failure, Json, running

QUESTION = "Does the greenhouse need anything from me today?"


@dataclass
class Cost:
    """The time that a command took, in seconds. The CPU time includes that of its children."""

    wall: float
    cpu: float


class Subject:
    """The program that is measured: its binary, and the description of how to run it."""

    def __init__(self, description: Json, binary: Path, folder: Path) -> None:
        self.description, self.binary, self.folder = description, binary, folder
        self.tool: Json = description["tool"]

    def has(self, *names: str) -> bool:
        return all(name in self.description["commands"] or name in self.description["sections"] for name in names)

    def install(self, *sections: str, **values: object) -> "Installation":
        """A new home, whose files hold the named sections."""
        home = Path(tempfile.mkdtemp(dir=self.folder))
        words = {"binary": self.binary, "home": home, "text": QUESTION, **values}
        words["sections"] = "".join(
            Template(self.description["sections"].get(name, "")).substitute(words) for name in sections
        )
        for name, text in self.description["files"].items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(Template(text).substitute(words))
        # None of the caller's keys or proxies.
        environment = {"PATH": os.environ["PATH"], "HOME": "$home", **self.description.get("environment", {})}
        return Installation(
            home,
            {name: Template(text).substitute(words) for name, text in environment.items()},
            {
                name: [Template(word).substitute(words) for word in shlex.split(line)]
                for name, line in {"nothing": "/bin/true", **self.description["commands"]}.items()
            },
        )


@dataclass
class Installation:
    """A home of the measured program, with its commands ready to run there."""

    home: Path
    environment: dict[str, str]
    commands: dict[str, list[str]]

    @property
    def log(self) -> Path:
        return self.home.with_suffix(".log")

    def run(self, name: str, watch: Callable[[int], None] | None = None) -> Cost:
        """Runs a command to its end. Meanwhile `watch` is called with its process id, as often as can be."""
        command = self.commands[name]
        with self.log.open("wb") as log, open(os.devnull) as nothing:
            files = [(os.POSIX_SPAWN_DUP2, file.fileno(), place) for place, file in enumerate((nothing, log, log))]
            start = time.perf_counter()
            pid = os.posix_spawnp(command[0], command, self.environment, file_actions=files)
            while watch and not os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                watch(pid)
            _, status, usage = os.wait4(pid, 0)
            wall = time.perf_counter() - start
        if status:
            raise Failure(f"`{shlex.join(command)}` failed: {self.log.read_text()}")
        return Cost(wall, usage.ru_utime + usage.ru_stime)

    def daemon(self) -> AbstractContextManager["subprocess.Popen[bytes]"]:
        return running(self.commands["daemon"], self.home.with_suffix(".daemon.log"), env=self.environment)


def family(pid: int) -> Iterator[Path]:
    """The folders in /proc of a process and its descendants."""
    yield Path(f"/proc/{pid}")
    with suppress(OSError):
        for thread in Path(f"/proc/{pid}/task").iterdir():
            with suppress(OSError):
                for child in (thread / "children").read_text().split():
                    yield from family(int(child))


def counters(file: Path) -> dict[str, int]:
    """The "name: number" lines of a file in /proc. A process that has ended has none."""
    try:
        lines = [line.split() for line in file.read_text().splitlines()]
    except (FileNotFoundError, ProcessLookupError):
        return {}
    return {words[0].rstrip(":"): int(words[1]) for words in lines if len(words) > 1 and words[1].isdigit()}
