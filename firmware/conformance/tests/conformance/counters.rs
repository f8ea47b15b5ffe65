use std::time::Duration;

use pinward_conformance::requests::*;
use pinward_conformance::{Host, Target, ms, on_every_target};
use pinward_wire::{Bias, Counter, Event, NO_SESSION, Refusal, Reply, Request};
use simboard::Level::{High, Low};

use crate::assert_near;

on_every_target!(
    a_total_is_sent_at_once_and_repeated_until_it_is_acknowledged,
    only_the_edge_to_the_active_level_counts,
    ten_thousand_pulses_are_exact_while_other_requests_go_on,
    each_pin_with_an_interrupt_counts_and_the_others_are_refused,
    pins_of_one_port_count_at_different_rates,
    a_bouncing_contact_counts_once,
    a_total_outlives_a_repeated_claim_the_lease_and_a_new_session,
    a_total_starts_where_the_host_says_and_wraps,
    another_claim_ends_the_counting,
    a_signal_that_is_too_fast_is_reported_and_holds_up_no_timed_run,
);

const fn us(micros: u64) -> Duration {
    Duration::from_micros(micros)
}

fn count(pin: u8, total: u32) -> Event {
    Event::Count {
        pin,
        total,
        too_fast: false,
    }
}

/// With a counter of rising edges on pin 2, which is low.
fn counting(target: Target, debounce_us: u32) -> Host {
    let mut host = Host::in_session(target);
    host.board.set_input(2, Low);
    host.order(counter(2, false, debounce_us));
    assert_eq!(host.take_events(), [count(2, 0)]);
    host
}

/// Waits for the pin's train to end, and returns the pin's last event.
#[track_caller]
fn last_event(host: &mut Host, pin: u8) -> Event {
    while host.board.pulses_left(pin) > 0 {
        host.keep_alive(ms(20));
    }
    host.keep_alive(ms(110));
    let is_ours = |event: &Event| matches!(event, Event::Count { pin: of, .. } if *of == pin);
    host.take_events()
        .into_iter()
        .rfind(is_ours)
        .expect("a total")
}

/// Sets going all else that has an interrupt or takes time.
fn add_other_work(host: &mut Host) {
    host.board.attach_i2c(0x40, &[1; 64]);
    for (pin, claim) in [(7, servo(7, 1000, 2000)), (5, pwm(5, 0)), (8, relay(8))] {
        host.board.watch(pin, false);
        host.order(claim);
    }
}

/// Keeps the firmware busy until the train on pin 2 ends. Returns how many requests that took.
fn ask_without_pause(host: &mut Host) -> usize {
    let mut asked = 0;
    for level in (0..=100).cycle() {
        if host.board.pulses_left(2) == 0 {
            break;
        }
        let drives = [drive(7, level), drive(5, level), drive_for(8, 100, 5)];
        let reads = [
            i2c(0x40, &[0], 32),
            Request::Analog { channel: 0 },
            Request::Ping,
        ];
        for request in drives.into_iter().chain(reads) {
            assert!(!matches!(host.ask(request), Reply::Refused(_)));
            asked += 1;
        }
    }
    asked
}

fn a_total_is_sent_at_once_and_repeated_until_it_is_acknowledged(target: Target) {
    let mut host = counting(target, 0);
    host.stay_silent(ms(230));
    assert_eq!(host.take_events(), [count(2, 0); 2]);
    host.order(Request::Acknowledge { pin: 2, total: 0 });
    host.keep_alive(ms(1000));
    assert_eq!(host.take_events(), []);

    host.board.pulse(2, 5, ms(1), ms(10));
    assert_eq!(host.take_events(), [count(2, 1)]);
    // This total is out of date by the time that the next event is due.
    host.order(Request::Acknowledge { pin: 2, total: 1 });
    host.stay_silent(ms(100));
    assert_eq!(host.take_events(), [count(2, 5)]);
    host.order(Request::Acknowledge { pin: 2, total: 5 });
    host.keep_alive(ms(300));
    assert_eq!(host.take_events(), []);
}

fn only_the_edge_to_the_active_level_counts(target: Target) {
    for (active_low, rest, active) in [(false, Low, High), (true, High, Low)] {
        let mut host = Host::in_session(target);
        host.board.set_input(2, active);
        host.order(counter(2, active_low, 0));
        for (level, total) in [(active, 0), (rest, 0), (active, 1), (rest, 1)] {
            host.board.set_input(2, level);
            assert_eq!(last_event(&mut host, 2), count(2, total));
        }
    }
}

fn ten_thousand_pulses_are_exact_while_other_requests_go_on(target: Target) {
    let mut host = counting(target, 0);
    add_other_work(&mut host);
    host.board.pulse(2, 10_000, us(100), ms(1));
    assert!(ask_without_pause(&mut host) > 1000);
    assert_eq!(last_event(&mut host, 2), count(2, 10_000));
}

fn each_pin_with_an_interrupt_counts_and_the_others_are_refused(target: Target) {
    let mut host = Host::in_session(target);
    for pin in target.pins() {
        if !target.can_count(pin) {
            host.expect_refusal(counter(pin, false, 0), Refusal::Unsupported);
            continue;
        }
        host.board.set_input(pin, Low);
        host.order(counter(pin, false, 0));
        let total = pin.into();
        host.board.pulse(pin, total, us(500), ms(1));
        assert_eq!(last_event(&mut host, pin), count(pin, total));
        host.order(Request::Acknowledge { pin, total });
        host.take_events();
    }
    for pin in [0, 1, target.pins().end, 255] {
        host.expect_refusal(counter(pin, false, 0), Refusal::NoSuchPin);
        host.expect_refusal(Request::Acknowledge { pin, total: 0 }, Refusal::NotClaimed);
    }
    let pulled_down = Counter {
        bias: Bias::PullDown,
        active_low: false,
        debounce_us: 0,
    };
    host.expect_refusal(
        Request::ClaimCounter {
            pin: 2,
            counter: pulled_down,
            total: 0,
        },
        Refusal::Unsupported,
    );
    host.expect_refusal(i2c(0x40, &[], 0), Refusal::Busy);
    host.expect_refusal(drive(2, 100), Refusal::NotClaimed);
    // No pin has counted another's pulses.
    host.keep_alive(ms(200));
    assert_eq!(host.take_events(), []);

    host.session = NO_SESSION;
    host.expect_refusal(counter(2, false, 0), Refusal::Stale);
    host.expect_refusal(Request::Acknowledge { pin: 2, total: 0 }, Refusal::Stale);
}

fn pins_of_one_port_count_at_different_rates(target: Target) {
    let mut host = Host::in_session(target);
    let trains = [
        (10, 1000, us(1000)),
        (11, 1300, us(770)),
        (12, 1900, us(530)),
        (13, 7, ms(99)),
    ];
    for (pin, ..) in trains {
        host.board.set_input(pin, Low);
        host.order(counter(pin, false, 0));
    }
    for (pin, total, period) in trains {
        host.board.pulse(pin, total, period / 2, period);
    }
    for (pin, total, _) in trains {
        assert_eq!(last_event(&mut host, pin), count(pin, total));
    }
}

fn a_bouncing_contact_counts_once(target: Target) {
    let mut host = counting(target, 5000);
    for level in [High, Low, High, Low, High, Low] {
        host.board.pulse(2, 10, us(100), us(300));
        host.stay_silent(ms(4));
        host.board.set_input(2, level);
        host.stay_silent(ms(10));
    }
    assert_eq!(last_event(&mut host, 2), count(2, 3));

    host.board.pulse(2, 20, us(4900), ms(15));
    assert_eq!(last_event(&mut host, 2), count(2, 3));
    // These begin and end while the main loop is busy.
    add_other_work(&mut host);
    host.board.pulse(2, 50, us(5100), us(10_200));
    ask_without_pause(&mut host);
    assert_eq!(last_event(&mut host, 2), count(2, 53));
}

fn a_total_outlives_a_repeated_claim_the_lease_and_a_new_session(target: Target) {
    let mut host = counting(target, 0);
    host.board.pulse(2, 3000, us(500), ms(1));
    for _ in 0..20 {
        host.order(counter(2, false, 0));
    }
    host.stay_silent(ms(2000));
    assert_eq!(host.take_events().last(), Some(&Event::Expired));
    host.open();
    host.keep_alive(ms(300));
    assert_eq!(host.take_events(), []);
    host.order(counter(2, false, 0));
    assert_eq!(last_event(&mut host, 2), count(2, 3000));

    host.open();
    host.take_events();
    host.keep_alive(ms(300));
    assert_eq!(host.take_events(), []);
    host.order(counter(2, true, 2000));
    assert_eq!(last_event(&mut host, 2), count(2, 3000));
}

fn a_total_starts_where_the_host_says_and_wraps(target: Target) {
    let mut host = Host::in_session(target);
    host.board.set_input(2, Low);
    let counter = Counter {
        bias: Bias::None,
        active_low: false,
        debounce_us: 0,
    };
    host.order(Request::ClaimCounter {
        pin: 2,
        counter,
        total: u32::MAX - 2,
    });
    assert_eq!(host.take_events(), [count(2, u32::MAX - 2)]);
    host.board.pulse(2, 10, us(500), ms(1));
    assert_eq!(last_event(&mut host, 2), count(2, 7));
}

fn another_claim_ends_the_counting(target: Target) {
    let mut host = counting(target, 0);
    host.board.pulse(2, 10, us(500), ms(1));
    assert_eq!(last_event(&mut host, 2), count(2, 10));
    host.order(switch(2));
    host.take_events();
    for level in [100, 0, 100, 0] {
        host.order(drive(2, level));
    }
    host.keep_alive(ms(200));
    assert_eq!(host.take_events(), []);
    assert_eq!(host.levels(2).last_chunk(), Some(&[High, Low, High, Low]));

    host.order(counter(2, false, 0));
    assert_eq!(host.take_events(), [count(2, 0)]);
}

fn a_signal_that_is_too_fast_is_reported_and_holds_up_no_timed_run(target: Target) {
    let mut host = counting(target, 0);
    host.order(switch(7));
    host.order(drive_for(7, 100, 500));
    let on = host.changed_at(7);
    host.board.pulse(2, 150_000, us(2), us(4));
    host.stay_silent(ms(650));
    // The clock stands still until the pin's interrupt is turned off.
    assert_near!(host.changed_at(7) - on, ms(520), ms(22));
    assert_eq!(host.levels(7), [Low, High, Low]);
    let event = last_event(&mut host, 2);
    let Event::Count {
        total,
        too_fast: true,
        ..
    } = event
    else {
        panic!("{event:?}")
    };

    host.keep_alive(ms(1500));
    host.board.pulse(2, 10, us(500), ms(1));
    assert_eq!(last_event(&mut host, 2), count(2, total + 10));
}

/// The figures in `docs/guides/firmware.md`.
#[test]
#[ignore = "a measurement, which prints its results"]
fn measure_the_highest_exact_rate_and_the_shortest_pulse() {
    for target in [Target::RustOnUno, Target::SketchOnUno, Target::SketchOnMega] {
        let is_exact = |width, period| {
            let trial = || {
                let mut host = counting(target, 0);
                add_other_work(&mut host);
                host.board.pulse(2, 10_000, width, period);
                ask_without_pause(&mut host);
                last_event(&mut host, 2) == count(2, 10_000)
            };
            // A firmware that misses a request has failed too.
            std::panic::catch_unwind(trial).unwrap_or(false)
        };
        let is_exact_at = |kilohertz: &u32| is_exact(ms(1) / (2 * kilohertz), ms(1) / *kilohertz);
        let kilohertz = (1..).take_while(is_exact_at).last();
        let widths = (1..=10).rev().map(|fives| us(5 * fives));
        let width = widths.take_while(|&width| is_exact(width, us(499))).last();
        println!("{target:?}: exact up to {kilohertz:?} kHz, and down to pulses of {width:?}");
    }
}
