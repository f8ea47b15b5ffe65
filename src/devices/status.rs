//! What guards or holds an output, as `get`, `status` and the other front ends show it.

use std::time::Duration;

use serde_json::{Map, Value as Json};

use crate::base::duration;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct GuardStatus {
    /// All that guards it, whether or not it stands in the way now: `only_while tank > 10`, `rule 2 (when …)`.
    pub guards: Vec<String>,
    /// The guard that keeps it in its safe state now.
    pub blocked: Option<String>,
    /// What is left of its hold.
    pub held: Option<Duration>,
    /// It has failed its `expect`, and waits for a person.
    pub tripped: bool,
    /// What `max_per_day` has left of the last 24 hours.
    pub left_today: Option<Duration>,
}

impl GuardStatus {
    /// Only the keys that have something to say.
    pub fn to_json(&self) -> Map<String, Json> {
        let fields = [
            (
                "guards",
                Some(self.guards.as_slice())
                    .filter(|guards| !guards.is_empty())
                    .map(Json::from),
            ),
            ("blocked", self.blocked.as_deref().map(Json::from)),
            ("held_s", self.held.map(duration::to_json)),
            ("tripped", self.tripped.then_some(Json::Bool(true))),
            ("left_today_s", self.left_today.map(duration::to_json)),
        ];
        fields
            .into_iter()
            .filter_map(|(key, value)| Some((key.into(), value?)))
            .collect()
    }

    /// What stands in its way now, like `held for 3d`.
    pub fn obstacles(&self) -> Vec<String> {
        let held = self
            .held
            .map(|left| format!("held for {}", duration::show(left)));
        held.into_iter()
            .chain(self.blocked.iter().map(|guard| format!("blocked: {guard}")))
            .collect()
    }
}
