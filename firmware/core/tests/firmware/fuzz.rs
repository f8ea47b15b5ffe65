//! Both ends' frames, damaged on the line or sound and senseless.

use pinward_wire::{Body, Decoder, Frame, Hello, Inputs, Mcu, Message};

use super::*;

fn requests() -> Vec<Request> {
    vec![
        drive(0, 0),
        drive(40, 70_000),
        claim(1, PWM, true, 30),
        claim(2, SERVO, false, 0),
        claim(3, Signal::Digital, true, 0),
        Request::ClaimInput {
            pin: 1,
            bias: Bias::PullUp,
            debounce_ms: 20,
        },
        Request::I2c {
            address: 0x76,
            write: I2cBytes::from_array([0xd0, 0]),
            read: 2,
        },
        counters::claim_counter(2),
        Request::Acknowledge { pin: 2, total: 9 },
        Request::Peek { pin: 1 },
        Request::Analog { channel: 0 },
        Request::Safe,
    ]
}

/// Makes a frame as docs/internals/wire-protocol.md describes it, without the codec under test.
fn make_frame(body: &[u8], session: u16) -> Vec<u8> {
    let mut packet = [&[1, 0], &session.to_le_bytes(), body].concat();
    packet.extend(checksum(&packet).to_le_bytes());
    let runs = packet
        .split(|byte| *byte == 0)
        .flat_map(|run| [&[run.len() as u8 + 1], run].concat());
    [0].into_iter().chain(runs).chain([0]).collect()
}

fn checksum(bytes: &[u8]) -> u16 {
    let bits = bytes
        .iter()
        .flat_map(|byte| (0..8).rev().map(move |bit| u16::from(byte >> bit & 1)));
    bits.fold(0xffff, |crc, bit| (crc << 1) ^ ((crc >> 15 ^ bit) * 0x1021))
}

/// The body of the frame that stood between two zeros, if its checksum is right. One damaged frame in 65,536 passes by
/// chance.
fn read_frame(mut stuffed: &[u8]) -> Option<Vec<u8>> {
    let mut packet = Vec::new();
    while let Some((length, rest)) = stuffed.split_first() {
        let (run, rest) = rest.split_at_checked(usize::from(*length) - 1)?;
        packet.extend(run.iter().chain(rest.first().map(|_| &0)));
        stuffed = rest;
    }
    let (content, sum) = packet.split_last_chunk()?;
    (checksum(content).to_le_bytes() == *sum).then_some(content.get(4..)?.into())
}

fn body_of(body: impl Body) -> Vec<u8> {
    Frame {
        id: 1,
        session: 1,
        body,
    }
    .encode()
    .split(|byte| *byte == 0)
    .find_map(read_frame)
    .unwrap()
}

/// Returns the last reply.
fn deliver(bench: &mut Bench, bytes: &[u8]) -> Option<Reply> {
    bench.state.borrow_mut().from_host.extend(bytes);
    let mut reply = None;
    while !bench.state.borrow().from_host.is_empty() {
        reply = bench.advance(0).or(reply);
    }
    reply.map(|(_, reply)| reply)
}

#[test]
fn a_damaged_frame_switches_nothing_and_the_next_is_obeyed() {
    let session = running(0, 0).session;
    let samples: Vec<_> = requests()
        .into_iter()
        .map(|request| make_frame(&body_of(request), session))
        .collect();
    mutator::bytes(3000, &samples, |line| {
        let mut bench = running(0, 0);
        let reply = deliver(&mut bench, &[line, &[0]].concat());
        if line.split(|byte| *byte == 0).find_map(read_frame).is_none() {
            assert_eq!((reply, bench.actions()), (None, vec![]));
            assert_eq!(
                (bench.ask(drive(0, 0)), bench.actions()),
                (Reply::Done, vec![PinAction::Level(1, false)])
            );
            return false;
        }
        true
    });
}

#[test]
fn a_refused_request_changes_no_pin_and_no_request_outlasts_the_lease() {
    let samples: Vec<_> = requests().into_iter().map(body_of).collect();
    mutator::bytes(3000, &samples, |body| {
        let (mut bench, body) = (running(0, 0), &body[..body.len().min(200)]);
        let frame = make_frame(body, bench.session);
        let is_taken = !matches!(deliver(&mut bench, &frame), None | Some(Reply::Refused(_)));
        let mut actions = bench.actions();
        assert!(is_taken || actions.is_empty(), "{actions:?}");
        let request = frame
            .iter()
            .scan(Decoder::new(), |decoder, byte| Some(decoder.push(*byte)))
            .flatten()
            .next();
        bench.advance(LEASE_MS);
        actions.extend(bench.actions());
        // A new claim brings a safe level of its own.
        if !matches!(
            request,
            Some(Ok(Frame {
                body: Request::ClaimOutput { pin: 1, .. }
                    | Request::ClaimInput { pin: 1, .. }
                    | Request::ClaimCounter { pin: 1, .. },
                ..
            }))
        ) || !is_taken
        {
            assert_eq!(
                actions
                    .iter()
                    .rfind(|action| matches!(action, PinAction::Level(1, _))),
                Some(&PinAction::Level(1, false))
            );
        }
        is_taken
    });
}

#[test]
fn a_message_that_is_read_is_the_same_when_it_is_sent_on() {
    let hello = Hello {
        version: 1,
        mcu: Mcu::Atmega328p,
        pins: 20,
    };
    let replies = [
        Reply::Hello(hello),
        Reply::Refused(Refusal::Busy),
        Reply::Inputs(Inputs::default()),
        Reply::Pin {
            high: true,
            level: Some(40),
        },
        Reply::Analog {
            value: 512,
            full_scale: 1023,
        },
        Reply::I2c(I2cBytes::from_array([1, 0, 2])),
    ];
    let events = [
        Event::Started(hello),
        Event::Expired,
        Event::Count {
            pin: 2,
            total: 70_000,
            too_fast: false,
        },
        Event::Input { pin: 2, high: true },
    ];
    let samples: Vec<_> = replies
        .map(Message::Reply)
        .into_iter()
        .chain(events.map(Message::Event))
        .map(body_of)
        .collect();
    let mut decoder = Decoder::new();
    let mut read = |wire: &[u8]| {
        wire.iter()
            .filter_map(|byte| decoder.push::<Message>(*byte)?.ok())
            .fold(None, |_, frame| Some(frame))
    };
    mutator::bytes(3000, &samples, |body| {
        read(body);
        let Some(frame) = read(&make_frame(&body[..body.len().min(200)], 7)) else {
            return false;
        };
        assert!(
            !matches!(frame.body, Message::Reply(Reply::Analog { value, full_scale }) if value > full_scale || full_scale == 0)
        );
        assert_eq!(read(&frame.encode()), Some(frame));
        true
    });
}
