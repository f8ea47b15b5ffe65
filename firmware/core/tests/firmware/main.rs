//! What a simulated board is too slow or too well-behaved to show: exact times, wrapping numbers, the order of steps,
//! and faults. `firmware/conformance` covers the protocol itself.

#![cfg(test)]
#![allow(clippy::indexing_slicing)]

mod bench;
mod counters;
mod fuzz;
#[allow(dead_code, reason = "frames are not text")]
#[path = "../../../../src/base/mutator.rs"]
mod mutator;

use std::num::NonZeroU32;

use bench::{Bench, PinAction};
use embedded_hal::i2c::{ErrorKind, NoAcknowledgeSource};
use pinward_wire::{
    Bias, Event, I2cBytes, LEASE_MS, NO_SESSION, Output, Refusal, Reply, Request, Signal,
};

const PWM: Signal = Signal::Pwm { hertz: None };
const SERVO: Signal = Signal::Servo {
    shortest_us: 1000,
    longest_us: 2000,
};

fn claim(pin: u8, signal: Signal, active_low: bool, safe: u8) -> Request {
    Request::ClaimOutput {
        pin,
        output: Output {
            signal,
            active_low,
            safe,
        },
    }
}

fn drive(level: u8, for_ms: u32) -> Request {
    Request::Drive {
        pin: 1,
        level,
        for_ms: NonZeroU32::new(for_ms),
    }
}

/// Pin 1 has just gone high.
fn running(now_ms: u32, for_ms: u32) -> Bench {
    let mut bench = Bench::at(now_ms);
    bench.ask(claim(1, Signal::Digital, false, 0));
    bench.ask(drive(100, for_ms));
    assert_eq!(bench.actions().last(), Some(&PinAction::Level(1, true)));
    bench
}

#[test]
fn the_safe_level_is_set_before_the_direction() {
    for (signal, active_low, safe, first, then) in [
        (Signal::Digital, true, 0, true, PinAction::Level(1, true)),
        (Signal::Digital, false, 1, true, PinAction::Level(1, true)),
        (
            Signal::Digital,
            true,
            100,
            false,
            PinAction::Level(1, false),
        ),
        (PWM, true, 0, true, PinAction::Duty(1, 1000)),
        (PWM, true, 30, true, PinAction::Duty(1, 700)),
        (PWM, false, 100, true, PinAction::Duty(1, 1000)),
        (SERVO, true, 10, false, PinAction::Servo(1, 1900)),
    ] {
        let mut bench = Bench::at(0);
        assert_eq!(bench.actions(), []);
        assert_eq!(bench.ask(claim(1, signal, active_low, safe)), Reply::Done);
        assert_eq!(
            bench.actions(),
            [PinAction::Level(1, first), PinAction::Output(1), then],
            "{signal:?} {active_low} {safe}"
        );
    }
}

#[test]
fn the_lease_ends_on_the_millisecond_even_as_the_clock_wraps() {
    for start in [0, u32::MAX - 700] {
        let mut bench = running(start, 0);
        bench.advance(LEASE_MS - 1);
        assert_eq!((bench.actions(), bench.events()), (vec![], vec![]));
        bench.advance(1);
        assert_eq!(
            (bench.actions(), bench.events()),
            (vec![PinAction::Level(1, false)], vec![Event::Expired])
        );
        bench.advance(10 * LEASE_MS);
        assert_eq!(bench.events(), []);
    }
}

#[test]
fn a_request_that_waited_out_a_stall_does_not_revive_the_lease() {
    let mut bench = running(0, 0);
    bench.now_ms += LEASE_MS;
    assert_eq!(bench.ask(drive(100, 0)), Reply::Refused(Refusal::Stale));
    assert_eq!(bench.actions(), [PinAction::Level(1, false)]);
}

#[test]
fn a_poll_returns_while_noise_is_still_coming() {
    let mut bench = running(0, 0);
    bench.state.borrow_mut().from_host.extend([0x55; 10_000]);
    bench.advance(1);
    assert!(bench.state.borrow().from_host.len() > 9_900);
}

#[test]
fn a_run_ends_on_the_millisecond_even_as_the_clock_wraps() {
    for (start, for_ms) in [(0, 1), (u32::MAX - 5, 20), (u32::MAX - 2000, 5000)] {
        let mut bench = running(start, for_ms);
        for _ in 1..for_ms {
            bench.advance(1);
            bench.ask(Request::Ping);
        }
        assert_eq!(bench.actions(), []);
        bench.advance(1);
        assert_eq!(
            (bench.actions(), bench.events()),
            (vec![PinAction::Level(1, false)], vec![])
        );
    }
}

#[test]
fn safe_and_a_new_claim_cancel_a_runs_time() {
    for request in [Request::Safe, claim(1, Signal::Digital, false, 0)] {
        let mut bench = running(0, 100);
        bench.ask(request);
        assert_eq!(bench.actions().last(), Some(&PinAction::Level(1, false)));
        bench.advance(200);
        assert_eq!(bench.actions(), []);
    }
}

#[test]
fn sessions_depend_on_the_start_and_skip_zero() {
    assert_ne!(Bench::at(5).session, Bench::at(6).session);
    assert_ne!(Bench::at(0xffff).session, NO_SESSION);
    let mut bench = Bench::at(0xfffe);
    assert_eq!(bench.session, 0xffff);
    bench.open();
    assert_eq!(bench.session, 1);
}

#[test]
fn an_input_is_reported_once_it_has_been_steady_for_the_whole_debounce() {
    let mut bench = Bench::at(0);
    bench.ask(Request::ClaimInput {
        pin: 2,
        bias: Bias::PullDown,
        debounce_ms: 20,
    });
    assert_eq!(bench.actions(), [PinAction::Input(2, Bias::PullDown)]);
    for (high, millis, reported) in [
        (false, 500, false),
        (false, 19, false),
        (false, 1, true),
        (true, 1, false),
        (true, 19, false),
        (false, 1, false),
        (false, 20, false),
        (true, 1, false),
        (true, 100_000, true),
        (true, 100_000, false),
    ] {
        bench.state.borrow_mut().high[2] = high;
        bench.advance(millis);
        assert_eq!(
            bench.events().contains(&Event::Input { pin: 2, high }),
            reported,
            "at {} ms",
            bench.now_ms
        );
    }
    bench.open();
    assert_eq!(bench.actions(), [PinAction::Input(2, Bias::None)]);
}

#[test]
fn a_busy_timer_leaves_the_pin_in_its_old_job() {
    let mut bench = running(0, 0);
    bench.ask(claim(2, SERVO, false, 0));
    bench.actions();
    assert_eq!(
        bench.ask(claim(1, PWM, false, 0)),
        Reply::Refused(Refusal::Busy)
    );
    assert_eq!(bench.actions(), []);

    bench.ask(Request::ClaimInput {
        pin: 2,
        bias: Bias::None,
        debounce_ms: 0,
    });
    assert_eq!(
        bench.actions(),
        [PinAction::Detach(2), PinAction::Input(2, Bias::None)]
    );
    assert_eq!(bench.ask(claim(1, PWM, false, 0)), Reply::Done);
}

#[test]
fn each_i2c_fault_has_its_refusal() {
    let mut bench = Bench::at(0);
    for (fault, refusal) in [
        (
            ErrorKind::NoAcknowledge(NoAcknowledgeSource::Address),
            Refusal::AddressNack,
        ),
        (
            ErrorKind::NoAcknowledge(NoAcknowledgeSource::Unknown),
            Refusal::AddressNack,
        ),
        (
            ErrorKind::NoAcknowledge(NoAcknowledgeSource::Data),
            Refusal::DataNack,
        ),
        (ErrorKind::ArbitrationLoss, Refusal::BusFault),
        (ErrorKind::Bus, Refusal::BusFault),
    ] {
        bench.state.borrow_mut().i2c_fault = Some(fault);
        let request = Request::I2c {
            address: 0x40,
            write: I2cBytes::from_array([1]),
            read: 2,
        };
        assert_eq!(bench.ask(request), Reply::Refused(refusal));
    }
}
