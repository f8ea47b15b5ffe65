//! Why a command about rules has failed.

use std::time::Duration;

use super::reach::OutOfReach;
use crate::devices::condition::WordError;
use crate::store::StoreError;

/// Why a rule was not added, changed, removed, listed or tested.
pub enum RuleError {
    /// The text is no rule.
    Syntax(WordError),
    /// One of its comparisons would not depend on the device.
    OutOfReach(Box<OutOfReach>),
    /// The stored rule no longer fits the config. This is the parser's complaint.
    Broken(String),
    /// The rule publishes to MQTT, and its author is not the owner.
    PublishNeedsOwner,
    /// The rule with this id says the same.
    Duplicate(String),
    TooMany,
    /// No rule has this id.
    NotFound(String),
    /// What was given to test is neither an id nor a rule's text.
    NothingToTest(String),
    /// The rule with this id is in the config, which commands do not edit.
    InConfig(String),
    /// The rule is somebody else's, and the sender is not the owner.
    NotAuthor,
    NotAdded(StoreError),
    NotChanged(StoreError),
    /// The rule is paused or resumed, but the database does not know.
    ChangedUntilRestart {
        id: String,
        fault: StoreError,
    },
    /// The rule has stopped, but the database still has it.
    RemovedUntilRestart {
        id: String,
        fault: StoreError,
    },
    /// The stored rules cannot be listed.
    Unreadable(StoreError),
    /// A test needs the values of `device`, and the last `span` has none.
    NoHistory {
        device: String,
        span: Duration,
        fault: Option<StoreError>,
    },
    /// A test could read only a part of the history.
    HistoryIncomplete(StoreError),
}
