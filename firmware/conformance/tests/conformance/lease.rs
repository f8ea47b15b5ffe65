use pinward_conformance::requests::*;
use pinward_conformance::{Host, Target, Wave, ms, on_every_target};
use pinward_wire::{Bias, Event, Frame, Message, NO_SESSION, Refusal, Reply, Request, Signal};
use simboard::Level::{High, Low};

use crate::assert_near;

on_every_target!(
    silence_makes_every_kind_of_output_safe,
    pings_keep_the_lease,
    noise_and_other_sessions_do_not_keep_the_lease,
    only_the_open_session_may_change_anything,
    what_a_frozen_host_had_buffered_is_refused,
    a_timed_run_ends_by_itself,
    each_drive_replaces_the_last_ones_time,
    the_lease_cuts_a_timed_run_short_for_good,
);

fn silence_makes_every_kind_of_output_safe(target: Target) {
    let mut host = Host::in_session(target);
    let fan = target.coarse_pins()[0];
    let filter = output(4, Signal::Digital, false, 100);
    for request in [
        relay(7),
        filter,
        pwm(fan, 61),
        servo(8, 1000, 2000),
        drive(4, 0),
        drive(fan, 40),
        drive(8, 100),
    ] {
        host.order(request);
    }
    host.order(drive(7, 100));
    let last_word = host.changed_at(7);
    host.stay_silent(ms(2000));

    assert_eq!(
        (host.levels(7), host.levels(4)),
        (vec![High, Low, High], vec![High, Low, High])
    );
    assert_near!(host.changed_at(7) - last_word, ms(1500), ms(4));
    assert!(host.board.level(fan) == Low && host.changed_at(fan) < last_word + ms(1504));
    assert_near!(
        Wave::since(&host, 8, last_word + ms(1504)).pulses[0].as_micros(),
        1000,
        20
    );
    assert_eq!(
        host.take_frames(),
        [Frame {
            id: 0,
            session: NO_SESSION,
            body: Message::Event(Event::Expired)
        }]
    );
    assert_eq!(host.exchange(Request::Ping).session, NO_SESSION);
}

fn pings_keep_the_lease(target: Target) {
    let mut host = Host::in_session(target);
    host.order(switch(7));
    host.order(drive(7, 100));
    for _ in 0..3 {
        host.stay_silent(ms(1450));
        assert_eq!(host.exchange(Request::Ping).session, host.session);
    }
    assert_eq!(
        (host.levels(7), host.take_events()),
        (vec![Low, High], vec![])
    );
}

fn noise_and_other_sessions_do_not_keep_the_lease(target: Target) {
    let mut host = Host::in_session(target);
    host.order(switch(7));
    host.order(drive(7, 100));
    let last_word = host.changed_at(7);
    host.session ^= 0x100;
    // The line is never quiet.
    let chatter = [
        &crate::framing::noise(1000)[..],
        &host.frame(Request::Ping).encode(),
    ]
    .concat();
    host.send_bytes(&chatter.repeat(20));
    assert_eq!(host.levels(7), [Low, High, Low]);
    assert_near!(host.changed_at(7) - last_word, ms(1500), ms(8));
}

fn only_the_open_session_may_change_anything(target: Target) {
    let mut host = Host::started(target);
    let guarded = [
        switch(7),
        pwm(9, 0),
        servo(7, 1000, 2000),
        input(7, Bias::None, 0),
        drive(7, 100),
        i2c(64, &[], 0),
    ];
    let refuses = |host: &mut Host, session| {
        host.session = session;
        for request in guarded.clone() {
            host.expect_refusal(request, Refusal::Stale);
        }
        for request in [
            Request::Ping,
            Request::Safe,
            Request::Peek { pin: 7 },
            Request::Analog { channel: 0 },
        ] {
            assert!(!matches!(host.ask(request), Reply::Refused(_)));
        }
    };
    refuses(&mut host, NO_SESSION);
    host.open();
    let first = host.session;
    host.open();
    assert_ne!(host.session, first);
    refuses(&mut host, first);
    refuses(&mut host, NO_SESSION);
    assert_eq!((host.levels(7), host.levels(9)), (vec![], vec![]));
}

fn what_a_frozen_host_had_buffered_is_refused(target: Target) {
    let mut host = Host::in_session(target);
    host.order(relay(7));
    host.stay_silent(ms(1600));
    host.expect_refusal(drive(7, 100), Refusal::Stale);
    host.exchange(Request::Open);
    host.expect_refusal(drive(7, 100), Refusal::Stale);
    assert_eq!(host.levels(7), [High]);

    host.open();
    host.order(drive(7, 100));
    assert_eq!(host.levels(7), [High, Low]);
}

fn a_timed_run_ends_by_itself(target: Target) {
    let mut host = Host::in_session(target);
    // The last two would end early if their times were cut to 16 bits, or taken as signed.
    let runs = [(2, 3000), (4, 50), (7, 65_536 + 100), (8, u32::MAX)];
    for (pin, millis) in runs {
        host.order(switch(pin));
        host.order(drive_for(pin, 100, millis));
    }
    host.keep_alive(ms(3100));
    for (pin, millis) in &runs[..2] {
        let [_, (on, High), (off, Low)] = host.board.history(*pin)[..] else {
            panic!("{:?}", host.levels(*pin))
        };
        assert_near!(off - on, ms((*millis).into()), ms(5));
    }
    assert_eq!(
        host.ask(Request::Peek { pin: 2 }),
        Reply::Pin {
            high: false,
            level: Some(0)
        }
    );
    assert_eq!(
        (host.levels(7), host.levels(8)),
        (vec![Low, High], vec![Low, High])
    );
}

fn each_drive_replaces_the_last_ones_time(target: Target) {
    let mut host = Host::in_session(target);
    for request in [
        switch(7),
        switch(8),
        drive_for(7, 100, 100),
        drive(7, 100),
        drive_for(8, 100, 60_000),
    ] {
        host.order(request);
    }
    host.order(drive_for(8, 100, 100));
    host.stay_silent(ms(200));
    assert_eq!(
        (host.levels(7), host.levels(8)),
        (vec![Low, High], vec![Low, High, Low])
    );
}

fn the_lease_cuts_a_timed_run_short_for_good(target: Target) {
    let mut host = Host::in_session(target);
    host.order(switch(7));
    host.order(drive_for(7, 100, 60_000));
    host.stay_silent(ms(1510));
    assert_eq!(host.levels(7), [Low, High, Low]);
    host.open();
    host.order(switch(7));
    host.keep_alive(ms(100));
    assert_eq!(host.levels(7), [Low, High, Low]);
}
