//! The codec on a clean line and on a bad one.

use std::num::NonZeroU32;

use pinward_wire::*;

fn decode<B: Body>(bytes: &[u8]) -> Vec<Result<Frame<B>, Unreadable>> {
    let mut decoder = Decoder::new();
    bytes
        .iter()
        .filter_map(|&byte| decoder.push(byte))
        .collect()
}

fn requests() -> Vec<Frame<Request>> {
    let claim = |signal| Request::ClaimOutput {
        pin: 9,
        output: Output {
            signal,
            active_low: true,
            safe: 30,
        },
    };
    let bodies = [
        Request::Identify,
        Request::Open,
        Request::Ping,
        Request::Safe,
        claim(Signal::Digital),
        claim(Signal::Pwm { hertz: None }),
        claim(Signal::Pwm {
            hertz: NonZeroU32::new(25_000),
        }),
        claim(Signal::Servo {
            shortest_us: 544,
            longest_us: 2400,
        }),
        Request::ClaimInput {
            pin: 2,
            bias: Bias::PullDown,
            debounce_ms: 300,
        },
        Request::Drive {
            pin: 7,
            level: 100,
            for_ms: Some(NonZeroU32::MAX),
        },
        Request::ClaimCounter {
            pin: 2,
            counter: Counter {
                bias: Bias::PullUp,
                active_low: true,
                debounce_us: 70_000,
            },
            total: u32::MAX,
        },
        Request::Acknowledge {
            pin: 2,
            total: 0x0100_0002,
        },
        Request::Peek { pin: 0 },
        Request::Analog { channel: 5 },
        Request::I2c {
            address: 0x76,
            write: I2cBytes::new(),
            read: 0,
        },
        Request::I2c {
            address: 0x76,
            write: [0; MAX_I2C].into(),
            read: 32,
        },
        Request::I2c {
            address: 0x76,
            write: [0xff; MAX_I2C].into(),
            read: 32,
        },
    ];
    bodies
        .into_iter()
        .zip(250..)
        .map(|(body, id)| Frame {
            id,
            session: 0x0102,
            body,
        })
        .collect()
}

#[test]
fn every_request_survives_the_wire() {
    for frame in requests() {
        assert_eq!(decode(&frame.encode()), [Ok(frame)]);
    }
}

#[test]
fn every_message_survives_the_wire() {
    let hello = Hello {
        version: VERSION,
        mcu: Mcu::Atmega2560,
        pins: 70,
    };
    let replies = [
        Reply::Done,
        Reply::Hello(hello),
        Reply::Refused(Refusal::Malformed),
        Reply::Refused(Refusal::BusFault),
        Reply::Inputs(Inputs::default()),
        Reply::Pin {
            high: true,
            level: None,
        },
        Reply::Pin {
            high: false,
            level: Some(100),
        },
        Reply::Analog {
            value: 512,
            full_scale: 1023,
        },
        Reply::I2c([7; MAX_I2C].into()),
    ];
    let events = [
        Event::Started(hello),
        Event::Expired,
        Event::Count {
            pin: 69,
            total: 0xff00_0001,
            too_fast: true,
        },
        Event::Input {
            pin: 69,
            high: true,
        },
    ];
    for body in replies
        .map(Message::Reply)
        .into_iter()
        .chain(events.map(Message::Event))
    {
        let frame = Frame {
            id: 0,
            session: u16::MAX,
            body,
        };
        assert_eq!(decode(&frame.encode()), [Ok(frame)]);
    }
}

#[test]
fn no_flipped_bit_or_lost_byte_passes() {
    for frame in requests() {
        let wire = frame.encode().to_vec();
        for at in 1..wire.len() - 1 {
            let without = |(index, &byte): (usize, &u8)| (index != at).then_some(byte);
            assert_eq!(
                decode::<Request>(
                    &wire
                        .iter()
                        .enumerate()
                        .filter_map(without)
                        .collect::<Vec<_>>()
                ),
                []
            );
            for bit in 0..8 {
                let flip = |(index, &byte): (usize, &u8)| byte ^ (u8::from(index == at) << bit);
                assert_eq!(
                    decode::<Request>(&wire.iter().enumerate().map(flip).collect::<Vec<_>>()),
                    []
                );
            }
        }
    }
}

#[test]
fn the_first_frame_after_noise_is_read() {
    let frame = Frame {
        id: 1,
        session: 0,
        body: Request::Ping,
    };
    for noise in [
        vec![0xff, 0x00, 0x9c],
        vec![b'x'; 65_536],
        vec![1; 65_536],
        vec![0; 9],
        vec![0, 3, 1],
    ] {
        assert_eq!(
            decode(&[&noise, &frame.encode()[..]].concat()),
            [Ok(frame.clone())]
        );
    }
}

#[test]
fn an_echo_is_not_taken_for_a_reply() {
    let echo = Frame {
        id: 5,
        session: 6,
        body: Request::Open,
    }
    .encode();
    assert_eq!(
        decode::<Message>(&echo),
        [Err(Unreadable {
            id: 5,
            session: 6,
            kind: 2
        })]
    );
}

#[test]
fn inputs_keep_their_pins_apart() {
    let mut inputs = Inputs::default();
    for (pin, high) in [
        (2, true),
        (3, true),
        (3, false),
        (MAX_PINS - 1, true),
        (MAX_PINS, true),
    ] {
        inputs.set(pin, high);
    }
    let known: Vec<_> = (0..=u8::MAX)
        .filter_map(|pin| Some((pin, inputs.get(pin)?)))
        .collect();
    assert_eq!(known, [(2, true), (3, false), (MAX_PINS - 1, true)]);
}
