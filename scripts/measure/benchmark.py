"""Measures Pinward, or another agent, against the budgets. It fails if Pinward is over one."""

import argparse
import os
import platform
import re
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from chat import FULL_ROWS
from report import Report
from rows import ROWS
from servers import ROOT, Failure
from subject import Subject


def machine() -> str:
    name = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    kernel = ".".join(platform.release().split(".")[:2])
    return f"{name[1] if name else platform.machine()}, {os.cpu_count()} cores, Linux {kernel}"


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of {', '.join(ROWS)}; the default is all")
    parser.add_argument("--full", action="store_true", help="measure the rows of the full build instead")
    parser.add_argument("--binary", type=Path, help="the default is to build the static x86-64 one")
    parser.add_argument("--peer", type=Path, metavar="FILE", help="how to run it; see scripts/measure/pinward.toml")
    parser.add_argument("--write", action="store_true", help="put the figures in docs/internals/performance.md")
    options = parser.parse_args()
    rows = FULL_ROWS if options.full else ROWS
    if unknown := set(options.rows) - set(rows):
        parser.error(f"there is no row {unknown.pop()}; choose from {', '.join(rows)}")
    if options.write and (options.peer or options.rows):
        parser.error("--write needs all of the rows, and Pinward itself")
    if options.peer and not options.binary:
        parser.error("--peer needs --binary")
    description = tomllib.loads((options.peer or Path(__file__).with_name("pinward.toml")).read_text("utf-8-sig"))
    build = [str(ROOT / "scripts/build"), "x86-64", "--with", "source", *(["--features", "full"] * options.full)]
    binary = (options.binary or Path(subprocess.check_output(build, text=True).strip())).resolve()
    print(f"{binary}: {binary.stat().st_size:,} bytes, on {machine()}")

    report, loads = Report("full" if options.full else "bench"), []
    # /tmp is often in RAM, where writes are free and are not counted.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        subject = Subject(description, binary, Path(folder))
        for name in options.rows or rows:
            measure, needs = rows[name]
            if not subject.has(*needs):
                print(f"{name} is not measured: it needs the commands and sections {', '.join(needs)}")
                continue
            for figure in measure(subject):
                report.add(*figure)
                loads.append(os.getloadavg()[0])
    load = f"load average {min(loads, default=0):.1f} to {max(loads, default=0):.1f}"
    print(f"Measured at a {load}")
    if options.write:
        report.write(f"Measured with a binary of {binary.stat().st_size:,} bytes, on {machine()}, at a {load}.")
    return int(bool(report.excesses()) and not options.peer)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (Failure, OSError, ValueError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: {error}")
    except KeyError as error:
        sys.exit(f"error: {error} is missing or unknown; compare the peer's file with scripts/measure/pinward.toml")
