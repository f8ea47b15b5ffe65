use super::{Clocks, Moment, Timing, at, berlin};
use crate::messages::Words;

/// On a Friday afternoon.
fn parse(text: &str) -> Result<Timing, String> {
    Timing::parse(text, &berlin(), at("2027-01-01 15:00"))
}

#[test]
fn times_are_read_and_their_text_reads_back() {
    for (text, meaning) in [
        ("0  6 * * *", "every day at 06:00 (Europe/Berlin)"),
        ("0 0 6 * * 1-5", "every weekday at 06:00 (Europe/Berlin)"),
        (
            "*/5 * * * MON-FRI/2",
            "at \"*/5 * * * MON-FRI/2\" (Europe/Berlin)",
        ),
        ("@daily", "at \"@daily\" (Europe/Berlin)"),
        ("0 7 * * * Asia/Tokyo", "every day at 07:00 (Asia/Tokyo)"),
        (
            "30 18 * * 1,5",
            "every Monday and Friday at 18:30 (Europe/Berlin)",
        ),
        ("0 23 * * *", "every day at 23:00 (Europe/Berlin)"),
        ("0 0 * * *", "every day at 00:00 (Europe/Berlin)"),
        ("Every 90 Minutes", "every 1h30m"),
        ("every 1h", "every 1h"),
        ("in 2h", "once, in 2h"),
        ("in 30m", "once, in 30m"),
        ("in 1 hour 5 minutes", "once, in 1h5m"),
        ("in 25m", "once, in 25m"),
        ("30 6 * * *", "every day at 06:30 (Europe/Berlin)"),
        (
            "at 03-01 6:00",
            "once, on Mon 2027-03-01 06:00 (Europe/Berlin)",
        ),
        ("in 0,5h", "once, in 30m"),
        ("every 1,5 hours", "every 1h30m"),
        (
            "0 6 * * 1,5",
            "every Monday and Friday at 06:00 (Europe/Berlin)",
        ),
        (
            "at tuesday 6:00",
            "once, on Tue 2027-01-05 06:00 (Europe/Berlin)",
        ),
        ("0 6 * * *", "every day at 06:00 (Europe/Berlin)"),
        ("at 18:30", "once, on Fri 2027-01-01 18:30 (Europe/Berlin)"),
        ("at 6:00", "once, on Sat 2027-01-02 06:00 (Europe/Berlin)"),
        (
            "at tomorrow 12:00",
            "once, on Sat 2027-01-02 12:00 (Europe/Berlin)",
        ),
        (
            "2027-03-01T06:00:05-03:30",
            "once, on Mon 2027-03-01 10:30:05 (Europe/Berlin)",
        ),
        (
            "at 2027-07-01T06:00Z",
            "once, on Thu 2027-07-01 08:00 (Europe/Berlin)",
        ),
    ] {
        let when = parse(text).unwrap_or_else(|error| panic!("{error}"));
        assert_eq!(when.words(), meaning);
        assert_eq!(
            Timing::parse(&when.text, &when.zone, 0).unwrap().words(),
            meaning
        );
    }
}

#[test]
fn sunday_is_0_or_7() {
    for text in ["0 6 * * 0", "0 6 * * 7", "0 0 6 * * sun", "0 6 * * 6-7"] {
        assert_eq!(
            parse(text).unwrap().after(at("2027-01-02 12:00")),
            Some(at("2027-01-03 06:00")),
            "{text}"
        );
    }
}

#[test]
fn a_mistake_is_named() {
    for (text, part) in [
        ("", "is not a time"),
        ("0 6 * *", "five fields"),
        ("0 0 6 * * * 2027", "five fields"),
        ("0 25 * * *", "\"25\" in \"0 25 * * *\" is not a valid hour"),
        ("60 0 6 * * *", "valid second"),
        ("*/0 * * * *", "valid minute"),
        ("0 6 * * 8", "valid weekday"),
        ("0 6 * * ü", "is not a time"),
        ("0 6 30 2 *", "never happens"),
        ("@reboot", "is not a time"),
        ("every 10", "no unit"),
        ("every 500ms", "the shortest is 1s"),
        ("in -5m", "not a duration"),
        ("0 6", "five fields"),
        ("in 2 30m", "not a duration"),
        ("in 1, 5h", "not a duration"),
        ("every 1,000s", "its comma"),
        ("every day at 6,30", "every day at 6"),
        ("at 06:00-07:00", "not a date and time"),
        ("at 2027-03-01 06:00-07:00", "not a date and time"),
        ("0 22-6 * * *", "like 22-23,0-6"),
        ("tomorrow", "is not a time"),
        ("every day", "not a duration"),
        ("every day at 25", "every day at 6"),
        ("at 2027-02-30 06:00", "not a date and time"),
        ("at 2027-02-03 06:00+32000:00", "not a date and time"),
        ("0 6 * * * Mars/Olympus", "not a known time zone"),
    ] {
        let error = parse(text)
            .err()
            .unwrap_or_else(|| panic!("{text} was accepted"));
        assert!(error.contains(part), "{text}: {error}");
    }
    assert!(
        Timing::parse("at 18:30", &berlin(), 0)
            .err()
            .unwrap()
            .contains("the clock is not set")
    );
}

#[test]
fn a_pattern_that_does_not_do_what_it_seems_to_is_named_with_what_to_write() {
    for (text, part) in [
        (
            "*/120 * * * *",
            "\"every 120 minutes\" for even spacing, or 0 if",
        ),
        (
            "*/45 * * * *",
            "\"every 45 minutes\" for even spacing, or 0-59/45 if",
        ),
        ("*/90 * * * * *", "every 90 seconds"),
        ("0 */36 * * *", "only once in each day"),
        ("0 1,*/5 * * *", "start again with each day"),
        ("5/25 * * * *", "5-59/25"),
        ("0-59/90 * * * *", "only once in each hour"),
        ("0 8-12/6 * * *", "only once in each day"),
        ("0 6 */2 * *", "1-31/2"),
        ("0 6 1 */5 *", "each year"),
        ("0 6 * * */3", "each week"),
        ("0 6 1-7 * MON", "write +MON"),
        ("*/7 * * * *", "0-59/7"),
        ("0 6 */45 * *", "only once in each month"),
    ] {
        let surprise = parse(text)
            .unwrap()
            .surprise()
            .unwrap_or_else(|| panic!("{text} was accepted"));
        assert!(surprise.text.contains(part), "{text}: {surprise:?}");
        let only_warned = [
            "0 1,*/5 * * *",
            "0 6 */2 * *",
            "0 6 * * */3",
            "0 6 1-7 * MON",
            "*/7 * * * *",
        ];
        assert_eq!(surprise.is_grave, !only_warned.contains(&text), "{text}");
    }
    let clear = "*/60 * * * *|*/15 */24 * */3 *|5/15 8-18/2 */1 * *|0-59/45 * 1-31/2 * ?|0 6 1-7 * +MON|@weekly|every 45m";
    for text in clear.split('|') {
        assert_eq!(parse(text).unwrap().surprise(), None, "{text}");
    }
}

#[test]
fn an_end_is_one_moment_to_come() {
    let start = at("2027-01-01 15:00");
    let until = |text, unix, trusted| {
        super::super::end::time_until(
            text,
            &berlin(),
            Clocks {
                unix_ms: unix * 1000,
                at: Moment::BOOT,
                trusted,
            },
        )
        .map_err(|error| error.words())
    };
    for (text, end) in [
        ("at monday 0:00", "2027-01-04 00:00"),
        ("at friday 0:00", "2027-01-08 00:00"),
        ("at friday 18:00", "2027-01-01 18:00"),
        ("at friday 6:00", "2027-01-08 06:00"),
        ("at thursday 18:00", "2027-01-07 18:00"),
        ("at tomorrow 0:00", "2027-01-02 00:00"),
        ("at tomorrow 6:00", "2027-01-02 06:00"),
        ("at 18:00", "2027-01-01 18:00"),
        ("at 6:00", "2027-01-02 06:00"),
        ("at tomorrow 18:00", "2027-01-02 18:00"),
        ("at saturday 0:00", "2027-01-02 00:00"),
        ("at 12:00", "2027-01-02 12:00"),
        ("in 3 days", "2027-01-04 15:00"),
        ("at 2027-07-01 0:00", "2027-07-01 00:00"),
        ("at 2027-03-01 18:00", "2027-03-01 18:00"),
        ("2027-03-01t06:00:00.250z", "2027-03-01 07:00"),
        ("2027-03-01 06:00:00-01:00", "2027-03-01 08:00"),
    ] {
        assert_eq!(
            until(text, start, true).map(|span| start + span.as_secs() as i64),
            Ok(at(end)),
            "{text}"
        );
    }
    for (text, part) in [
        ("at today 0:00", "has passed"),
        ("at 2026-12-31 0:00", "has passed"),
        ("at 2030-01-01 0:00", "over a year"),
        ("0 6 * * 5", "repeats"),
        ("0 0 * * 5", "repeats"),
        ("0 6 * * *", "repeats"),
        ("sunset", "not a day or a time"),
        ("2027-02-30", "not a day or a time"),
        ("the tomatoes are ripe", "not a day or a time"),
        ("", "not a day or a time"),
    ] {
        assert!(
            until(text, start, true).unwrap_err().contains(part),
            "{text}"
        );
    }
    for (text, unix) in [
        ("at friday 0:00", start),
        ("at friday 0:00", 0),
        ("at 2027-03-01 0:00", 0),
    ] {
        assert!(
            until(text, unix, false)
                .unwrap_err()
                .contains("not trusted"),
            "{text}"
        );
    }
    assert!(until("in 2h", 0, false).is_ok());
}

#[test]
fn no_pattern_panics() {
    let parts = [
        "*", "*", "*", "0", "7", "31", "99999", "L", "W", "#", "?", "+", "-", "/", ",", "MON",
        "JAN", "@",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    let mut field = || {
        (0..random.usize(1..3) * random.usize(1..3))
            .map(|_| parts[random.usize(..parts.len())])
            .collect::<String>()
    };
    let mut accepted = 0;
    for round in 0..600 {
        let mut fields = vec!["*".to_string(); 5];
        fields[round % 5] = field();
        accepted += usize::from(parse(&fields.join(" ")).is_ok());
    }
    assert!((20..580).contains(&accepted), "{accepted}");
}
