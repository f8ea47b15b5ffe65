use pinward_conformance::requests::*;
use pinward_conformance::{Host, Target, ms, on_every_target};
use pinward_wire::{Bias, Event, Frame, Inputs, Message, Reply, Request};
use simboard::Level::{High, Low};

use crate::assert_near;

on_every_target!(
    an_input_is_reported_once_known_and_at_each_change,
    bounces_are_not_reported,
    every_pin_can_be_an_input_at_once,
    open_forgets_the_inputs,
    every_analog_channel_reads_its_own_voltage,
);

fn known(levels: impl IntoIterator<Item = (u8, bool)>) -> Reply {
    let mut inputs = Inputs::default();
    for (pin, high) in levels {
        inputs.set(pin, high);
    }
    Reply::Inputs(inputs)
}

fn an_input_is_reported_once_known_and_at_each_change(target: Target) {
    let mut host = Host::in_session(target);
    host.order(input(2, Bias::PullUp, 0));
    let body = Message::Event(Event::Input { pin: 2, high: true });
    assert_eq!(
        host.take_frames(),
        [Frame {
            id: 0,
            session: host.session,
            body
        }]
    );
    for (level, high) in [(Low, false), (High, true)] {
        host.board.set_input(2, level);
        assert_eq!(host.take_events(), [Event::Input { pin: 2, high }]);
        assert_eq!(host.ask(Request::Ping), known([(2, high)]));
        assert_eq!(
            host.ask(Request::Peek { pin: 2 }),
            Reply::Pin { high, level: None }
        );
    }

    // An unclaimed pin can be looked at, and says nothing by itself.
    host.board.set_input(4, High);
    assert_eq!(
        host.ask(Request::Peek { pin: 4 }),
        Reply::Pin {
            high: true,
            level: None
        }
    );
    assert_eq!(host.take_events(), []);
}

fn bounces_are_not_reported(target: Target) {
    let mut host = Host::in_session(target);
    host.board.set_input(2, Low);
    host.order(input(2, Bias::None, 100));
    assert_eq!(host.ask(Request::Ping), known([]));
    host.stay_silent(ms(100));
    assert_eq!(
        host.take_events(),
        [Event::Input {
            pin: 2,
            high: false
        }]
    );

    for level in [High, Low, High, Low, High] {
        host.stay_silent(ms(80));
        host.board.set_input(2, level);
    }
    // Taking the events takes 10 ms.
    host.stay_silent(ms(85));
    assert_eq!(host.take_events(), []);
    assert_eq!(host.take_events(), [Event::Input { pin: 2, high: true }]);
}

fn every_pin_can_be_an_input_at_once(target: Target) {
    let mut host = Host::in_session(target);
    for pin in target.pins() {
        host.order(input(pin, Bias::None, 0));
    }
    let all = |high| {
        target
            .pins()
            .map(|pin| Event::Input { pin, high })
            .collect::<Vec<_>>()
    };
    assert_eq!(host.take_events(), all(false));

    // The longest burst of events there can be must not look like a hang.
    for pin in target.pins() {
        host.board.set_input(pin, High);
    }
    host.stay_silent(ms(200));
    let mut events = host.take_events();
    events.sort_by_key(|event| {
        if let Event::Input { pin, .. } = event {
            *pin
        } else {
            0
        }
    });
    assert_eq!(events, all(true));
    assert_eq!(
        host.ask(Request::Ping),
        known(target.pins().map(|pin| (pin, true)))
    );
}

fn open_forgets_the_inputs(target: Target) {
    let mut host = Host::in_session(target);
    host.order(input(2, Bias::None, 0));
    assert_eq!(host.take_events().len(), 1);
    host.open();
    host.board.set_input(2, High);
    assert_eq!(
        (host.take_events(), host.ask(Request::Ping)),
        (vec![], known([]))
    );
}

fn every_analog_channel_reads_its_own_voltage(target: Target) {
    let mut host = Host::in_session(target);
    let millivolts = [0, 1, 700, 1500, 2500, 3300, 4990, 5000];
    for (channel, millivolts) in (0..).zip(millivolts) {
        host.board.set_analog(channel, millivolts);
    }
    for (channel, millivolts) in (0..).zip(millivolts) {
        let reply = host.ask(Request::Analog { channel });
        let Reply::Analog {
            value,
            full_scale: 1023,
        } = reply
        else {
            panic!("A{channel}: {reply:?}")
        };
        assert_near!(
            f64::from(value) * 5000.0 / 1023.0,
            f64::from(millivolts),
            5.0,
            "on A{channel}"
        );
    }

    // simavr keeps eight voltages, so for the rest of a Mega's channels look at the multiplexer: ADCSRB and ADMUX.
    for channel in 8..target.analog_channels() {
        assert!(matches!(
            host.ask(Request::Analog { channel }),
            Reply::Analog { .. }
        ));
        assert_eq!(
            host.board.peek(0x7b) & 0x08 | host.board.peek(0x7c) & 0x07,
            channel
        );
    }
}
