"""scripts/checks/shipping runs these tests, and names the programs that they need."""

import os
import struct
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session")
def binary(tmp_path_factory):
    stripped = tmp_path_factory.mktemp("binary") / "pinward"
    subprocess.run(["strip", "-o", stripped, os.environ["PINWARD_BINARY"]], check=True)
    return stripped


@pytest.fixture
def script():
    def run(name, *arguments, status=0):
        command = [ROOT / "scripts" / name, *arguments]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        ran = subprocess.run(command, check=False, text=True, timeout=300, **pipes)
        assert ran.returncode == status, ran.stdout
        return ran.stdout

    return run


@pytest.fixture
def foreign(tmp_path):
    """Makes the headers of a static program for another machine, with no code in it."""

    def make(target):
        machine, wide, cpu = {
            "armv6": (40, False, 6),
            "armv7": (40, False, 10),
            "aarch64": (183, True, None),
            "riscv64gc": (243, True, None),
        }[target]
        path = tmp_path / f"for {target}"
        if wide:
            header = struct.pack("<HHIQQQIHHHHHH", 2, machine, 1, 0, 0, 0, 0, 64, 0, 0, 0, 0, 0)
            path.write_bytes(b"\x7fELF\x02\x01\x01".ljust(16, b"\0") + header)
            return path
        # Tag_CPU_arch is attribute 6, in the one section that follows the empty one.
        attributes = b"A" + struct.pack("<I6sBIBB", 17, b"aeabi", 1, 7, 6, cpu)
        header = struct.pack("<HHIIIIIHHHHHH", 2, machine, 1, 0, 0, 52, 0x5000400, 52, 0, 0, 40, 2, 0)
        section = struct.pack("<10I", 0, 0x70000003, 0, 0, 132, len(attributes), 0, 0, 1, 0)
        path.write_bytes(b"\x7fELF\x01\x01\x01".ljust(16, b"\0") + header + bytes(40) + section + attributes)
        return path

    return make
