use pinward_conformance::requests::*;
use pinward_conformance::{Host, Target, ms, on_every_target};
use pinward_wire::{Event, Frame, Message, NO_SESSION, Refusal, Reply, Request};
use simboard::{Kind, Level};

on_every_target!(
    identify_opens_no_session_and_ids_come_back,
    a_request_straight_after_noise_is_answered,
    a_damaged_frame_is_dropped,
    an_intact_request_that_makes_no_sense_is_malformed,
    an_echo_of_its_own_words_is_not_answered,
    a_request_may_arrive_in_pieces_or_on_the_heels_of_another,
);

/// A frame made from the specification's words alone, since the wire crate will not make a bad one.
fn raw(id: u16, session: u16, body: &[u8]) -> Vec<u8> {
    stuffed(&[&id.to_le_bytes(), &session.to_le_bytes(), body].concat())
}

fn stuffed(content: &[u8]) -> Vec<u8> {
    let bits = content
        .iter()
        .flat_map(|byte| (0..8).rev().map(move |bit| byte >> bit & 1));
    let sum = bits.fold(0xffff_u16, |sum, bit| {
        sum << 1 ^ if sum >> 15 == bit.into() { 0 } else { 0x1021 }
    });
    let packet = [content, &sum.to_le_bytes()].concat();
    let pieces = packet
        .split(|&byte| byte == 0)
        .flat_map(|piece| [&[piece.len() as u8 + 1], piece].concat());
    [0].into_iter().chain(pieces).chain([0]).collect()
}

pub fn noise(count: usize) -> Vec<u8> {
    let states = std::iter::successors(Some(1_u32), |state| {
        Some(state.wrapping_mul(1_664_525).wrapping_add(12_345))
    });
    states
        .map(|state| (state >> 24) as u8)
        .take(count)
        .collect()
}

fn identify_opens_no_session_and_ids_come_back(target: Target) {
    let mut host = Host::started(target);
    for id in [1, 0x00ff, 0xff00, 0xffff] {
        host.send_bytes(&raw(id, 7, &[0x01]));
        let body = Message::Reply(Reply::Hello(target.hello()));
        assert_eq!(
            host.take_frames(),
            [Frame {
                id,
                session: NO_SESSION,
                body
            }]
        );
    }
    assert_eq!(host.ask(Request::Open), Reply::Hello(target.hello()));
}

fn a_request_straight_after_noise_is_answered(target: Target) {
    let mut host = Host::in_session(target);
    let cut_short = host.frame(switch(7)).encode()[..6].to_vec();
    for garbage in [
        vec![0xff, 0x00, 0x9c],
        vec![0xff; 3000],
        vec![0x01; 600],
        vec![0; 300],
        noise(6000),
        cut_short,
    ] {
        let ping = host.frame(Request::Ping);
        host.send_bytes(&[&garbage[..], &ping.encode()].concat());
        host.stay_silent(ms(30));
        let heard: Vec<_> = host
            .take_frames()
            .iter()
            .map(|frame| (frame.id, frame.session))
            .collect();
        assert_eq!(
            heard,
            [(ping.id, host.session)],
            "after {} bytes of noise",
            garbage.len()
        );
    }
    assert!(
        !host
            .board
            .events()
            .iter()
            .any(|event| matches!(event.kind, Kind::Pin { .. } | Kind::Overrun))
    );
}

fn a_damaged_frame_is_dropped(target: Target) {
    let mut host = Host::in_session(target);
    host.order(switch(7));
    let good = host.frame(drive(7, 100)).encode().to_vec();
    let mut damaged = Vec::new();
    for index in 1..good.len() - 1 {
        for bit in 0..8 {
            damaged.extend(
                good.iter()
                    .enumerate()
                    .map(|(at, byte)| byte ^ u8::from(at == index) << bit),
            );
        }
        damaged.extend([&good[..index], &good[index + 1..]].concat());
    }
    // Too short and too long, with good checksums.
    damaged.extend(stuffed(&[1, 0, 0, 0]));
    damaged.extend(raw(
        9,
        host.session,
        &[&[0x0c, 0x40, 0], &[1; 33][..]].concat(),
    ));
    host.send_bytes(&damaged);
    assert_eq!(host.take_frames(), []);
    assert_eq!(host.levels(7), [Level::Low]);

    host.send_bytes(&good);
    assert_eq!(host.take_frames().len(), 1);
    assert_eq!(host.levels(7), [Level::Low, Level::High]);
}

fn an_intact_request_that_makes_no_sense_is_malformed(target: Target) {
    let mut host = Host::in_session(target);
    let mut bodies = vec![
        vec![0x00],
        vec![0x0f],
        vec![0x7f, 1, 2],
        vec![0x0c],
        vec![0x0c, 0x40],
    ];
    bodies.extend([
        vec![0x05, 7, 2, 0],
        vec![0x06, 9, 2, 0, 0, 0, 0, 0],
        vec![0x08, 7, 3, 0, 0],
        vec![0x0d, 2, 3, 0, 0, 0, 0, 0, 0, 0, 0, 0],
        vec![0x0d, 2, 0, 2, 0, 0, 0, 0, 0, 0, 0, 0],
    ]);
    for (kind, length) in (0x01..)
        .zip([0_usize, 0, 0, 0, 3, 7, 7, 4, 6, 1, 1])
        .chain([(0x0d, 11), (0x0e, 5)])
    {
        for wrong in [length.checked_sub(1), Some(length + 1)]
            .into_iter()
            .flatten()
        {
            bodies.push(
                [kind, 7]
                    .into_iter()
                    .chain([0; 12])
                    .take(1 + wrong)
                    .collect(),
            );
        }
    }
    for body in bodies {
        host.send_bytes(&raw(500, host.session, &body));
        let refusal = Message::Reply(Reply::Refused(Refusal::Malformed));
        assert_eq!(
            host.take_frames(),
            [Frame {
                id: 500,
                session: host.session,
                body: refusal
            }],
            "{body:02x?}"
        );
    }
    assert_eq!(host.levels(7), []);

    // None of them renews the lease.
    for _ in 0..3 {
        host.send_bytes(&raw(500, host.session, &[0x0f]));
        host.stay_silent(ms(500));
    }
    assert!(
        host.take_frames()
            .iter()
            .any(|frame| frame.body == Message::Event(Event::Expired))
    );
}

fn an_echo_of_its_own_words_is_not_answered(target: Target) {
    let mut host = Host::in_session(target);
    let reply = host.exchange(Request::Ping);
    host.send_bytes(
        &[
            &reply.encode()[..],
            &raw(0, 0, &[0xc1]),
            &raw(3, 0, &[0x80]),
            &raw(4, 0, &[0xff]),
        ]
        .concat(),
    );
    assert_eq!(host.take_frames(), []);
    host.order(Request::Safe);
}

fn a_request_may_arrive_in_pieces_or_on_the_heels_of_another(target: Target) {
    let mut host = Host::in_session(target);
    let slow = host.frame(switch(7));
    for byte in slow.encode() {
        host.send_bytes(&[byte]);
        host.stay_silent(ms(20));
    }
    let burst = [drive(7, 100), drive(7, 0), drive(7, 100)].map(|request| host.frame(request));
    host.send_bytes(&burst.iter().flat_map(Frame::encode).collect::<Vec<_>>());
    let answered: Vec<_> = host.take_frames().iter().map(|frame| frame.id).collect();
    assert_eq!(answered, [slow.id, burst[0].id, burst[1].id, burst[2].id]);
    assert_eq!(
        host.levels(7),
        [Level::Low, Level::High, Level::Low, Level::High]
    );
}
