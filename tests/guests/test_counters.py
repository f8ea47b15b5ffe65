"""Pulses on the PC's GPIO chips."""

from machine import until
from pinward import counter


def test_each_edge_to_the_active_level_counts_and_the_thread_sleeps_afterwards(pinward, pc, header, either_kernel):
    pinward.start(meter=counter("GPIO4"), gauge=counter("GPIO5", bias="pull-up", active_low=True))
    pinward.wait_for("meter", 0)
    header.drive(4, *[1, 0] * 9, 1)
    header.drive(5, 0, 1, 0, 1)
    pinward.wait_for("meter", 10)
    pinward.wait_for("gauge", 2)
    pinward.do("reload")
    header.drive(4, 0, 1)
    pinward.wait_for("meter", 11)

    def stays_asleep():
        before = pinward.threads()["inputs"]
        pc.sh("sleep 1")
        return pinward.threads()["inputs"] == before

    until("the thread to stay asleep", stays_asleep)


def test_pulses_that_overflow_the_kernels_queue_are_counted(pinward, pc, header):
    pinward.start(meter=counter("GPIO4"))
    pinward.wait_for("meter", 0)
    pc.sh(f"kill -STOP {pinward.pid}")
    for _ in range(5):
        header.drive(4, *[1, 0] * 40)
    pc.sh(f"kill -CONT {pinward.pid}")
    pinward.wait_for("meter", 200)


def test_an_old_kernels_full_queue_is_noticed(pinward, pc, header):
    pinward.template = "old-kernel pinward {}"
    pinward.start(meter=counter("GPIO4"))
    pinward.wait_for("meter", 0)
    pc.sh(f"kill -STOP {pinward.pid}")
    header.drive(4, *[1, 0] * 40)
    pc.sh(f"kill -CONT {pinward.pid}")
    pinward.wait_for("meter", 16)
    assert "GPIO4 may have missed pulses" in pinward.log()


def test_a_bouncing_contact_counts_once(pinward, header, either_kernel):
    pinward.start(gauge=counter("GPIO4", debounce="3s"))
    pinward.wait_for("gauge", 0)
    header.drive(4, 1, 0, 1, 0, 1)
    pinward.wait_for("gauge", 1)


def test_a_line_with_no_interrupt_is_refused(pinward, relays):
    pinward.configure(meter=counter("RELAY3"))
    assert "it has no interrupt, so it cannot count pulses" in pinward.refusal("daemon")
