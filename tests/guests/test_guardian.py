"""Outputs go safe by themselves when Pinward is killed or hangs. No service runs here, and nobody runs `safe`."""

import json
import statistics

import pytest
from machine import until
from pinward import HOME, level, switch

MS = 1_000_000
BOTH = {"heater": switch("RELAY0"), "pump": switch("RELAY1", active_low=True)}
ONE_RUN = (["low", "high", "low"], ["high", "low", "high"])


def start_both(pinward):
    pinward.start(**BOTH)
    pinward.do("set heater on --for 1h")
    pinward.do("set pump on")


def both_end(relays):
    until("both runs to end", lambda: (relays.history(0), relays.history(1)) == ONE_RUN)


def alerts(pinward):
    return " ".join(alert["text"] for alert in pinward.ask("status")["alerts"])


def test_sigkill_ends_every_run_and_the_guardian_too(pinward, relays, either_kernel):
    start_both(pinward)
    pinward.stop("KILL")
    both_end(relays)
    until("the guardian to end", lambda: not pinward.guardians())
    assert "its guardian has made the board's own outputs safe" in pinward.log()


def test_a_stopped_daemon_s_runs_end_and_it_says_so_when_it_goes_on(pinward, pc, relays, either_kernel):
    pinward.start(**BOTH, lamp=switch("RELAY2", on_start="on"))
    for order in ("lamp off", "heater on --for 1h", "pump on"):
        pinward.do(f"set {order}")
    pc.sh(f"kill -STOP {pinward.pid}")
    both_end(relays)
    # A question that has been waiting is the first thing that the daemon answers.
    pc.sh(f"pinward --json get >/tmp/answer & sleep 1; kill -CONT {pinward.pid}; wait $!")
    answer = json.loads(pc.sh("cat /tmp/answer"))
    assert {answer[device]["value"] for device in BOTH} <= {"off", None}
    for device in BOTH:
        pinward.wait_for(device, "off")
    assert "its guardian made these safe: heater, pump" in alerts(pinward)
    assert (relays.history(0), relays.history(1)) == ONE_RUN
    # It was off by then, so nothing has happened to it that would call for its `on_start`.
    assert relays.history(2) == ["low", "high", "low"]

    pinward.do("set heater on")
    pinward.stop("KILL")
    until("the next run to end", lambda: relays.history(0) == ["low", "high", "low", "high", "low"])


def test_a_run_outlasts_many_leases_while_the_gate_works(pinward, pc, relays):
    start_both(pinward)
    pc.sh("sleep 4")
    assert (relays.history(0), pinward.value("heater"), alerts(pinward)) == (["low", "high"], "on", "")


def test_a_write_that_sticks_the_gate_keeps_no_other_output_on(pinward, pc, relays):
    start_both(pinward)
    relays.set("jam", 0)
    pc.sh("pinward set heater off >/dev/null 2>&1 &")
    until("the pump to stop", lambda: relays.history(1) == ["high", "low", "high"])
    relays.set("jam")
    for device in BOTH:
        pinward.wait_for(device, "off")
    assert relays.history(0)[-1] == "low"


@pytest.mark.parametrize(("signal", "channel"), [("KILL", 5), ("STOP", 6)])
def test_kernel_pwm_and_a_servo_go_to_their_safe_levels(pinward, pc, signal, channel):
    pinward.start(
        lamp=level(f"GPIO2{channel}", active_low=True, frequency=1000), vent=level("GPIO23", servo=True, safe=30)
    )
    pinward.do("set lamp 25")
    pinward.do("set vent 100")
    pc.sh(f"kill -{signal} {pinward.pid}")
    until("the lamp to go out", lambda: pc.pwm(channel) == [(MS, MS), (MS, 750_000), (MS, MS)])
    until("the vent to close", lambda: pc.pwm(3)[-2:] == [(20 * MS, 2 * MS), (20 * MS, 1_300_000)])


def test_the_oom_killer_takes_the_daemon_and_not_the_guardian(pinward, pc, relays):
    pinward.configure(**BOTH)
    # A plain user's guardian cannot ask the kernel to spare it.
    pc.sh("chmod 666 /dev/gpiochip0")
    pinward.as_gardener()
    start_both(pinward)
    pc.sh("echo f >/proc/sysrq-trigger")
    both_end(relays)
    assert f"Killed process {pinward.pid} (pinward)" in pc.sh("dmesg")


@pytest.mark.parametrize("signal", ["KILL", "STOP"])
def test_a_signal_to_the_whole_process_group_misses_the_guardian(pinward, pc, relays, signal):
    pinward.configure(**BOTH)
    pinward.template = "setsid pinward {}"
    pinward.launch()
    pinward.template = "pinward {}"
    pinward.wait_until_ready()
    pinward.do("set heater on")
    pinward.do("set pump on")
    pc.sh(f"kill -{signal} -{pinward.pid}")
    both_end(relays)


def test_a_guardian_that_dies_is_replaced_even_after_an_upgrade_and_no_run_is_disturbed(pinward, pc, relays):
    start_both(pinward)
    pc.sh("mv /bin/pinward /bin/pinward.old && echo 'not a program' >/bin/pinward")
    try:
        for signal in ("KILL", "HUP"):
            (old,) = pinward.guardians()
            pc.sh(f"kill -{signal} {old}")
            until("another guardian", lambda old=old: pinward.guardians() not in ([], [old]))
        assert (relays.history(0), relays.history(1)) == (["low", "high"], ["high", "low"])
        pinward.stop("KILL")
        both_end(relays)
    finally:
        pc.sh("mv /bin/pinward.old /bin/pinward")


def test_sigterm_does_not_end_the_guardian(pinward, pc, relays):
    start_both(pinward)
    (guardian,) = pinward.guardians()
    # Stopped, the daemon cannot start another.
    pc.sh(f"kill -STOP {pinward.pid}; kill -TERM {guardian}")
    both_end(relays)
    assert pinward.guardians() == [guardian]


def test_a_guardian_that_cannot_be_started_raises_an_alert(pinward, pc, relays):
    pinward.configure(**BOTH)
    pinward.template = "unshare -m sh -c 'umount -l /proc && exec pinward {}'"
    pinward.launch()
    pinward.template = "pinward {}"
    pinward.wait_until_ready()
    until("the alert", lambda: "The guardian cannot be started" in alerts(pinward))


def test_nothing_wakes_while_every_output_is_safe(pinward, pc, relays):
    pinward.start(**BOTH)
    pinward.do("set heater on --for 100ms")
    (guardian,) = pinward.guardians()
    assert pc.sh(f"cat /proc/{guardian}/oom_score_adj") == "-1000"

    def switches():
        ours = pinward.threads()
        return ours["guardian"], ours["lease"], pc.sh(f"grep -h ctxt_switches /proc/{guardian}/task/*/status")

    def sleeps():
        before = switches()
        pc.sh("sleep 2")
        return switches() == before

    until("both sides to stay asleep", sleeps)
    assert relays.history(0) == ["low", "high", "low"]


def test_the_next_command_waits_for_a_slow_guardian_to_give_up_the_lines(pinward, pc, relays):
    start_both(pinward)
    relays.set("jam", 0)
    pinward.stop("KILL")
    pc.sh("(sleep 1; echo 0 >/sys/module/relays/parameters/jam) & pinward safe")
    assert (relays.history(0)[-1], relays.history(1)[-1]) == ("low", "high")


def test_a_reload_hands_new_pins_to_the_guardian_and_takes_old_ones_back(pinward, relays):
    pinward.start(heater=switch("RELAY0"), lamp=switch("RELAY2"), fan=switch("RELAY3"))
    pinward.do("set lamp on")
    pinward.configure(
        heater=switch("RELAY0", active_low=True), pump=switch("RELAY1"), door={"kind": "input", "pin": "RELAY2"}
    )
    pinward.do("reload")
    pinward.do("set heater on")
    pinward.do("set pump on")
    pinward.stop("KILL")
    until("the guardian to end", lambda: not pinward.guardians())
    histories = [["low", "high", "low", "high"], ["low", "high", "low"], ["low", "high", "low", "floating"], ["low"]]
    assert [relays.history(line) for line in range(4)] == histories


@pytest.mark.parametrize("signal", ["KILL", "STOP"])
def test_a_command_that_holds_a_pin_with_no_daemon_has_a_guardian_too(pinward, pc, relays, signal):
    pinward.configure(**BOTH)
    pinward.launch("set heater on")
    until("the run", lambda: relays.history(0) == ["low", "high"])
    pc.sh(f"kill -{signal} {pinward.pid}")
    until("the run to end", lambda: relays.history(0) == ["low", "high", "low"])
    if signal == "STOP":
        pc.sh(f"kill -CONT {pinward.pid}")
        until("the command to end", lambda: not pinward.is_running())
        assert "its guardian made these safe: heater" in pinward.log()


def test_the_simulated_board_has_no_guardian(pinward, pc):
    pc.write(f"{HOME}/config.toml", 'board = "sim"\ndevices.pump.kind = "switch"\n')
    pinward.start()
    pinward.do("set pump on")
    assert pinward.guardians() == []


@pytest.mark.benchmark
@pytest.mark.parametrize("signal", ["KILL", "STOP"])
def test_the_time_from_a_signal_to_a_safe_pin(pinward, pc, relays, capsys, signal):
    """Prints the figures of docs/guides/safety.md. Both ends are stamped by the guest's kernel, in its log."""
    pinward.configure(**BOTH)
    times = []
    for run in range(10):
        pinward.start()
        pinward.do("set heater on")
        # Spread over the half second between two renewals of the lease.
        pc.sh(f"usleep {600_000 + run * 50_000}; dmesg -c >/dev/null")
        pc.sh(f"echo signal >/dev/kmsg; kill -{signal} {pinward.pid}; sleep 2")
        until("the run to end", lambda: relays.history(0) == ["low"])
        stamps = [pc.sh(f"dmesg | grep -m 1 '{text}'").strip("[ ").split("]")[0] for text in ("signal", "0 low")]
        times.append((float(stamps[1]) - float(stamps[0])) * 1000)
        pinward.stop("KILL")
    with capsys.disabled():
        print(f"\nSIG{signal}: median {statistics.median(times):.0f} ms, most {max(times):.0f} ms")
