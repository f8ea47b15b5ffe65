"""A GPIO chip that goes while its lines are held, as one on USB can."""

import pytest
from bench import Pc
from pinward import contact, counter, switch


@pytest.fixture
def booted_pc(tmp_path):
    """A guest of its own, since the kernel never gives such a chip's number back."""
    guest = Pc(tmp_path)
    yield guest
    guest.close()


def test_its_inputs_are_unknown_its_outputs_fail_and_the_rest_go_on(pinward, header, relays):
    door = contact("GPIO4", bias="pull-up")
    pinward.start(door=door, meter=counter("GPIO5"), lamp=switch("GPIO17"), pump=switch("RELAY0"))
    pinward.wait_for("door", "on")
    pinward.wait_for("meter", 0)
    header.remove()
    pinward.wait_for("door", None)
    pinward.wait_for("meter", None)
    assert "GPIO17: its GPIO chip failed" in pinward.refusal("set lamp on")
    pinward.do("set pump on")
    assert relays.history(0) == ["low", "high"]
