"""scripts/deploy, against real SSH servers in a BusyBox system of the test's own."""

import hashlib
import json
import os
import random
import subprocess
from pathlib import Path

import pytest

CONFIG = 'board = "sim"\ndevices.pump = { kind = "switch" }\n'
# A bad release: it does all that a good one does, except for one command.
FAULTY = r"""
#include <string.h>
#include <unistd.h>
int main(int count, char **words) {
    for (int i = 1; i < count; i++)
        if (!strcmp(words[i], "daemon")) { %s; }
    return execv("/root/good", words);
}
"""


class Board:
    """A BusyBox system that is reached over SSH."""

    def __init__(self, folder, port, address):
        self.folder = folder
        (folder / "ssh_config").write_text(
            f"Host board\nHostName {address}\nPort {port}\nUser root\nIdentityFile {folder}/key\nIdentitiesOnly yes\n"
            f"IdentityAgent none\nBatchMode yes\nUserKnownHostsFile {folder}/known\nStrictHostKeyChecking accept-new\n"
        )
        self.address = ["-F", folder / "ssh_config", "board"]

    def sh(self, command, data=b""):
        ran = subprocess.run(["ssh", *self.address, command], check=True, input=data, stdout=subprocess.PIPE)
        return ran.stdout.decode().strip()

    def holds(self, path, binary):
        return self.sh(f"md5sum <{path}").startswith(hashlib.md5(binary.read_bytes()).hexdigest())

    def status(self):
        return json.loads(self.sh("pinward status --json"))

    def compile(self, source):
        subprocess.run(["cc", "-xc", "-o", self.folder / "faulty", "-"], input=source.encode(), check=True)
        return self.folder / "faulty"


@pytest.fixture
def board(request, tmp_path, binary):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / "key"], check=True)
    address = f"127.{random.randint(1, 250)}.{random.randint(0, 255)}.1"
    command = [Path(__file__).with_name("board"), tmp_path / "root", binary, address, os.environ["PINWARD_SSHD"]]
    sudo = ["sudo"] if os.geteuid() else []
    with subprocess.Popen(sudo + command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as system:
        assert system.stdout.readline() == "ready\n"
        yield Board(tmp_path, {"openssh": 2222, "dropbear": 2223}[request.param], address)


@pytest.fixture
def deploy(script, board):
    def run(binary, *options, status=0):
        return script("deploy", *board.address, "--binary", binary, "--settle", "1", *options, status=status)

    return run


@pytest.mark.parametrize("board", ["dropbear"], indirect=True)
def test_a_service_is_installed_upgraded_and_rolled_back(board, deploy, binary):
    assert "installed, but not started" in deploy(binary)
    board.sh("mkdir -p .pinward && cat >.pinward/config.toml", CONFIG.encode())
    assert "running, as pid" in deploy(binary)
    board.sh("pinward memory store basil && cp /usr/bin/pinward good")

    # It reports success, with the old daemon still in place.
    idle = board.compile(FAULTY.replace('"daemon"', '"service"') % "return 0")
    assert "Rolled back: the old binary is running" in deploy(idle, "--wait", "2", status=1)
    assert board.holds("/usr/bin/pinward", binary)
    assert board.status()["daemon"]
    assert "basil" in board.sh("pinward memory list")
    assert board.sh("ls -A /usr/bin /tmp").split() == ["/tmp:", "/usr/bin:", "pinward"]


@pytest.mark.parametrize("board", ["openssh"], indirect=True)
def test_a_daemon_that_never_comes_up_or_soon_dies_is_rolled_back(board, deploy, binary, foreign):
    board.sh('''mkdir "it's 50%" && cat >"it's 50%/config.toml"''', CONFIG.encode())
    board.sh("cat >good && chmod +x good", binary.read_bytes())
    restart = """kill $(cat pid); while kill -0 $(cat pid); do sleep 0.1; done
        "my bin/pinward" daemon --home "it's 50%" >log 2>&1 & echo $! >pid"""
    own = ["--to", "my bin/pinward", "--home", "it's 50%", "--restart", restart]
    assert "running, as pid" in deploy(binary, *own)

    assert "No new daemon was ready" in deploy(board.compile(FAULTY % "return 1"), *own, "--wait", "8", status=1)
    assert board.holds("'my bin/pinward'", binary)
    said = deploy(board.compile(FAULTY % "alarm(6)"), *own, "--settle", "6", status=1)
    assert "did not stay up" in said and "the old binary is running" in said

    pid = board.sh("cat pid")
    assert "does not run on this board" in deploy(board.compile("int main() { return 1; }"), *own, status=1)
    assert "is for armv7" in deploy(foreign("armv7"), *own, status=1)
    assert board.holds("'my bin/pinward'", binary)
    assert board.sh("kill -0 $(cat pid) && cat pid") == pid
