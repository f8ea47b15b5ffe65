//! Pulses, from the firmware that ships, from the one before it, and over a line that loses frames.

use pinward_wire::{Event, Frame};
use simboard::{Board as Sim, Level, Model};

use super::fake::Fake;
use super::faults::once;
use super::firmware::{FIRMWARE, flash};
use super::*;
use crate::hardware::upload::ProgramSource;

const OLD_FIRMWARE: &str =
    include_str!("../../../../tests/fixtures/firmware/atmega328p-without-counters.hex");
const PERIOD: Duration = Duration::from_millis(1);

/// An open collector, with a pull-up.
fn meter(number: u32) -> PinSetup {
    PinSetup {
        mode: PinMode::Counter {
            bias: Bias::PullUp,
            debounce: Duration::ZERO,
        },
        ..relay(number)
    }
}

impl Host {
    #[track_caller]
    fn next_count(&self) -> Result<u32, String> {
        match self.next() {
            PinReport::Pulses { pin, count } if pin == "2" => count,
            other => panic!("{other:?}"),
        }
    }

    /// Takes reports until they add up to `expected`, and returns how many there were.
    #[track_caller]
    fn expect_pulses(&self, expected: u32) -> u32 {
        let (mut sum, mut reports) = (0, 0);
        while sum < expected {
            sum += self.next_count().unwrap();
            reports += 1;
        }
        assert_eq!(sum, expected);
        reports
    }
}

fn counting() -> (Sim, Host) {
    let sim = Sim::running(Model::Uno, FIRMWARE);
    sim.set_input(2, Level::High);
    let host = Host::new(sim.port(), &[meter(2), relay(7)]).ready();
    assert_eq!(host.next_count(), Ok(0));
    (sim, host)
}

#[test]
fn ten_thousand_pulses_at_a_kilohertz_are_exact_while_other_requests_go_on() {
    let (sim, host) = counting();
    let (shortest, longest) = (Duration::from_millis(1), Duration::from_millis(2));
    host.link
        .claim(PinSetup {
            mode: PinMode::Servo { shortest, longest },
            ..output(4)
        })
        .unwrap();
    sim.attach_i2c(0x48, &[0x11; 32]);
    sim.set_analog(0, 1250);

    sim.pulse(2, 10_000, PERIOD / 2, PERIOD);
    for level in [100, 0].into_iter().cycle() {
        host.set("7", level);
        host.set("4", level);
        assert!((host.link.analog(&a0()).unwrap() - 0.25).abs() < 0.005);
        let mut read = [0; 32];
        host.link.i2c(0, 0x48, &[0], &mut read).unwrap();
        assert_eq!(read, [0x11; 32]);
        if sim.pulses_left(2) == 0 {
            break;
        }
    }
    let reports = host.expect_pulses(10_000);
    assert!((90..=102).contains(&reports), "{reports}");
    sim.run_for(Duration::from_millis(600));
    assert_eq!(host.reports.try_recv().ok(), None);
}

#[test]
fn no_pulse_is_lost_or_repeated_by_a_new_claim_a_lost_lease_or_the_count_before_a_reset() {
    let (sim, host) = counting();
    sim.pulse(2, 500, PERIOD / 2, PERIOD);
    host.link.claim(meter(2)).unwrap();
    let mut counts = Vec::new();
    while counts.iter().sum::<u32>() < 500 || !counts.contains(&0) {
        counts.push(host.next_count().unwrap());
    }
    assert_eq!(counts.iter().sum::<u32>(), 500);

    host.alive.store(false, Ordering::Relaxed);
    host.expect_loss("gate is stuck");
    sim.pulse(2, 300, PERIOD / 2, PERIOD);
    sim.run_for(400 * PERIOD);
    host.alive.store(true, Ordering::Relaxed);
    assert_eq!(host.next(), PinReport::Ready);
    assert_eq!([host.next_count(), host.next_count()], [Ok(0), Ok(300)]);

    sim.press_reset();
    host.expect_loss("");
    assert_eq!(host.next(), PinReport::Ready);
    assert_eq!(host.next_count(), Ok(0));
    sim.pulse(2, 7, PERIOD / 2, PERIOD);
    host.expect_pulses(7);
}

#[test]
fn firmware_without_counters_serves_the_other_pins_and_counts_once_it_is_flashed() {
    let sim = Sim::running(Model::Uno, OLD_FIRMWARE);
    sim.set_input(2, Level::High);
    let host = Host::new(sim.port(), &[output(2), relay(7), button(3)]).ready();
    host.expect_input("3", false);
    host.link.claim(meter(2)).unwrap();
    let too_old = "uno: its firmware is too old to count pulses; run `pinward flash uno`";
    assert_eq!(host.next_count(), Err(too_old.into()));
    assert_eq!(sim.level(2), Level::Floating);
    assert_eq!(
        host.link.wait_until_settled(PATIENCE),
        LinkStatus::Connected
    );
    host.set("7", 100);
    assert_eq!(sim.level(7), Level::Low);
    sim.set_input(3, Level::Low);
    host.expect_input("3", true);

    flash(&host, "arduino-uno", ProgramSource::Firmware);
    host.expect_loss("being flashed");
    let host = host.ready();
    let begun = PinReport::Pulses {
        pin: "2".into(),
        count: Ok(0),
    };
    assert!([host.next(), host.next()].contains(&begun));
    sim.pulse(2, 20, PERIOD / 2, PERIOD);
    host.expect_pulses(20);
}

#[test]
fn a_lost_claim_is_repeated_and_only_a_total_that_stands_still_is_acknowledged() {
    let (fake, host) = Fake::connected(&[]);
    let count = |total| {
        fake.with(|chip| {
            chip.event(Event::Count {
                pin: 2,
                total,
                too_fast: false,
            })
        })
    };
    let is_claim = |request: &Frame<Request>| matches!(request.body, Request::ClaimCounter { .. });
    // What an earlier Pinward left in the firmware is none of ours.
    once(&fake, is_claim, |chip, _| {
        chip.event(Event::Count {
            pin: 2,
            total: 8000,
            too_fast: false,
        })
    });
    host.link.claim(meter(2)).unwrap();
    let is_sent = |request: &&Request| matches!(request, Request::ClaimCounter { .. });
    fake.wait_until(|chip| chip.heard.iter().filter(is_sent).count() == 2);
    count(9000);
    assert_eq!(host.next_count(), Ok(0));
    let acknowledged = |total| Request::Acknowledge { pin: 2, total };
    fake.wait_until(|chip| chip.heard.contains(&acknowledged(9000)));

    for total in [9001, 9300, 9300] {
        count(total);
    }
    assert_eq!([host.next_count(), host.next_count()], [Ok(1), Ok(299)]);
    fake.wait_until(|chip| chip.heard.contains(&acknowledged(9300)));
    assert!(!fake.with(|chip| chip.heard.contains(&acknowledged(9001))));
    assert_eq!(host.reports.try_recv().ok(), None);
}
