//! Leaving out a schedule's next run, and no other.

use super::timer::Due;

/// Takes the run at the Unix time `skipped` out of `due`, and returns whether it was in it. `skipped` is cleared once its
/// time has passed, so that a run which was missed anyway does not cost the next one too.
///
/// `unix` is the present time. A schedule that does not go `by_calendar` has no exact slots, so its next run is taken.
pub fn leave_out(skipped: &mut Option<i64>, due: &mut Due, unix: i64, by_calendar: bool) -> bool {
    let Some(slot) = *skipped else { return false };
    let is_this_run = due.run
        && if by_calendar {
            unix - due.age.as_secs() as i64 == slot && due.since != Some(slot)
        } else {
            due.missed == 0
        };
    if is_this_run {
        due.run = false;
    } else if unix < slot || *due == Due::default() {
        return false;
    } else if due.missed > 0 && due.since.is_none_or(|since| since <= slot) {
        due.missed -= 1;
        due.since = due.since.filter(|since| *since != slot);
    } else {
        *skipped = None;
        return false;
    }
    *skipped = None;
    true
}
