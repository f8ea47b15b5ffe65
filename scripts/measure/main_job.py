"""The main job: requests over Mosquitto pass a refusing primary, reach a fallback over TLS, and are carried out."""

import json
import ssl
import subprocess
from collections.abc import Callable
from contextlib import AbstractContextManager, closing
from pathlib import Path

from mqtt_client import MqttClient
from servers import HOST, Failure, Json, Model, mosquitto, refusing_port

CONFIG = """
node = "check"
board = "sim"
[[providers]]
name = "openai"
url = "http://{host}:{primary}/v1"
[[providers]]
name = "custom"
url = "https://{host}:{fallback}/v1"
ca_file = "ca.pem"
[mqtt]
url = "mqtt://{host}:{broker}"
[devices.pump]
kind = "switch"
max_on = "1h"
"""
NOTE = "the spare key is under the blue pot"


def certified(folder: Path, host: str) -> tuple[ssl.SSLContext, str]:
    """A server's side of TLS, and the certificate that its clients are to trust."""
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    options = "-x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 2 -subj /CN=model"
    options += f" -addext subjectAltName=IP:{host} -addext basicConstraints=CA:false"
    command = ["openssl", "req", *options.split(), "-keyout", str(key), "-out", str(certificate)]
    subprocess.run(command, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return context, certificate.read_text()


def run(folder: Path, daemon: Callable[[dict[str, str]], AbstractContextManager[object]], host: str = HOST) -> None:
    """`daemon` runs Pinward with the given files in its home. It reaches this machine's loopback as `host`."""
    tls, certificate = certified(folder, host)
    with (
        Model({}, tls) as model,
        refusing_port() as primary,
        mosquitto(folder) as broker,
        closing(MqttClient(broker, "pinward/check/")) as heard,
    ):

        def ask(text: str, tool: str, /, **arguments: str) -> Json:
            model.tool = {"name": tool, "arguments": arguments}
            heard.publish("ask", json.dumps({"id": tool, "conversation": tool, "text": text}))
            reply = dict(json.loads(heard.expect("reply", f'"id":"{tool}"')))
            if reply.get("via") != "custom":
                raise Failure(f"the fallback did not answer {text!r}: {reply}")
            return reply

        config = CONFIG.format(host=host, primary=primary, fallback=model.server_port, broker=broker)
        with daemon({"config.toml": config, "ca.pem": certificate}):
            heard.expect("status", "online")
            heard.expect("device/pump/state", "off")
            reply = ask("The tomatoes look thirsty, so get the pump going", "device_set", device="pump", value="on")
            if [action["ok"] for action in reply["actions"]] != [True]:
                raise Failure(f"the pump was not switched: {reply}")
            heard.expect("device/pump/state", "on")
            ask(f"Something to keep in mind: {NOTE}", "memory_store", text=NOTE)
            reply = ask("I am locked out, any ideas?", "memory_recall", query="spare keys")
            if NOTE not in reply["reply"]:
                raise Failure(f"the note was not recalled: {reply}")
