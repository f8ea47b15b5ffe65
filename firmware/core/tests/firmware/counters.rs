//! Counting across the wrap of the clock, and the rest after an overrun.

use pinward_firmware::Tally;
use pinward_wire::Counter;

use super::*;

const RISING: Counter = Counter {
    bias: Bias::None,
    active_low: false,
    debounce_us: 0,
};

pub fn claim_counter(pin: u8) -> Request {
    Request::ClaimCounter {
        pin,
        counter: RISING,
        total: 0,
    }
}

#[test]
fn a_level_counts_once_it_has_lasted_for_the_debounce_time_across_the_wrap_of_the_clock() {
    let at = |micros: u32| move || (u32::MAX - 10_000).wrapping_add(micros);
    let mut tally = Tally::new(
        Counter {
            debounce_us: 5000,
            ..RISING
        },
        0,
        false,
        at(0)(),
    );
    tally.edge(true, at(9000));
    assert_eq!(tally.read(0, at(13_999)).total, 0);
    assert_eq!(tally.read(0, at(14_000)).total, 1);
    // A short gap does not make two pulses of one.
    tally.edge(false, at(15_000));
    tally.edge(true, at(19_999));
    assert_eq!(tally.read(0, at(90_000)).total, 1);
}

#[test]
fn after_an_overrun_a_pin_rests_and_is_trusted_once_it_has_counted_for_a_second() {
    let mut bench = Bench::at(0);
    bench.ask(claim_counter(2));
    bench.actions();
    let mut state = bench.state.borrow_mut();
    let tally = state.tallies[2].as_mut().unwrap();
    assert_eq!(
        (1..).find(|edge| !tally.edge(edge % 2 == 1, || 0)),
        Some(1000)
    );
    drop(state);

    let event = |too_fast| {
        vec![Event::Count {
            pin: 2,
            total: 500,
            too_fast,
        }]
    };
    for (millis, actions, too_fast) in [
        (1, vec![], true),
        (999, vec![], true),
        (100, vec![PinAction::StartCounting(2)], true),
        (800, vec![], true),
        (101, vec![], false),
    ] {
        bench.advance(millis);
        // This keeps the lease, and must not end the events while the pin is in doubt.
        bench.ask(Request::Acknowledge { pin: 2, total: 500 });
        assert_eq!(
            (bench.actions(), bench.events()),
            (actions, event(too_fast))
        );
    }
    bench.advance(1000);
    assert_eq!(bench.events(), []);
}
