use pinward_conformance::requests::*;
use pinward_conformance::{Host, Target, ms, on_every_target};
use pinward_wire::{Bias, Refusal, Reply, Request, Signal};
use simboard::Kind;
use simboard::Level::{Floating, High, Low};

on_every_target!(
    no_pin_is_driven_before_it_is_claimed,
    every_pin_switches_and_no_other_moves,
    an_active_low_output_is_never_energised_unasked,
    a_claim_comes_up_at_its_safe_level,
    safe_and_open_turn_off_and_keep_the_claims,
    a_second_claim_replaces_the_first,
    a_refusal_names_its_reason_and_changes_no_pin,
);

fn changes(host: &Host) -> Vec<Kind> {
    host.board
        .events()
        .iter()
        .map(|event| event.kind)
        .filter(|kind| matches!(kind, Kind::Pin { .. }))
        .collect()
}

fn no_pin_is_driven_before_it_is_claimed(target: Target) {
    let mut host = Host::in_session(target);
    for pin in target.pins() {
        assert_eq!(
            host.ask(Request::Peek { pin }),
            Reply::Pin {
                high: false,
                level: None
            },
            "pin {pin}"
        );
        host.expect_refusal(drive(pin, 100), Refusal::NotClaimed);
    }
    host.ask(Request::Analog { channel: 0 });
    host.order(input(7, Bias::PullUp, 0));
    host.order(Request::Safe);
    host.stay_silent(ms(1600));
    assert_eq!(changes(&host), []);
}

fn every_pin_switches_and_no_other_moves(target: Target) {
    let mut host = Host::in_session(target);
    for pin in target.pins() {
        host.order(switch(pin));
        host.order(drive(pin, 1));
        assert_eq!(
            host.ask(Request::Peek { pin }),
            Reply::Pin {
                high: true,
                level: Some(1)
            },
            "pin {pin}"
        );
        host.order(drive(pin, 0));
    }
    let expected = target
        .pins()
        .flat_map(|pin| [Low, High, Low].map(|level| Kind::Pin { pin, level }));
    assert_eq!(changes(&host), expected.collect::<Vec<_>>());
}

fn an_active_low_output_is_never_energised_unasked(target: Target) {
    let mut host = Host::in_session(target);
    let dimmer = |pin| output(pin, Signal::Pwm { hertz: None }, true, 0);
    let claim = |pin| {
        if target.pwm_pins().contains(&pin) {
            dimmer(pin)
        } else {
            relay(pin)
        }
    };
    for _ in 0..2 {
        for pin in target.pins() {
            host.order(claim(pin));
        }
        host.order(Request::Safe);
        host.stay_silent(ms(1600));
        host.open();
    }
    for &pin in target.pwm_pins() {
        for request in [drive(pin, 0), relay(pin), dimmer(pin)] {
            host.order(request);
        }
    }
    host.board.press_reset();
    host.stay_silent(ms(100));
    for pin in target.pins() {
        assert_eq!(host.levels(pin), [High, Floating], "pin {pin}");
    }
}

fn a_claim_comes_up_at_its_safe_level(target: Target) {
    let mut host = Host::in_session(target);
    let cases = [
        (false, 0, Low),
        (false, 100, High),
        (true, 0, High),
        (true, 100, Low),
    ];
    for ((&pwm_pin, plain_pin), (active_low, safe, level)) in
        target.pwm_pins().iter().zip(14..).zip(cases)
    {
        for (pin, signal) in [
            (plain_pin, Signal::Digital),
            (pwm_pin, Signal::Pwm { hertz: None }),
        ] {
            host.order(output(pin, signal, active_low, safe));
            assert_eq!(
                host.ask(Request::Peek { pin }),
                Reply::Pin {
                    high: level == High,
                    level: Some(safe)
                }
            );
            assert_eq!(host.levels(pin), [level], "pin {pin}");
        }
    }
}

fn safe_and_open_turn_off_and_keep_the_claims(target: Target) {
    let mut host = Host::in_session(target);
    host.order(relay(7));
    host.order(drive(7, 100));
    assert_eq!(
        host.ask(Request::Peek { pin: 7 }),
        Reply::Pin {
            high: false,
            level: Some(100)
        }
    );

    // Anyone may stop the outputs, and the session goes on.
    let session = std::mem::replace(&mut host.session, 0);
    assert_eq!(host.exchange(Request::Safe).session, session);
    assert_eq!(host.levels(7), [High, Low, High]);
    host.session = session;

    host.order(drive(7, 100));
    host.open();
    assert_eq!(host.levels(7), [High, Low, High, Low, High]);
    assert_eq!(
        host.ask(Request::Peek { pin: 7 }),
        Reply::Pin {
            high: true,
            level: Some(0)
        }
    );
}

fn a_second_claim_replaces_the_first(target: Target) {
    let mut host = Host::in_session(target);
    for request in [
        switch(7),
        drive(7, 100),
        switch(7),
        relay(7),
        input(7, Bias::None, 0),
    ] {
        host.order(request);
    }
    assert_eq!(host.levels(7), [Low, High, Low, High, Floating]);
    host.expect_refusal(drive(7, 100), Refusal::NotClaimed);

    let pin = target.servo_timer_pins()[0];
    for wave in [pwm(pin, 0), servo(pin, 3000, 3000)] {
        // At least one of these waits ends in the middle of a pulse.
        for wait in 0..10 {
            host.order(wave.clone());
            host.order(drive(pin, 50));
            host.stay_silent(ms(20 + 2 * wait));
            host.order(relay(pin));
            let replaced = host.board.now();
            host.stay_silent(ms(25));
            assert!(
                host.board.level(pin) == High && host.changed_at(pin) < replaced,
                "after {wave:?}"
            );
        }
    }
}

fn a_refusal_names_its_reason_and_changes_no_pin(target: Target) {
    let mut host = Host::in_session(target);
    let [steady, _] = target.clock_pins();
    let [coarse, _] = target.coarse_pins();
    let [fine, _] = target.servo_timer_pins();
    let pin = target.a0();
    for pin in [pin, steady, coarse, fine] {
        host.order(switch(pin));
        host.order(drive(pin, 100));
    }
    let before = changes(&host);

    for pin in [0, 1, target.pins().end, 255] {
        let claims = [
            switch(pin),
            pwm(pin, 0),
            servo(pin, 1000, 2000),
            input(pin, Bias::None, 0),
        ];
        for request in claims
            .into_iter()
            .chain([drive(pin, 0), Request::Peek { pin }])
        {
            host.expect_refusal(request, Refusal::NoSuchPin);
        }
    }
    for (request, refusal) in [
        (
            Request::Analog {
                channel: target.analog_channels(),
            },
            Refusal::NoSuchPin,
        ),
        (Request::Analog { channel: 255 }, Refusal::NoSuchPin),
        (Request::Analog { channel: 0 }, Refusal::Busy),
        (pwm(pin, 0), Refusal::Unsupported),
        (input(pin, Bias::PullDown, 0), Refusal::Unsupported),
        (pwm(steady, 490), Refusal::Frequency),
        (pwm(coarse, 25_000), Refusal::Frequency),
        (pwm(fine, 200_000), Refusal::Frequency),
        (pwm(fine, u32::MAX), Refusal::Frequency),
        (drive(pin, 101), Refusal::OutOfRange),
        (
            output(pin, Signal::Digital, false, 101),
            Refusal::OutOfRange,
        ),
        (servo(pin, 199, 2000), Refusal::OutOfRange),
        (servo(pin, 1000, 3001), Refusal::OutOfRange),
        (servo(pin, 2000, 1000), Refusal::OutOfRange),
    ] {
        host.expect_refusal(request, refusal);
    }
    assert_eq!(changes(&host), before);
    assert_eq!(
        host.ask(Request::Peek { pin }),
        Reply::Pin {
            high: true,
            level: Some(100)
        }
    );
}
