"""Puts a daemon through faults, all on loopback, and fails unless it keeps its promises."""

import argparse
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import crashes
import soak
from servers import ROOT, Failure, running


class Daemon:
    """The daemon as a process of this machine, with a home in `folder`."""

    def __init__(self, binary: Path, folder: Path, seed: int) -> None:
        self.home, self.log, self.copy = folder / "home", folder / "log", folder / "copy"
        self.command = [str(binary), "--home", str(self.home), "daemon"]
        self.rng, self.running = random.Random(seed), ExitStack()
        self.home.mkdir()

    def start(self) -> int:
        self.log.write_text("")
        return self.running.enter_context(running(self.command, self.log, env={"PATH": os.environ["PATH"]})).pid

    def crash(self) -> None:
        self.running.close()

    def recover(self, config: str) -> Path:
        # Half of the time it is also killed as it starts, and recovers the log. The broker is kept out of that.
        if self.rng.random() < 0.5:
            (self.home / "config.toml").write_text(config.replace('"crash"', '"starting"'))
            self.start()
            time.sleep(self.rng.uniform(0, 0.02))
            self.crash()
        (self.home / "config.toml").write_text(config)
        shutil.rmtree(self.copy, ignore_errors=True)
        self.copy.mkdir()
        for file in self.home.glob("pinward.db*"):
            shutil.copy(file, self.copy)
        return self.copy


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/faults", description=__doc__)
    parser.add_argument("fault", choices=["kills", "soak"])
    parser.add_argument("--count", type=int, help="of kills [default: 1,000], or of requests [default: 100,000]")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--binary", type=Path, help="the default is to build the static one for x86-64")
    options = parser.parse_args()
    build = [str(ROOT / "scripts/build"), "x86-64", "--with", "source"]
    binary = options.binary or Path(subprocess.check_output(build, text=True).strip())
    # Not /tmp, which may be in memory.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        folder = Path(name)
        daemon = Daemon(binary.resolve(), folder, options.seed)
        try:
            with daemon.running:
                if options.fault == "kills":
                    tally = crashes.run(daemon, folder, options.count or 1000, options.seed, longest=0.03)
                    print(", ".join(f"{count:,} {what}" for what, count in tally.items()))
                else:
                    soak.run(daemon.home, daemon.start, options.count or 100_000, options.seed)
        except (Failure, TimeoutError) as failure:
            print(f"error: {failure}\nThe end of its log:\n{daemon.log.read_text()[-4000:]}", file=sys.stderr)
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
