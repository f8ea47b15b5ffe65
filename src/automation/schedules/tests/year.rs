//! A year with both changes of daylight saving, a start in 1970, steps either way and power cuts.
//!
//! What should run is worked out minute by minute with plain arithmetic, with no cron parser and no zone file.

use std::collections::BTreeSet;

use super::{ClockedSchedule, DAY, HOUR, at};

/// 01:00 UTC on 2027-03-28 and on 2027-10-31.
const SPRING: i64 = 1_806_195_600;
const AUTUMN: i64 = 1_824_944_400;

fn local(time: i64) -> i64 {
    time + if (SPRING..AUTUMN).contains(&time) {
        2 * HOUR
    } else {
        HOUR
    }
}

type Oracle = fn(i64) -> bool;

const JOBS: [(&str, Oracle); 7] = [
    ("0 6 * * *", |time| local(time) % DAY == 6 * HOUR),
    // Straight after the gap, and at the first of the repeated times.
    ("30 2 * * *", |time| {
        time == SPRING || local(time) % DAY == 9000 && time != AUTUMN + 1800
    }),
    ("30 2,14 * * *", |time| {
        time == SPRING || local(time) % (DAY / 2) == 9000 && time != AUTUMN + 1800
    }),
    ("*/30 * * * *", |time| time % 1800 == 0),
    // The first day of 1970 was a Thursday.
    ("0 0 6 * * 1-5", |time| {
        local(time) % DAY == 6 * HOUR && (1..=5).contains(&((local(time) / DAY + 4) % 7))
    }),
    ("0 7 * * * Asia/Tokyo", |time| time % DAY == 22 * HOUR),
    ("at 2027-08-01 12:00", |time| time == 1_817_114_400),
];

/// Each stretch that the calendar lives through: its start, its end, and whether it begins with a boot.
fn stretches() -> Vec<(i64, i64, bool)> {
    [
        ("2027-01-01 09:10", "2027-02-10 12:10", false),
        // Three days ahead by mistake, and put right after a day.
        ("2027-02-13 12:10", "2027-02-14 12:10", false),
        ("2027-02-11 12:10", "2027-04-20 06:40", false),
        ("2027-04-20 04:40", "2027-06-01 05:10", false),
        ("2027-06-03 07:10", "2027-07-15 06:10", true),
        // Back by a little, across a restart.
        ("2027-07-15 05:50", "2027-09-01 05:59", true),
        ("2027-09-01 06:01", "2028-01-02 00:10", false),
    ]
    .map(|(start, end, boots)| (at(start), at(end), boots))
    .into()
}

fn live_the_year(when: &str) -> ClockedSchedule {
    let mut board = ClockedSchedule::new(when, 0, false);
    board.live(2 * DAY);
    for (start, end, boots) in stretches() {
        if boots {
            board.reboot(0, false);
            board.live(HOUR);
        }
        board.step(start, true);
        board.live(end - start);
    }
    board
}

#[test]
fn each_slot_that_the_clock_passed_through_runs_once_and_those_jumped_over_are_reported() {
    for (when, is_slot) in JOBS {
        let slots =
            |start: i64, end: i64| (start + 60..=end).step_by(60).filter(|time| is_slot(*time));
        let (mut seen, mut runs, mut missed, mut reached) = (BTreeSet::new(), Vec::new(), 0, None);
        for (start, end, _) in stretches() {
            missed += slots(reached.unwrap_or(start), start)
                .filter(|slot| !seen.contains(slot))
                .count() as u64;
            runs.extend(slots(start, end).filter(|slot| seen.insert(*slot)));
            reached = Some(end);
        }
        let board = live_the_year(when);
        assert!(!runs.is_empty());
        assert_eq!(
            board.runs.iter().zip(&runs).find(|(ran, due)| ran != due),
            None,
            "{when}"
        );
        assert_eq!(
            (board.runs.len(), board.missed),
            (runs.len(), missed),
            "{when}"
        );
    }
}

#[test]
fn an_interval_follows_elapsed_time_through_it_all() {
    let lived = 2 * DAY
        + 2 * HOUR
        + stretches()
            .iter()
            .map(|(start, end, _)| end - start)
            .sum::<i64>();
    let board = live_the_year("every 7h");
    assert_eq!(
        (board.runs.len() as i64, board.missed),
        (lived / (7 * HOUR), 0)
    );
}
