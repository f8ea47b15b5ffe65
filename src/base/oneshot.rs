//! A channel for a single value from one thread to another.
//!
//! `std::sync::mpsc` can do the same, but adds about 5 kB to the binary for each type that is sent.

use std::sync::mpsc::RecvTimeoutError;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use super::sync::{lock, wait_while};

struct State<T> {
    value: Option<T>,
    has_sender: bool,
}

struct Shared<T> {
    state: Mutex<State<T>>,
    changed: Condvar,
}

/// The end that gives the value. Dropping it without one ends the receiver's wait.
pub struct OneshotSender<T>(Arc<Shared<T>>);

/// The end that waits for the value.
pub struct OneshotReceiver<T>(Arc<Shared<T>>);

pub fn channel<T>() -> (OneshotSender<T>, OneshotReceiver<T>) {
    let shared = Arc::new(Shared {
        state: Mutex::new(State {
            value: None,
            has_sender: true,
        }),
        changed: Condvar::new(),
    });
    (OneshotSender(shared.clone()), OneshotReceiver(shared))
}

impl<T> OneshotSender<T> {
    /// It never waits for the receiver. Only the first value counts.
    pub fn send(&self, value: T) {
        lock(&self.0.state).value.get_or_insert(value);
        self.0.changed.notify_all();
    }
}

impl<T> Drop for OneshotSender<T> {
    fn drop(&mut self) {
        lock(&self.0.state).has_sender = false;
        self.0.changed.notify_all();
    }
}

impl<T> OneshotReceiver<T> {
    pub fn recv_timeout(self, timeout: Duration) -> Result<T, RecvTimeoutError> {
        let is_waiting = |state: &mut State<T>| state.value.is_none() && state.has_sender;
        let mut state = wait_while(
            &self.0.changed,
            lock(&self.0.state),
            Some(timeout),
            is_waiting,
        );
        match state.value.take() {
            Some(value) => Ok(value),
            None if state.has_sender => Err(RecvTimeoutError::Timeout),
            None => Err(RecvTimeoutError::Disconnected),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    #[test]
    fn the_first_value_arrives_even_when_its_sender_has_gone() {
        let (sender, receiver) = channel();
        std::thread::spawn(move || {
            sender.send(1);
            sender.send(2);
        });
        assert_eq!(receiver.recv_timeout(HOUR), Ok(1));
    }

    #[test]
    fn a_sender_that_is_silent_is_told_from_one_that_has_gone() {
        let (_sender, receiver) = channel::<()>();
        assert_eq!(
            receiver.recv_timeout(Duration::from_millis(1)),
            Err(RecvTimeoutError::Timeout)
        );
        let (sender, receiver) = channel::<()>();
        std::thread::spawn(move || drop(sender));
        assert_eq!(
            receiver.recv_timeout(HOUR),
            Err(RecvTimeoutError::Disconnected)
        );
    }
}
