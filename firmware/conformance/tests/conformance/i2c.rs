use pinward_conformance::requests::*;
use pinward_conformance::{Host, Target, on_every_target};
use pinward_wire::{Bias, I2cBytes, Refusal, Reply};
use simboard::Kind;
use simboard::Level::{Floating, High, Low};

on_every_target!(
    registers_are_read_and_written,
    an_absent_device_is_told_from_a_present_one,
    a_refused_byte_is_told_from_a_refused_address,
    a_stuck_bus_is_a_fault_that_passes,
    the_bus_never_takes_a_claimed_pin,
);

const SENSOR: u8 = 0x76;

fn with_sensor(target: Target) -> Host {
    let host = Host::in_session(target);
    host.board.attach_i2c(SENSOR, &Vec::from_iter(100..200));
    host
}

fn read(bytes: impl IntoIterator<Item = u8>) -> Reply {
    Reply::I2c(I2cBytes::from_iter(bytes))
}

fn registers_are_read_and_written(target: Target) {
    let mut host = with_sensor(target);
    assert_eq!(host.ask(i2c(SENSOR, &[5], 1)), read([105]));
    assert_eq!(host.ask(i2c(SENSOR, &[], 2)), read([106, 107]));
    assert_eq!(host.ask(i2c(SENSOR, &[10], 32)), read(110..142));

    // The longest frame there is.
    let write: Vec<_> = [40].into_iter().chain(0..31).collect();
    assert_eq!(host.ask(i2c(SENSOR, &write, 0)), read([]));
    let written = host.board.events().into_iter().map(|event| event.kind);
    let expected = (0..31).map(|value| Kind::I2c {
        address: SENSOR,
        register: 40 + value,
        value,
    });
    assert!(
        written
            .filter(|kind| matches!(kind, Kind::I2c { .. }))
            .eq(expected)
    );
    assert_eq!(host.ask(i2c(SENSOR, &[40], 31)), read(0..31));
}

fn an_absent_device_is_told_from_a_present_one(target: Target) {
    let mut host = with_sensor(target);
    for (write, count) in [(&[][..], 0), (&[1], 0), (&[], 1), (&[1], 1)] {
        host.expect_refusal(i2c(SENSOR + 1, write, count), Refusal::AddressNack);
        assert_eq!(host.ask(i2c(SENSOR, &[], 0)), read([]));
    }
    host.expect_refusal(i2c(SENSOR | 0x80, &[], 0), Refusal::OutOfRange);
    host.expect_refusal(i2c(SENSOR, &[], 33), Refusal::OutOfRange);
}

fn a_refused_byte_is_told_from_a_refused_address(target: Target) {
    let mut host = with_sensor(target);
    host.board.protect_i2c(SENSOR);
    host.expect_refusal(i2c(SENSOR, &[3, 1], 0), Refusal::DataNack);
    host.expect_refusal(i2c(SENSOR, &[3, 1], 1), Refusal::DataNack);
    assert_eq!(host.ask(i2c(SENSOR, &[3], 1)), read([103]));
}

fn a_stuck_bus_is_a_fault_that_passes(target: Target) {
    let mut host = with_sensor(target);
    let [sda, scl] = target.sda_and_scl();
    for line in [scl, sda] {
        host.board.set_input(line, Low);
        host.expect_refusal(i2c(SENSOR, &[0], 1), Refusal::BusFault);
        host.board.set_input(line, Floating);
        assert_eq!(host.ask(i2c(SENSOR, &[0], 1)), read([100]));
    }
    // It tried to clock the device free, and never drove against it.
    assert_eq!(
        (host.levels(scl), host.levels(sda)),
        ([Low, Floating].repeat(9), vec![])
    );
}

fn the_bus_never_takes_a_claimed_pin(target: Target) {
    let mut host = with_sensor(target);
    let [sda, scl] = target.sda_and_scl();
    host.order(input(scl, Bias::None, 0));
    host.expect_refusal(i2c(SENSOR, &[], 0), Refusal::Busy);
    host.open();
    assert_eq!(host.ask(i2c(SENSOR, &[], 0)), read([]));
    host.order(relay(sda));
    host.expect_refusal(i2c(SENSOR, &[], 0), Refusal::Busy);
    assert_eq!(host.levels(sda), [High]);
}
