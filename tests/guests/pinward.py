"""The real binary in a guest, used as a person would use it."""

import itertools
import json

from machine import until

HOME = "/tmp/home"
# rig/model, in the guest.
PROVIDER = {"name": "custom", "url": "http://127.0.0.1/cgi-bin/model", "model": "script", "timeout": "1m"}
CONVERSATIONS = itertools.count()


def toml(table):
    return "".join(f"{key} = {json.dumps(value)}\n" for key, value in table.items())


def switch(pin, **keys):
    return {"kind": "switch", "pin": pin, **keys}


def level(pin, **keys):
    return {"kind": "level", "pin": pin, **keys}


def contact(pin, **keys):
    return {"kind": "input", "pin": pin, **keys}


def counter(pin, **keys):
    return {"kind": "counter", "pin": pin, **keys}


def sensor(driver, **keys):
    return {"kind": "sensor", "driver": driver, **keys}


class Pinward:
    """Runs the `pinward` command in a guest."""

    def __init__(self, guest, board):
        self.guest, self.board, self.pid = guest, board, None
        # How the shell runs a command, such as for another user.
        self.template = "pinward {}"
        guest.sh(f"rm -rf {HOME} && mkdir {HOME}")

    def configure(self, board=None, hardware=None, **devices):
        text = toml({"board": board or self.board}) + f'autonomy.level = "full"\n[[providers]]\n{toml(PROVIDER)}'
        text += f"[hardware]\n{toml(hardware)}" if hardware else ""
        text += "".join(f"[devices.{name}]\n{toml(keys)}" for name, keys in devices.items())
        self.guest.write(f"{HOME}/config.toml", text)

    def as_gardener(self):
        self.guest.sh(f"chown -R gardener {HOME}")
        self.template = "su gardener -c 'exec pinward {}'"

    def run(self, arguments):
        return self.guest.run(self.template.format(arguments))

    def do(self, arguments):
        return self.guest.sh(self.template.format(arguments))

    def ask(self, arguments):
        return json.loads(self.guest.sh(f"{self.template.format(f'--json {arguments}')} 2>/tmp/errors"))

    def refusal(self, arguments):
        status, text = self.run(arguments)
        assert status in (1, 2), f"it ended with {status}: {text}"
        return text

    def value(self, device):
        return self.ask(f"get {device}")[device]["value"]

    def read_pin(self, pin):
        """Has the model call gpio_read, and returns the reply."""
        return self.call_tool("gpio_read", pin=pin)["reply"]

    def write_pin(self, pin, value):
        assert self.call_tool("gpio_write", pin=pin, value=value)["actions"][0]["ok"]

    def call_tool(self, name, **arguments):
        self.guest.write("/tmp/call", json.dumps({"name": name, "arguments": json.dumps(arguments)}))
        # The scripted model takes any earlier call in a conversation for this one's.
        return self.ask(f"agent --conversation c{next(CONVERSATIONS)} -m 'please use your tool'")

    def wait_for(self, device, value):
        until(f"{device} to be {value}", lambda: self.value(device) == value)

    def launch(self, arguments="daemon"):
        self.pid = int(self.guest.sh(f"{self.template.format(arguments)} >/tmp/log 2>&1 & echo $!"))

    def wait_until_ready(self):
        def ready():
            assert self.is_running(), f"the daemon ended: {self.log()}"
            return self.ask("status")["daemon"]

        until("the daemon", ready)

    def start(self, **config):
        if config:
            self.configure(**config)
        self.launch()
        self.wait_until_ready()

    def is_running(self):
        return self.guest.run(f"grep -qs '^State:.[^Z]' /proc/{self.pid}/status")[0] == 0

    def stop(self, signal="TERM"):
        """Returns the daemon's exit status."""
        self.guest.run(f"kill -{signal} {self.pid}")
        until("the daemon to end", lambda: not self.is_running())
        status, _ = self.guest.run(f"wait {self.pid}")
        self.pid = None
        return status

    def kill_with_its_guardian(self):
        """As when a whole container is killed. Stopped first, the daemon cannot start another."""
        (guardian,) = self.guardians()
        self.guest.sh(f"kill -STOP {self.pid} && kill -KILL {guardian} {self.pid}")
        self.stop("KILL")
        until("the guardian to end", lambda: not self.guardians())

    def log(self):
        return self.guest.sh("cat /tmp/log")

    def threads(self):
        """Each of the daemon's threads by name, with how often it has gone to sleep."""
        words = self.guest.sh(f"awk '/^(Name|voluntary)/ {{ print $2 }}' /proc/{self.pid}/task/*/status").split()
        return dict(zip(words[::2], map(int, words[1::2]), strict=True))

    def guardians(self):
        """The process id of each that is running."""
        return self.guest.run("grep -l '(pin-guardian) [^Z]' /proc/[0-9]*/stat 2>/dev/null | cut -d/ -f3")[1].split()

    def finish(self):
        if self.pid:
            self.stop("KILL")
        until("the guardian to end", lambda: not self.guardians())
        self.guest.run("cat /tmp/log /tmp/errors 2>/dev/null; rm -f /tmp/log /tmp/errors")
