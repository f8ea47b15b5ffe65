//! The thread that listens. It connects again whenever the connection ends, after pauses that grow.

use std::time::Duration;

use super::{Adapter, ChatError, ChatInbox};
use crate::base::clock::Moment;
use crate::channels::{Condition, Health};

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// A connection that lasted this long starts the pauses afresh.
const STEADY: Duration = Duration::from_secs(30);

/// Returns when the channel closes, or when the service has refused us for good.
pub fn keep_listening(adapter: &dyn Adapter, inbox: &ChatInbox, health: &Health) {
    let mut pause = Duration::ZERO;
    loop {
        let began = Moment::now();
        let ending = adapter.listen(inbox);
        if inbox.is_closing() {
            return;
        }
        if health.get() == Condition::Up && Moment::now().since(began) > STEADY {
            pause = Duration::ZERO;
        }
        if let Err(error) = &ending {
            inbox.report(error);
        }
        let least = match ending {
            Ok(()) => Duration::ZERO,
            Err(ChatError::Temporary(_) | ChatError::Held(_)) => FIRST_PAUSE,
            Err(ChatError::RetryAfter(least, _)) => least,
            Err(ChatError::Refused(_)) => return,
        };
        // The pause is shortened at random, so that the boards behind one router do not all return together.
        let jittered = pause.mul_f32(1.0 - fastrand::f32() / 4.0);
        if inbox.closing().sleep(least.max(jittered)).is_err() {
            return;
        }
        pause = (pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE);
    }
}
