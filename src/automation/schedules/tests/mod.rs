mod pauses;
mod times;
mod year;

use std::time::Duration;

use super::timer::{Clocks, Due, MANY, Timer};
use super::timing::{Timing, TimingKind};
use crate::base::clock::Moment;
use crate::base::zone::Zone;

const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;

fn berlin() -> Zone {
    Zone::named("Europe/Berlin").unwrap()
}

/// `2027-03-01 06:00` in Berlin.
fn at(local: &str) -> i64 {
    let TimingKind::At(time) = Timing::parse(local, &berlin(), 0).unwrap().form else {
        panic!("{local}")
    };
    time
}

/// One schedule on a board whose clocks the test moves.
struct ClockedSchedule {
    when: Timing,
    fallback: Option<Duration>,
    timer: Timer,
    now: Clocks,
    /// What the calendar showed at each run.
    runs: Vec<i64>,
    missed: u64,
}

impl ClockedSchedule {
    fn new(when: &str, unix: i64, trusted: bool) -> Self {
        let (when, now) = (
            Timing::parse(when, &berlin(), unix).unwrap(),
            Clocks {
                unix_ms: unix * 1000,
                at: Moment::BOOT,
                trusted,
            },
        );
        let mut timer = Timer::default();
        timer.arm(&when, now);
        Self {
            when,
            fallback: None,
            timer,
            now,
            runs: Vec::new(),
            missed: 0,
        }
    }

    fn look(&mut self) {
        let Due { run, missed, .. } = self.timer.advance(&self.when, self.fallback, self.now);
        self.runs.extend(run.then_some(self.now.unix()));
        self.missed += missed;
    }

    /// Lets time pass, waking only when the timer asks for it.
    fn live(&mut self, seconds: i64) {
        let end = self.now.at + Duration::from_secs(seconds as u64);
        self.look();
        while self.now.at < end {
            let nap = self
                .timer
                .wait(self.now)
                .unwrap_or(Duration::MAX)
                .min(end.since(self.now.at));
            assert!(!nap.is_zero(), "the runner would spin");
            self.now = Clocks {
                unix_ms: self.now.unix_ms + nap.as_millis() as i64,
                at: self.now.at + nap,
                ..self.now
            };
            self.look();
        }
    }

    fn step(&mut self, unix: i64, trusted: bool) {
        self.now = Clocks {
            unix_ms: unix * 1000,
            trusted,
            ..self.now
        };
        self.look();
    }

    /// Only what was saved survives, and time spent powered off counts as none.
    fn reboot(&mut self, unix: i64, trusted: bool) {
        self.timer = Timer::from_json(&self.timer.to_json(self.now.at), Moment::BOOT);
        self.now.at = Moment::BOOT;
        self.step(unix, trusted);
    }
}

#[test]
fn a_missed_slot_tells_its_age() {
    let start = at("2027-01-04 06:10");
    for (when, minutes) in [
        ("0 * * * *", 40),
        ("at 07:00", 160),
        ("every 1h", 30),
        ("in 1h", 150),
    ] {
        let board = ClockedSchedule::new(when, start, true);
        let mut timer = Timer::from_json(&board.timer.to_json(Moment::BOOT), Moment::BOOT);
        let gone = 210 * 60;
        let now = Clocks {
            unix_ms: (start + gone) * 1000,
            at: Moment::BOOT + Duration::from_secs(gone as u64),
            trusted: true,
        };
        let due = timer.advance(&board.when, None, now);
        assert_eq!(
            (due.run, due.age.as_secs() / 60),
            (false, minutes),
            "{when}"
        );
    }
}

#[test]
fn a_jump_brings_no_burst_even_when_it_lands_just_after_a_slot() {
    let mut board = ClockedSchedule::new("*/5 * * * *", at("2027-01-04 10:01"), true);
    board.step(at("2027-01-07 10:00:20"), true);
    assert_eq!((board.runs.len(), board.missed), (0, 3 * 288));
    board.step(0, false);
    board.live(DAY);
    board.step(at("2027-02-01 10:01"), true);
    assert_eq!((board.runs.len(), board.missed), (0, 3 * 288 + MANY));
    board.live(300);
    assert_eq!(board.runs, [at("2027-02-01 10:05")]);
}

#[test]
fn a_small_correction_or_a_short_stall_loses_nothing() {
    let six = at("2027-01-04 06:00");
    let mut corrected = ClockedSchedule::new("0 6 * * *", six - 1, true);
    corrected.step(six, true);
    corrected.step(six - 1, true);
    corrected.live(HOUR);
    assert_eq!((corrected.runs, corrected.missed), (vec![six], 0));
    for (stall, runs) in [(30, 1), (600, 0)] {
        let mut board = ClockedSchedule::new("0 6 * * *", six - 1, true);
        board.now.at = board.now.at + Duration::from_secs(stall as u64);
        board.step(six - 1 + stall, true);
        assert_eq!((board.runs.len() as u64, board.missed), (runs, 1 - runs));
    }
}

#[test]
fn a_one_shot_is_taken_once_whether_it_ran_or_was_missed() {
    let start = at("2027-01-04 06:00");
    for when in ["at 07:00", "in 1h"] {
        let mut board = ClockedSchedule::new(when, start, true);
        board.live(2 * HOUR);
        board.reboot(start, true);
        board.live(2 * HOUR);
        assert_eq!(
            (board.runs, board.missed),
            (vec![start + HOUR], 0),
            "{when}"
        );
    }
    let mut board = ClockedSchedule::new("at 07:00", start, true);
    board.reboot(start + 2 * HOUR, true);
    board.live(DAY);
    assert_eq!((board.runs.len(), board.missed), (0, 1));
}

#[test]
fn a_daily_job_can_go_on_by_elapsed_time_and_does_not_run_twice_when_the_clock_returns() {
    let mut board = ClockedSchedule {
        fallback: Some(Duration::from_secs(DAY as u64)),
        ..ClockedSchedule::new("0 6 * * *", at("2027-01-04 04:00"), true)
    };
    board.live(HOUR);
    board.reboot(0, false);
    board.live(2 * DAY + 2 * HOUR);
    assert_eq!(board.runs, [HOUR, HOUR + DAY, HOUR + 2 * DAY]);
    // The last of those was an hour ago, and stands for today's.
    board.reboot(at("2027-01-07 05:00"), true);
    board.live(2 * DAY);
    assert_eq!(
        (&board.runs[3..], board.missed),
        (&[at("2027-01-08 06:00")][..], 0)
    );
}
