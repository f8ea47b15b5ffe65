"""Home Assistant's own core and MQTT integration, in this process, discovering a real Pinward on a real Mosquitto."""

import asyncio
import json
import logging
import socket
import subprocess
import sys
import tempfile
from pathlib import Path
from types import MappingProxyType

from homeassistant import bootstrap, config_entries, core, loader
from homeassistant.auth import auth_manager_from_config
from homeassistant.setup import async_setup_component

DEVICES = """
pump = { kind = "switch" }
lamp = { kind = "switch", class = "light" }
blower = { kind = "switch", class = "fan" }
bolt = { kind = "switch", class = "lock" }
hatch = { kind = "switch", class = "door" }
tap = { kind = "switch", class = "valve" }
mixer = { kind = "level" }
grow = { kind = "level", class = "light" }
fan = { kind = "level", class = "fan" }
vent = { kind = "level", class = "window" }
drip = { kind = "level", class = "valve" }
feeder = { kind = "pulse", min_off = "1h" }
garage = { kind = "pulse", class = "garage_door", feedback = "contact", min_off = "1h" }
contact = { kind = "input", class = "door" }
air = { kind = "sensor", class = "temperature", unit = "°C", sim_value = 21.5 }
odd = { kind = "sensor", class = "moisture", unit = "counts" }
cellar = { kind = "sensor", unit = "°C", sim_value = 18 }
damp = { kind = "sensor", class = "humidity", unit = "%", sim_value = 50 }
mat = { kind = "switch" }
fridge = { kind = "switch" }
mister = { kind = "switch" }
up = { kind = "switch" }
down = { kind = "switch" }
top = { kind = "input" }
bottom = { kind = "input" }
"""

CONTROLS = """
target = { kind = "number", min = 0, max = 30, step = 0.5, initial = 18, unit = "°C" }
offset = { kind = "number" }
season = { kind = "mode", options = ["summer", "Winter"] }
fermenter = { kind = "climate", sensor = "cellar", heat = "mat", cool = "fridge", min = 1, max = 28 }
fog = { kind = "climate", sensor = "damp", heat = "mister" }
meter = { kind = "counter", per_unit = 450, unit = "L" }
[devices.coop]
kind = "cover"
class = "door"
open = "up"
close = "down"
open_stop = "top"
closed_stop = "bottom"
travel = "20s"
"""

# The entity, a service with its data, and then the device's value and the entity's state.
USES = [
    ("switch.pump", "turn_on", {}, "on", "on"),
    ("light.lamp", "turn_on", {}, "on", "on"),
    ("fan.blower", "turn_on", {}, "on", "on"),
    ("lock.bolt", "lock", {}, "on", "locked"),
    ("lock.bolt", "unlock", {}, "off", "unlocked"),
    ("cover.hatch", "open_cover", {}, "on", "open"),
    ("cover.hatch", "close_cover", {}, "off", "closed"),
    ("valve.tap", "open_valve", {}, "on", "open"),
    ("number.mixer", "set_value", {"value": 30}, 30, "30"),
    ("light.grow", "turn_on", {"brightness_pct": 40}, 40, "on"),
    ("light.grow", "turn_off", {}, 0, "off"),
    ("fan.fan", "set_percentage", {"percentage": 60}, 60, "on"),
    ("cover.vent", "set_cover_position", {"position": 25}, 25, "open"),
    ("cover.vent", "close_cover", {}, 0, "closed"),
    ("valve.drip", "set_valve_position", {"position": 70}, 70, "open"),
    ("number.target", "set_value", {"value": 19.5}, 19.5, "19.5"),
    ("number.offset", "set_value", {"value": -1.25}, -1.25, "-1.25"),
    ("select.season", "select_option", {"option": "Winter"}, "Winter", "Winter"),
]


class Complaints(logging.Handler):
    def __init__(self):
        super().__init__(logging.WARNING)
        self.lines = []

    def emit(self, record):
        self.lines.append(record.getMessage())


async def until(what, holds):
    for _ in range(1200):
        if holds():
            return
        await asyncio.sleep(0.05)
    raise AssertionError(f"gave up waiting for {what}")


async def start_home_assistant(folder, port):
    (folder / "configuration.yaml").write_text("")
    hass = core.HomeAssistant(str(folder))
    hass.config.skip_pip = True
    loader.async_setup(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, {})
    await bootstrap.async_load_base_functionality(hass)
    hass.auth = await auth_manager_from_config(hass, [], [])
    # Its web server is not needed, and must not listen.
    hass.config.components.update({"http", "file_upload", "websocket_api"})
    assert await async_setup_component(hass, "homeassistant", {})
    await hass.async_start()
    entry = config_entries.ConfigEntry(
        domain="mqtt",
        title="test",
        data={"broker": "127.0.0.1", "port": port},
        options={},
        source="user",
        version=1,
        minor_version=2,
        unique_id=None,
        discovery_keys=MappingProxyType({}),
        subentries_data=None,
    )
    await hass.config_entries.async_add(entry)
    assert entry.state is config_entries.ConfigEntryState.LOADED
    return hass


class Dashboard:
    """The node's entities, as a person sees and uses them. A name is like `switch.pump`."""

    def __init__(self, hass):
        self.hass = hass

    def find(self, name):
        return self.hass.states.get(name.replace(".", ".hut_"))

    def state(self, name):
        found = self.find(name)
        return found and found.state

    async def becomes(self, name, wanted, **attributes):
        def holds():
            return self.state(name) == wanted and all(
                self.find(name).attributes.get(k) == v for k, v in attributes.items()
            )

        try:
            await until(f"{name} to be {wanted} {attributes}", holds)
        except AssertionError as error:
            raise AssertionError(f"it is {self.find(name)}") from error

    async def use(self, name, service, **data):
        await until(name, lambda: self.state(name) not in (None, "unavailable"))
        data["entity_id"] = self.find(name).entity_id
        await self.hass.services.async_call(name.split(".")[0], service, data, blocking=True)


async def check_thermostat(becomes, use, pinward):
    name = "climate.fermenter"
    await becomes(
        name, "off", hvac_modes=["off", "auto"], current_temperature=18, hvac_action="off", min_temp=1, max_temp=28
    )
    await use(name, "set_temperature", temperature=19.5)
    await becomes(name, "auto", temperature=19.5, hvac_action="heating")
    await becomes("switch.mat", "on")
    for reading, shown, action in [("19.6", 19.6, "idle"), ("23", 23, "cooling"), ("unknown", None, "idle")]:
        pinward("sim", "cellar", reading)
        await becomes(name, "auto", current_temperature=shown, hvac_action=action)
    await use(name, "set_hvac_mode", hvac_mode="off")
    await becomes(name, "off", temperature=None, hvac_action="off")
    await use(name, "turn_on")
    await becomes(name, "auto", temperature=19.5)


async def check_humidity(becomes, use):
    await becomes("switch.fog_control", "off")
    await use("number.fog", "set_value", value=80)
    await becomes("number.fog", "80", unit_of_measurement="%", min=0, max=100)
    for service, setpoint, state in [("turn_off", "unknown", "off"), ("turn_on", "80", "on")]:
        await use("switch.fog_control", service)
        await becomes("number.fog", setpoint)
        await becomes("switch.fog_control", state)
        await becomes("switch.mister", state)


async def check_cover(becomes, use, pinward):
    name = "cover.coop"
    await becomes(name, "unknown", device_class="door")
    pinward("sim", "bottom", "on")
    await becomes(name, "closed", current_position=0)
    await use(name, "set_cover_position", position=15)
    await becomes(name, "opening")
    pinward("sim", "bottom", "off")
    await becomes(name, "open", current_position=15)
    await use(name, "open_cover")
    await becomes(name, "opening")
    await use(name, "stop_cover")
    await becomes(name, "open")
    assert 15 <= pinward("get", "coop")["coop"]["value"] < 100
    await becomes("switch.up", "off")
    await use(name, "close_cover")
    await becomes(name, "closing")
    pinward("sim", "bottom", "on")
    await becomes(name, "closed", current_position=0)
    # Someone lifts it by hand.
    pinward("sim", "bottom", "off")
    await becomes(name, "unknown")
    pinward("sim", "top", "on")
    await becomes(name, "open", current_position=100)


async def check_counter(dashboard, pinward):
    total = {"state_class": "total_increasing", "device_class": "water", "unit_of_measurement": "L"}
    await dashboard.becomes("sensor.meter", "0", **total)
    litres = 0

    def has_a_rate():
        nonlocal litres
        litres += 1
        pinward("sim", "meter", str(litres))
        return float(dashboard.state("sensor.meter_rate")) > 0

    await until("water to flow", has_a_rate)
    await dashboard.becomes("sensor.meter", str(litres), **total)
    await dashboard.becomes("sensor.meter_today", str(litres), **total)
    await dashboard.becomes("sensor.meter_rate", "0", device_class="volume_flow_rate", unit_of_measurement="L/min")


async def check(hass, pinward, config, daemon):
    dashboard = Dashboard(hass)
    state, becomes, use = dashboard.state, dashboard.becomes, dashboard.use
    for name, service, data, value, shown in USES:
        await use(name, service, **data)
        await becomes(name, shown)
        device = name.split(".")[1]
        await until(f"{device} to be {value}", lambda d=device, v=value: pinward("get", d)[d]["value"] == v)
    for name, service in [("button.feeder", "press"), ("cover.garage", "open_cover")]:
        await use(name, service)
        device = name.split(".")[1]
        await until(f"{device} to be pressed", lambda d=device: f"{d}: pressed" in daemon.read_text())

    await becomes("sensor.air", "21.5")
    assert dashboard.find("sensor.air").attributes["device_class"] == "temperature"
    pinward("sim", "air", "unknown")
    pinward("sim", "odd", "512")
    pinward("sim", "contact", "on")
    for name, wanted in [("sensor.air", "unknown"), ("sensor.odd", "512"), ("cover.garage", "open")]:
        await becomes(name, wanted)
    await becomes("binary_sensor.contact", "on")

    await check_thermostat(becomes, use, pinward)
    await check_humidity(becomes, use)
    await check_cover(becomes, use, pinward)
    await check_counter(dashboard, pinward)

    await use("text.ask", "set_value", value="mixer 55%")
    await becomes("sensor.reply", "✓ mixer: 55%")
    await use("text.ask", "set_value", value="/devices")
    await until("a long reply", lambda: len(state("sensor.reply")) > 240)
    await use("button.emergency_stop", "press")
    await becomes("binary_sensor.stopped", "on")
    await becomes("switch.pump", "off")

    config.write_text(config.read_text().replace('pump = { kind = "switch" }', "").replace(CONTROLS, ""))
    pinward("reload")
    for name in [
        "switch.pump",
        "number.target",
        "select.season",
        "climate.fermenter",
        "cover.coop",
        "sensor.meter_rate",
    ]:
        await becomes(name, None)
    return becomes


async def main(binary, folder):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    config, log = folder / "config.toml", folder / "log"
    config.write_text(
        f'node = "hut"\nboard = "sim"\nmqtt.url = "mqtt://127.0.0.1:{port}"\n[devices]{DEVICES}{CONTROLS}'
    )
    command = [binary, "--home", folder, "--json"]

    def pinward(*words):
        return json.loads(subprocess.run([*command, *words], capture_output=True, check=True).stdout)

    complaints = Complaints()
    logging.getLogger("homeassistant.components").addHandler(complaints)
    broker = await asyncio.create_subprocess_exec("mosquitto", "-p", str(port), stderr=subprocess.DEVNULL)
    daemon = await asyncio.create_subprocess_exec(*command, "daemon", stderr=log.open("w"))
    try:
        await until("the daemon", lambda: pinward("status").get("mqtt", {}).get("connected"))
        hass = await start_home_assistant(folder, port)
        try:
            becomes = await check(hass, pinward, config, log)
            daemon.kill()
            await becomes("light.lamp", "unavailable")
            assert complaints.lines == []
        finally:
            print(*complaints.lines, sep="\n")
            await hass.async_stop()
    finally:
        for process in (daemon, broker):
            if process.returncode is None:
                process.kill()
            await process.wait()
    print("Home Assistant found, used and dropped the entities, and logged no warning.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(sys.argv[1], Path(scratch)))
