//! Noise, and replies that are late, lost or out of turn.

use pinward_wire::{Event, Frame, Message};

use super::fake::{Chip, Fake};
use super::*;

fn is_drive(request: &Frame<Request>) -> bool {
    matches!(request.body, Request::Drive { .. })
}

/// Runs `instead` in place of the usual answer to the first request that is `wanted`.
pub fn once(
    fake: &Fake,
    wanted: fn(&Frame<Request>) -> bool,
    instead: fn(&mut Chip, &Frame<Request>),
) {
    let mut done = false;
    fake.with(|chip| {
        chip.script(move |chip, request| {
            let now = wanted(request) && !std::mem::replace(&mut done, true);
            if now {
                instead(chip, request);
            }
            !now
        });
    });
}

fn without_pings(fake: &Fake, from: usize) -> Vec<Request> {
    fake.with(|chip| {
        chip.heard[from..]
            .iter()
            .filter(|&request| *request != Request::Ping)
            .cloned()
            .collect()
    })
}

#[test]
fn a_board_that_ignores_the_first_greeting_is_asked_again() {
    let fake = Fake::new();
    once(&fake, |_| true, |_, _| ());
    let host = Host::new(&fake.path, &[output(7)]);
    assert_eq!(
        host.link.wait_until_settled(PATIENCE),
        LinkStatus::Connected
    );
    assert_eq!(host.reports.try_recv(), Ok(PinReport::Ready));
    assert_eq!(
        without_pings(&fake, 0)[..3],
        [Request::Identify, Request::Identify, Request::Open]
    );
}

#[test]
fn garbage_before_every_reply_and_a_flood_between_them_lose_nothing() {
    let (fake, host) = Fake::connected(&[output(7)]);
    fake.with(|chip| {
        chip.outbox.extend([b'x'; 64 * 1024]);
        chip.script(|chip, _| {
            chip.outbox.extend([0xff, 0x00, 0x9c]);
            true
        });
    });
    host.set("7", 100);
    fake.with(|chip| chip.noise = (0..=255).cycle().take(2000).collect());
    host.set("7", 0);
    assert_eq!(host.link.analog(&a0()).unwrap(), 0.25);
    assert_eq!(host.reports.try_recv().ok(), None);
}

#[test]
fn endless_noise_is_no_firmware_and_a_later_start_is_still_heard() {
    let fake = Fake::new();
    fake.with(|chip| {
        chip.noise = b"temperature=21.5\r\n".repeat(100);
        chip.script(|_, _| false);
    });
    let host = Host::new(&fake.path, &[output(7)]);
    let status = host.link.wait_until_settled(PATIENCE).to_string();
    assert!(
        status.starts_with("no Pinward firmware; run `pinward flash uno`"),
        "{status}"
    );
    host.expect_loss("no Pinward firmware");
    assert!(
        without_pings(&fake, 0)
            .iter()
            .all(|request| *request == Request::Identify)
    );
    fake.greet();
    assert_eq!(host.next(), PinReport::Ready);
}

#[test]
fn an_event_and_an_old_reply_are_not_taken_for_the_answer() {
    let (fake, host) = Fake::connected(&[button(2)]);
    let analog = |request: &Frame<Request>| matches!(request.body, Request::Analog { .. });
    once(&fake, analog, |chip, request| {
        chip.event(Event::Input {
            pin: 2,
            high: false,
        });
        chip.say(
            request.id.wrapping_sub(1),
            Message::Reply(Reply::Analog {
                value: 4,
                full_scale: 4,
            }),
        );
        chip.say(
            request.id,
            Message::Reply(Reply::Analog {
                value: 2,
                full_scale: 4,
            }),
        );
    });
    assert_eq!(host.link.analog(&a0()).unwrap(), 0.5);
    host.expect_input("2", true);
}

#[test]
fn a_reply_that_comes_after_its_timeout_does_not_leave_the_link_one_behind() {
    let (fake, host) = Fake::connected(&[]);
    let (mut late, mut count) = (None, 0);
    fake.with(|chip| {
        chip.script(move |chip, request| {
            let Request::Analog { .. } = request.body else {
                return true;
            };
            count += 1;
            let reply = Message::Reply(Reply::Analog {
                value: count,
                full_scale: 8,
            });
            if count == 1 {
                late = Some((request.id, reply));
            } else {
                late.take()
                    .into_iter()
                    .chain([(request.id, reply)])
                    .for_each(|(id, reply)| chip.say(id, reply));
            }
            false
        });
    });
    assert_eq!(
        [
            host.link.analog(&a0()).unwrap(),
            host.link.analog(&a0()).unwrap()
        ],
        [2.0 / 8.0, 3.0 / 8.0]
    );
}

#[test]
fn a_write_that_times_out_is_read_back_and_repeated_only_if_it_did_not_happen() {
    let (fake, host) = Fake::connected(&[output(7), output(8)]);
    let on = |pin| Request::Drive {
        pin,
        level: 100,
        for_ms: None,
    };
    let from = fake.with(|chip| chip.heard.len());
    once(&fake, is_drive, |chip, request| {
        drop(chip.carry_out(request))
    });
    host.set("7", 100);
    once(&fake, is_drive, |_, _| ());
    host.set("8", 100);
    assert_eq!(
        without_pings(&fake, from),
        [
            on(7),
            Request::Peek { pin: 7 },
            on(8),
            Request::Peek { pin: 8 },
            on(8)
        ]
    );
}

#[test]
fn a_lost_order_that_only_changes_the_time_is_repeated() {
    let (fake, host) = Fake::connected(&[output(7)]);
    host.set("7", 100);
    once(&fake, is_drive, |_, _| ());
    host.link
        .drive("7", 100, Some(Duration::from_secs(60)))
        .unwrap();
    host.link.confirm("7").unwrap();
    let last = without_pings(&fake, 0).pop().unwrap();
    assert!(
        matches!(last, Request::Drive { for_ms: Some(ms), .. } if ms.get() <= 59_500),
        "{last:?}"
    );
}

#[test]
fn a_pulse_that_is_lost_is_not_made_late() {
    let (fake, host) = Fake::connected(&[output(7)]);
    once(
        &fake,
        |request| matches!(request.body, Request::Drive { level: 100, .. }),
        |_, _| (),
    );
    host.link
        .drive("7", 100, Some(Duration::from_millis(400)))
        .unwrap();
    assert!(
        host.link
            .confirm("7")
            .unwrap_err()
            .to_string()
            .contains("its time was over")
    );
    assert_eq!(
        fake.with(|chip| (chip.levels[&7], chip.drives().pop())),
        (0, Some((7, 0)))
    );
}

#[test]
fn an_unanswered_i2c_write_is_not_repeated_and_holds_up_no_safe_order() {
    let (fake, host) = Fake::connected(&[output(7), output(8)]);
    host.set("7", 100);
    let is_i2c = |request: &Request| matches!(request, Request::I2c { .. });
    fake.with(|chip| chip.script(move |_, request| !is_i2c(&request.body)));
    let link = &host.link;
    std::thread::scope(|scope| {
        let writing = scope.spawn(|| link.i2c(0, 0x48, &[1], &mut []));
        fake.wait_until(|chip| chip.heard.iter().any(is_i2c));
        (1..=100).for_each(|level| link.drive("8", level, None).unwrap());
        link.drive("7", 0, None).unwrap();
        assert_eq!(
            writing.join().unwrap().unwrap_err().kind(),
            ErrorKind::TimedOut
        );
    });
    link.confirm("7").and_then(|()| link.confirm("8")).unwrap();
    // Once while the I2C reply was awaited, and again in its turn; of all the levels for pin 8, only the last.
    assert_eq!(
        fake.with(|chip| chip.drives()),
        [(7, 100), (7, 0), (7, 0), (8, 100)]
    );
    assert_eq!(
        fake.with(|chip| chip.heard.iter().filter(|&request| is_i2c(request)).count()),
        1
    );
}

#[test]
fn a_restart_is_a_loss_with_or_without_its_greeting_and_no_level_is_replayed() {
    let (fake, host) = Fake::connected(&[output(7), output(8)]);
    host.set("7", 100);
    once(&fake, is_drive, |chip, _| {
        chip.session = 0;
        chip.event(Event::Started(chip.hello));
    });
    host.link.drive("8", 100, None).unwrap();
    host.expect_loss("it restarted;");
    assert_eq!(host.next(), PinReport::Ready);
    assert!(
        host.link
            .confirm("8")
            .unwrap_err()
            .to_string()
            .contains("went back to safe")
    );

    fake.with(|chip| chip.session = 0);
    host.expect_loss("restarted or its lease ran out");
    assert_eq!(host.next(), PinReport::Ready);
    assert_eq!(fake.with(|chip| chip.drives()), [(7, 100), (8, 100)]);
}

#[test]
fn a_board_that_goes_silent_is_told_to_be_safe_in_case_it_still_hears() {
    let (fake, host) = Fake::connected(&[output(7)]);
    host.set("7", 100);
    fake.with(|chip| {
        chip.script(|chip, request| {
            chip.carry_out(request);
            false
        });
    });
    host.expect_loss("stopped answering");
    fake.wait_until(|chip| chip.levels[&7] == 0 && chip.heard.contains(&Request::Safe));
    assert_eq!(
        host.link.drive("7", 100, None).unwrap_err().kind(),
        ErrorKind::NotConnected
    );
    host.link.drive("7", 0, None).unwrap();
    assert_eq!(
        host.link.confirm("7").unwrap_err().kind(),
        ErrorKind::NotConnected
    );
}

#[test]
fn a_ping_makes_up_for_a_lost_input_event() {
    let (fake, host) = Fake::connected(&[button(2)]);
    for high in [true, false] {
        fake.with(|chip| chip.inputs.set(2, high));
        host.expect_input("2", !high);
    }
}
