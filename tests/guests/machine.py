"""A Linux guest in QEMU, with a shell on its console and by default no network beyond itself."""

import base64
import json
import os
import re
import select
import shutil
import socket
import subprocess
import time
from pathlib import Path

RIG = Path(__file__).parent / "rig"
# Only a failing test waits this long, so it can allow for a very busy host.
PATIENCE = 90
# Where a guest that has a network finds the host's 127.0.0.1.
HOST = "127.0.2.2"


def setting(name):
    if name not in os.environ:
        raise RuntimeError(f"{name} is not set; run these tests with scripts/guests")
    return Path(os.environ[name])


def prepared(name):
    """A folder that rig/prepare.sh has filled."""
    return setting("PINWARD_GUESTS") / name


def until(what, attempt):
    """Repeats `attempt` until it returns something true, and returns that."""
    end = time.monotonic() + PATIENCE
    while not (result := attempt()):
        assert time.monotonic() < end, f"gave up waiting for {what}"
        time.sleep(0.05)
    return result


def output_of(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def network_options(card):
    """For a guest that will `join_host`. `card` is QEMU's device, with its own options."""
    return ["-netdev", f"user,id=host,ipv6=off,net=127.0.2.0/24,host={HOST}", "-device", f"{card},netdev=host"]


class Initrd:
    """The files that a guest boots from."""

    def __init__(self, folder, kernel):
        self.root, self.kernel, self.order = folder / "root", kernel, []
        for name in ("bin", "dev", "etc", "modules", "proc", "sys", "tmp", "www/cgi-bin"):
            (self.root / name).mkdir(parents=True)
        shutil.copy(RIG / "init", self.root)
        shutil.copy(RIG / "model", self.root / "www/cgi-bin")
        shutil.copy(kernel / "bin/busybox", self.root / "bin")

    def add_program(self, path, name):
        shutil.copy(path, self.root / "bin" / name)

    def add_native_program(self, path, name):
        """A program of the host's, with the libraries that it needs."""
        output_of("strip", "-o", self.root / "bin" / name, path)
        libraries = subprocess.run(["ldd", path], check=False, capture_output=True, text=True).stdout
        for library in re.findall(r"/(\S+) \(0x", libraries):
            (self.root / library).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(f"/{library}", self.root / library)

    def add_module(self, path, load=True):
        shutil.copy(path, self.root / "modules")
        if load and path.name not in self.order:
            self.order.append(path.name)

    def add_kernel_modules(self, *names):
        (release,) = os.listdir(self.kernel / "lib/modules")
        steps = output_of("modprobe", "-C", os.devnull, "-d", self.kernel, "-S", release, "-D", "-a", *names)
        for path in re.findall(r"^insmod (\S+)", steps, re.MULTILINE):
            self.add_module(Path(path))

    def boot_options(self, command_line):
        (self.root / "modules/order").write_text("".join(f"{name}\n" for name in self.order))
        archive = self.root.with_name("initrd")
        pack = "find . | cpio -o -H newc -R 0:0 --quiet"
        with archive.open("wb") as file:
            subprocess.run(pack, shell=True, check=True, cwd=self.root, stdout=file)
        (image,) = self.kernel.glob("boot/vmlinuz-*")
        # On a busy host, x86's check of its timer can fail and end the boot.
        command_line += " panic=-1 quiet loglevel=1 cryptomgr.notests no_timer_check"
        return ["-kernel", image, "-initrd", archive, "-append", command_line]


class Machine:
    """A running guest."""

    def __init__(self, architecture, options):
        qemu = prepared("qemu")
        ours, theirs = socket.socketpair()
        ours.settimeout(PATIENCE)
        command = [qemu / f"usr/bin/qemu-system-{architecture}", *options]
        command += ["-L", qemu / "usr/share/qemu", "-L", qemu / "usr/share/seabios"]
        # With no KVM, the guests behave alike on every host.
        command += ["-accel", "tcg", "-display", "none", "-nic", "none", "-no-reboot", "-serial", "stdio"]
        command += ["-chardev", f"socket,id=qmp,fd={theirs.fileno()}", "-mon", "qmp,mode=control"]
        libraries = f"{qemu}/usr/lib/x86_64-linux-gnu:{qemu}/lib/x86_64-linux-gnu"
        self.process = subprocess.Popen(
            command,
            env={**os.environ, "LD_LIBRARY_PATH": libraries},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pass_fds=[theirs.fileno()],
        )
        theirs.close()
        self.monitor, self.events, self.unread = ours.makefile("rw"), [], b""
        try:
            print(self._answer()[1])
            self.monitor.readline()
            self.qmp("qmp_capabilities")
        except BaseException:
            self.close()
            raise

    def close(self):
        self.process.kill()
        self.process.communicate()

    def _answer(self):
        console = self.process.stdout.fileno()
        while not (end := re.search(rb"<<(\d+)>>\r?\n", self.unread)):
            more = os.read(console, 65536) if select.select([console], [], [], PATIENCE)[0] else b""
            if not more:
                # Whatever it said later would be taken for the answer to the next command.
                self.process.kill()
                raise RuntimeError(f"the guest hung or ended, after saying: {self.unread.decode(errors='replace')}")
            self.unread += more
        text, self.unread = self.unread[: end.start()], self.unread[end.end() :]
        return int(end[1]), text.decode(errors="replace").replace("\r", "").strip()

    def run(self, command):
        """Runs one line of shell, and returns its exit status and output."""
        self.process.stdin.write(f"{command}\n".encode())
        self.process.stdin.flush()
        status, text = self._answer()
        print(f"$ {command[:200]}\n{text}".strip())
        return status, text

    def sh(self, command):
        status, text = self.run(command)
        assert status == 0, f"`{command}` ended with {status}: {text}"
        return text

    def join_host(self):
        """The guest gives up its own loopback for this, and has no address or route outside the loopback range."""
        self.sh("ip link set lo down && ip address flush dev lo")
        self.sh("echo 1 >/proc/sys/net/ipv4/conf/eth0/route_localnet")
        self.sh("ip address add 127.0.2.15/24 dev eth0 && ip link set eth0 up")

    def wait_for(self, condition):
        until(f"`{condition}`", lambda: self.run(condition)[0] == 0)

    def write(self, path, text):
        self.sh(f"echo {base64.b64encode(text.encode()).decode()} | base64 -d >{path}")

    def logged(self, prefix):
        """The rest of each line in the kernel's log that starts with `prefix`."""
        return re.findall(rf"\] {prefix} (.*)", self.sh("dmesg"))

    def qmp(self, command, **arguments):
        print(json.dumps({"execute": command, "arguments": arguments}), file=self.monitor, flush=True)
        while "event" in (reply := json.loads(self.monitor.readline())):
            self.events.append(reply["event"])
        assert "error" not in reply, reply
        return reply["return"]
