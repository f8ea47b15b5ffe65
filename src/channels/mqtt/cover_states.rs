//! One word for each cover, which Home Assistant takes as its state.
//!
//! Home Assistant reads a cover's state from one topic. The motion alone would not do: an end stop can change the
//! position of a cover that stands still, and a cover that has stopped at an unknown place would be shown as open.

use std::collections::BTreeMap;

use crate::devices::{Motion, Value};
use crate::events::Event;

/// By device id, the latest value and, for a cover alone, the latest motion.
#[derive(Default)]
pub struct CoverStates(BTreeMap<String, (Option<Value>, Option<Motion>)>);

impl CoverStates {
    /// If `event` is about a cover, gives that cover's id and its word.
    pub fn follow<'a>(&mut self, event: &'a Event) -> Option<(&'a str, &'static str)> {
        let device = match event {
            Event::State { device, value, .. } => {
                self.0.entry(device.clone()).or_default().0 = *value;
                device
            }
            Event::Motion { device, motion } => {
                self.0.entry(device.clone()).or_default().1 = Some(*motion);
                device
            }
            Event::Removed { device } => {
                self.0.remove(device);
                return None;
            }
            _ => return None,
        };
        let word = match *self.0.get(device)? {
            (_, Some(motion @ (Motion::Opening | Motion::Closing))) => motion.key(),
            (None, Some(Motion::Stopped)) => "unknown",
            (Some(Value::Number(0.0)), Some(Motion::Stopped)) => "closed",
            (Some(_), Some(Motion::Stopped)) => "open",
            _ => return None,
        };
        Some((device, word))
    }
}
