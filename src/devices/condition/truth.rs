//! Whether a condition holds, when some of what it reads may be unknown, and what its parts remember.

use std::ops::Not;
use std::time::Duration;

use crate::base::clock::Moment;

/// How long a sensor, a microcontroller or the calendar may take to be known at first.
pub const GRACE: Duration = Duration::from_secs(30);

/// Whether a condition holds. In this order, `and` is the least of its parts and `or` the greatest. So an unknown part
/// decides nothing where the known ones are enough.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Truth {
    False,
    Unknown,
    /// Inside a dead band: what has begun goes on, and nothing begins.
    Lingering,
    True,
}

impl From<bool> for Truth {
    fn from(holds: bool) -> Self {
        if holds { Self::True } else { Self::False }
    }
}

impl Not for Truth {
    type Output = Self;

    fn not(self) -> Self {
        if self == Self::Unknown {
            self
        } else {
            (self == Self::False).into()
        }
    }
}

/// What one part of a condition remembers.
#[derive(Clone, Copy, Default)]
pub struct PartMemory {
    pub(super) was: Option<bool>,
    pub(super) since: Option<Moment>,
}
