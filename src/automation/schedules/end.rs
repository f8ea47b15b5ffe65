//! The end of a hold or a pause. It is parsed as a schedule's time is.

use std::time::Duration;

use super::error::{EndProblem, ScheduleError};
use super::moment;
use super::timer::Clocks;
use super::timing::{Timing, TimingKind};
use crate::base::duration;
use crate::base::text::one_line;
use crate::base::zone::Zone;

/// How long it is from `now` until the one moment that `text` names.
pub fn time_until(text: &str, zone: &Zone, now: Clocks) -> Result<Duration, ScheduleError> {
    let text = one_line(text.trim());
    let timing = Timing::parse(&text, zone, now.unix());
    let names_a_day = text.starts_with("at ") || moment::is_date(&text);
    let problem = match timing.map(|timing| timing.form) {
        Ok(TimingKind::In(span)) => return Ok(span),
        Ok(TimingKind::Cron(_) | TimingKind::Every(_)) => EndProblem::Repeats,
        Err(_) if !names_a_day || now.trusted => EndProblem::NotATime,
        Ok(TimingKind::At(at)) if now.trusted && at <= now.unix() => {
            EndProblem::Passed(zone.show(now.unix()))
        }
        Ok(TimingKind::At(at)) if now.trusted => {
            match duration::from_seconds((at - now.unix()) as f64) {
                Ok(span) => return Ok(span),
                Err(_) => EndProblem::OverAYearAway,
            }
        }
        _ => EndProblem::ClockNotTrusted,
    };
    Err(ScheduleError::BadEnd { text, problem })
}
