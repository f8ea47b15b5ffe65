//! Alerts as a phone's notification shows them.

use super::{for_household, say, show};

use std::time::Duration;

/// One line of a notification. `dropped` earlier alerts of its kind were not kept.
pub fn alert_line(text: &str, age: Option<Duration>, dropped: usize) -> String {
    let _locale = for_household();
    let mut line = match age.map_or(0, |age| age.as_secs() / 60) {
        0 => text.into(),
        minutes => say!(
            "{age} ago: {text}",
            age = show(Duration::from_secs(minutes * 60)),
            text
        ),
    };
    if dropped > 0 {
        line += &say!(" (and {dropped} earlier ones like it)", dropped);
    }
    line
}
