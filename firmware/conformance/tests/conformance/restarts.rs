use pinward_conformance::requests::*;
use pinward_conformance::{Host, Target, Wave, ms, on_every_target};
use pinward_wire::{Refusal, Request};
use simboard::Level::{Floating, High, Low};
use simboard::{Kind, Model};

use crate::assert_near;

on_every_target!(
    a_reset_forgets_the_session_and_the_claims,
    a_hang_restarts_the_firmware,
    a_hang_with_interrupts_off_resets_the_chip,
);

const PUMP: u8 = 7;
const IDLE_RELAY: u8 = 4;
const FAN: u8 = 3;
const VENT: u8 = 8;

fn start_everything(host: &mut Host) {
    host.open();
    for request in [
        relay(IDLE_RELAY),
        pwm(FAN, 0),
        drive(FAN, 50),
        servo(VENT, 1000, 2000),
        switch(PUMP),
    ] {
        host.order(request);
    }
    host.order(drive(PUMP, 100));
}

#[track_caller]
fn assert_all_let_go(host: &Host) {
    assert_eq!(
        (host.levels(PUMP), host.levels(IDLE_RELAY)),
        (vec![Low, High, Floating], vec![High, Floating])
    );
    for pin in [FAN, VENT] {
        assert_eq!(host.board.level(pin), Floating, "pin {pin}");
    }
}

/// Also shows that no timer has kept a pin from before.
#[track_caller]
fn assert_fresh_and_working(host: &mut Host, target: Target) {
    host.expect_start(target);
    assert_all_let_go(host);
    // The bootloader blinks it.
    assert_eq!(host.board.level(13), Floating);
    host.expect_refusal(drive(PUMP, 100), Refusal::Stale);
    host.open();
    host.expect_refusal(drive(PUMP, 100), Refusal::NotClaimed);

    let since = host.board.now();
    for request in [relay(FAN), relay(VENT), servo(2, 1500, 2000), Request::Safe] {
        host.order(request);
    }
    assert_near!(
        Wave::measure(host, 2, ms(70)).pulses[0].as_micros(),
        1500,
        20
    );
    host.keep_alive(ms(400));
    for pin in [FAN, VENT] {
        let levels = host
            .board
            .history(pin)
            .into_iter()
            .filter(|&(at, _)| at > since)
            .map(|(_, level)| level);
        assert_eq!(levels.collect::<Vec<_>>(), [High], "pin {pin}");
    }
}

fn a_reset_forgets_the_session_and_the_claims(target: Target) {
    let mut host = Host::connect(target, target.setup());
    start_everything(&mut host);
    host.board.press_reset();
    assert_fresh_and_working(&mut host, target);
}

/// Returns how many times the hardware watchdog reset the chip before the outputs were let go.
fn hang(host: &mut Host, interrupts_on: bool) -> usize {
    start_everything(host);
    let (hung, resets) = (host.board.now(), host.board.count(Kind::WatchdogReset));
    host.board.hang(interrupts_on);
    host.stay_silent(ms(300));
    assert_all_let_go(host);
    assert_near!(
        host.changed_at(PUMP) - hung,
        if interrupts_on { ms(154) } else { ms(256) },
        ms(5)
    );
    host.board.count(Kind::WatchdogReset) - resets
}

fn a_hang_restarts_the_firmware(target: Target) {
    let mut host = Host::connect(target, target.setup());
    assert_eq!(hang(&mut host, true), 0);
    assert_fresh_and_working(&mut host, target);
}

fn a_hang_with_interrupts_off_resets_the_chip(target: Target) {
    let mut host = Host::connect(target, target.setup());
    assert_eq!(hang(&mut host, false), 1);
    assert_fresh_and_working(&mut host, target);
}

#[test]
fn an_old_nano_recovers_from_a_hang() {
    for target in [Target::RustOnUno, Target::SketchOnUno] {
        let mut host = Host::connect(target, target.setup_on(Model::OldNano));
        assert_eq!(hang(&mut host, true), 0);
        assert_fresh_and_working(&mut host, target);
    }
}

/// Its bootloader cannot recover from a watchdog reset, so the most that can be asked is that nothing is left on.
#[test]
fn an_old_nano_that_hangs_with_interrupts_off_lets_go_of_its_outputs() {
    for target in [Target::RustOnUno, Target::SketchOnUno] {
        let mut host = Host::connect(target, target.setup_on(Model::OldNano));
        assert!(hang(&mut host, false) > 0);
        host.stay_silent(ms(500));
        assert_all_let_go(&host);
    }
}
