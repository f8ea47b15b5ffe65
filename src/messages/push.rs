//! Alerts as a phone's notification shows them.

use std::time::Duration;

use crate::base::duration::show;

/// One line of a notification. `dropped` earlier alerts of its kind were not kept.
pub fn alert_line(text: &str, age: Option<Duration>, dropped: usize) -> String {
    let mut line = match age.map_or(0, |age| age.as_secs() / 60) {
        0 => text.into(),
        minutes => format!("{} ago: {text}", show(Duration::from_secs(minutes * 60))),
    };
    if dropped > 0 {
        line += &format!(" (and {dropped} earlier ones like it)");
    }
    line
}
