//! Skipping one run, and pauses that end by themselves.

use super::super::pause::Pause;
use super::super::skip::leave_out;
use super::*;

impl ClockedSchedule {
    /// Moves both clocks on, looks at them once, and gives whether it runs and how many runs were missed.
    fn look_after(&mut self, seconds: i64, skipped: &mut Option<i64>) -> (bool, u64) {
        self.now.unix_ms += seconds * 1000;
        self.now.at = self.now.at + Duration::from_secs(seconds as u64);
        let mut due = self.timer.advance(&self.when, None, self.now);
        leave_out(
            skipped,
            &mut due,
            self.now.unix(),
            self.when.needs_calendar(),
        );
        (due.run, due.missed)
    }
}

#[test]
fn a_skip_takes_one_run_and_no_more() {
    for when in ["0 6 * * *", "every 1d"] {
        let start = at("2027-03-01 06:00");
        let mut board = ClockedSchedule::new(when, start, true);
        let mut skipped = Some(start + DAY);
        assert_eq!(board.look_after(HOUR, &mut skipped), (false, 0), "{when}");
        assert_eq!(
            board.look_after(23 * HOUR, &mut skipped),
            (false, 0),
            "{when}"
        );
        assert_eq!(board.look_after(DAY, &mut skipped), (true, 0), "{when}");
    }
}

#[test]
fn a_skipped_run_that_was_missed_anyway_does_not_cost_the_next() {
    let start = at("2027-03-01 06:00");
    let mut board = ClockedSchedule::new("0 6 * * *", start, true);
    let mut skipped = Some(start + DAY);
    assert_eq!(board.look_after(DAY + HOUR, &mut skipped), (false, 0));
    assert_eq!(board.look_after(23 * HOUR, &mut skipped), (true, 0));

    // A skip from an old backup is for a run that is long past.
    let mut skipped = Some(start);
    assert_eq!(board.look_after(DAY, &mut skipped), (true, 0));
    assert_eq!(skipped, None);
}

#[test]
fn a_pause_ends_by_whichever_clock_gets_there_first() {
    let day = Duration::from_secs(DAY as u64);
    let start = ClockedSchedule::new("0 6 * * *", at("2027-03-01 06:00"), true).now;
    let pause = Pause::lasting(day, start);
    let later = |unix_ms, at, trusted| {
        pause.left_at(Clocks {
            unix_ms,
            at,
            trusted,
        })
    };
    let tomorrow_ms = start.unix_ms + DAY * 1000;
    assert_eq!(later(tomorrow_ms, start.at, true), Some(Duration::ZERO));
    assert_eq!(later(tomorrow_ms, start.at, false), Some(day));
    assert_eq!(later(0, start.at + day, false), Some(Duration::ZERO));
    assert_eq!(Pause::default().left_at(start), None);
}

#[test]
fn the_run_at_the_very_end_of_a_pause_is_made() {
    let mut board = ClockedSchedule::new("0 6 * * *", at("2027-03-01 06:00"), true);
    let (span, seconds) = (Duration::from_secs(3 * DAY as u64), 3 * DAY + 2);
    let pause = Pause::lasting(span, board.now);
    board.now.unix_ms += seconds * 1000;
    board.now.at = board.now.at + Duration::from_secs(seconds as u64);
    board.timer.arm(&board.when, pause.resumes_from(board.now));
    assert_eq!(board.look_after(0, &mut None), (true, 0));
}
