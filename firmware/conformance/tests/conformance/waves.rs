use pinward_conformance::requests::*;
use pinward_conformance::{Host, Target, Wave, ms, on_every_target};
use pinward_wire::{Refusal, Request, Signal};
use simboard::Level::{High, Low};

use crate::assert_near;

on_every_target!(
    the_level_is_the_duty_on_every_pwm_pin,
    active_low_inverts_pwm_and_a_run_ends_at_the_safe_duty,
    pwm_runs_at_the_frequency_asked_for,
    a_timer_is_shared_only_on_equal_terms,
    the_level_is_a_servos_pulse_width,
    six_servos_run_at_once,
    a_repeated_claim_does_not_jolt_a_servo,
);

fn the_level_is_the_duty_on_every_pwm_pin(target: Target) {
    let mut host = Host::in_session(target);
    for &pin in target.pwm_pins() {
        host.order(pwm(pin, 0));
        for level in [2, 40, 98] {
            host.order(drive(pin, level));
            // Looking must not stop it.
            host.ask(Request::Peek { pin });
            let wave = Wave::measure(&mut host, pin, ms(15));
            assert_near!(wave.percent(), f64::from(level), 1.0, "on pin {pin}");
            assert_near!(
                wave.hertz(),
                if target.clock_pins().contains(&pin) {
                    977.0
                } else {
                    490.0
                },
                5.0
            );
        }
        for (level, steady) in [(100, High), (0, Low)] {
            host.order(drive(pin, level));
            let since = host.board.now();
            host.stay_silent(ms(10));
            assert!(
                host.board.level(pin) == steady && host.changed_at(pin) < since,
                "pin {pin} at {level}"
            );
        }
    }
}

fn active_low_inverts_pwm_and_a_run_ends_at_the_safe_duty(target: Target) {
    let mut host = Host::in_session(target);
    host.order(output(9, Signal::Pwm { hertz: None }, true, 30));
    assert_near!(Wave::measure(&mut host, 9, ms(20)).percent(), 70.0, 1.0);
    host.order(drive_for(9, 90, 50));
    assert_near!(Wave::measure(&mut host, 9, ms(20)).percent(), 10.0, 1.0);
    host.stay_silent(ms(30));
    assert_near!(Wave::measure(&mut host, 9, ms(20)).percent(), 70.0, 1.0);
}

fn pwm_runs_at_the_frequency_asked_for(target: Target) {
    let mut host = Host::in_session(target);
    let [steady, _] = target.clock_pins();
    let [coarse, _] = target.coarse_pins();
    let [fine, _] = target.servo_timer_pins();
    for (pin, hertz) in [
        (steady, 1000),
        (coarse, 60),
        (coarse, 2000),
        (fine, 5),
        (fine, 50),
        (fine, 25_000),
    ] {
        host.order(pwm(pin, hertz));
        host.order(drive(pin, 50));
        let wave = Wave::measure(&mut host, pin, ms((4000 / hertz).max(10).into()));
        assert_near!(
            wave.hertz(),
            f64::from(hertz),
            f64::from(hertz) / 20.0,
            "on pin {pin}"
        );
        assert_near!(wave.percent(), 50.0, 3.0, "on pin {pin} at {hertz} Hz");
    }
}

fn a_timer_is_shared_only_on_equal_terms(target: Target) {
    let mut host = Host::in_session(target);
    let [first, second] = target.servo_timer_pins();
    host.order(pwm(first, 200));
    host.order(drive(first, 25));
    host.expect_refusal(pwm(second, 300), Refusal::Busy);
    host.expect_refusal(servo(7, 1000, 2000), Refusal::Busy);
    host.order(pwm(second, 200));
    host.order(drive(second, 75));
    assert_near!(Wave::measure(&mut host, first, ms(30)).percent(), 25.0, 1.0);
    assert_near!(
        Wave::measure(&mut host, second, ms(30)).percent(),
        75.0,
        1.0
    );

    // Its last user can give the timer another job, and then take it back.
    host.order(switch(second));
    host.order(servo(first, 1200, 2000));
    assert_pulses(&Wave::measure(&mut host, first, ms(70)), 1200);
    host.expect_refusal(pwm(second, 200), Refusal::Busy);
    host.order(pwm(first, 200));
    host.order(drive(first, 60));
    assert_near!(Wave::measure(&mut host, first, ms(30)).percent(), 60.0, 1.0);
}

/// Another interrupt can delay an edge. 20 µs is 2 levels of a servo that spans a millisecond.
#[track_caller]
fn assert_pulses(wave: &Wave, micros: u128) {
    assert_near!(wave.hertz(), 50.0, 0.1);
    for pulse in &wave.pulses {
        assert_near!(pulse.as_micros(), micros, 20);
    }
}

fn the_level_is_a_servos_pulse_width(target: Target) {
    let mut host = Host::in_session(target);
    host.order(servo(7, 200, 3000));
    host.order(output(
        8,
        Signal::Servo {
            shortest_us: 1000,
            longest_us: 2000,
        },
        true,
        25,
    ));
    assert_pulses(&Wave::measure(&mut host, 8, ms(70)), 1750);
    for (level, micros) in [(0, 200), (50, 1600), (100, 3000)] {
        host.order(drive(7, level));
        assert_pulses(&Wave::measure(&mut host, 7, ms(70)), micros);
    }
    // From the very first pulse.
    assert_pulses(&Wave::since(&host, 8, ms(0)), 1750);
}

fn six_servos_run_at_once(target: Target) {
    let mut host = Host::in_session(target);
    let servos: Vec<_> = [2, 4, 7, 8, 9, target.a0()]
        .into_iter()
        .zip((500..).step_by(500))
        .collect();
    for &(pin, micros) in &servos {
        host.order(servo(pin, micros, 3000));
    }
    host.expect_refusal(servo(12, 1000, 2000), Refusal::Busy);
    // With the serial line busy.
    for _ in 0..30 {
        host.ask(Request::Ping);
    }
    for (pin, micros) in servos {
        assert_pulses(&Wave::since(&host, pin, ms(0)), micros.into());
    }
    host.order(switch(2));
    host.order(servo(12, 1000, 2000));
    assert_pulses(&Wave::measure(&mut host, 12, ms(70)), 1000);
}

fn a_repeated_claim_does_not_jolt_a_servo(target: Target) {
    let mut host = Host::in_session(target);
    for _ in 0..40 {
        host.open();
        host.order(servo(7, 2900, 3000));
    }
    assert_pulses(&Wave::since(&host, 7, ms(0)), 2900);
}
