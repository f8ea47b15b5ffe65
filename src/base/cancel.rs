//! Stopping work that blocks on another thread.

use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use super::sync::{lock, wait_while};

/// The error of work that was stopped through its [`Cancel`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cancelled;

type Hook = Box<dyn FnOnce() + Send>;

#[derive(Default)]
struct State {
    cancelled: bool,
    hook: Option<Hook>,
}

/// A cancellation token, shared by one job and whoever may stop it. Cancelling is final, and never blocks.
#[derive(Clone, Default)]
pub struct Cancel(Arc<(Mutex<State>, Condvar)>);

impl Cancel {
    pub fn cancel(&self) {
        let hook = {
            let mut state = lock(&self.0.0);
            state.cancelled = true;
            state.hook.take()
        };
        self.0.1.notify_all();
        if let Some(hook) = hook {
            hook();
        }
    }

    pub fn check(&self) -> Result<(), Cancelled> {
        if lock(&self.0.0).cancelled {
            Err(Cancelled)
        } else {
            Ok(())
        }
    }

    /// Sleeps for `span`, unless it is cancelled first.
    pub fn sleep(&self, span: Duration) -> Result<(), Cancelled> {
        drop(wait_while(
            &self.0.1,
            lock(&self.0.0),
            Some(span),
            |state| !state.cancelled,
        ));
        self.check()
    }

    /// Sleeps until it is cancelled.
    pub fn wait(&self) {
        drop(wait_while(&self.0.1, lock(&self.0.0), None, |state| {
            !state.cancelled
        }));
    }

    /// Runs `work`, which `interrupt` knows how to unblock. Calls do not nest: a job blocks on one thing at a time.
    pub fn interruptible<T>(
        &self,
        interrupt: impl FnOnce() + Send + 'static,
        work: impl FnOnce() -> T,
    ) -> Result<T, Cancelled> {
        lock(&self.0.0).hook = Some(Box::new(interrupt));
        let result = self.check().map(|()| work());
        lock(&self.0.0).hook = None;
        self.check().and(result)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cancelling_unblocks_the_work_and_discards_its_result() {
        let cancel = Cancel::default();
        let (wake, woken) = std::sync::mpsc::channel();
        let stopper = cancel.clone();
        let result = cancel.interruptible(
            move || wake.send(()).unwrap(),
            || {
                std::thread::spawn(move || stopper.cancel());
                woken.recv().unwrap();
            },
        );
        assert_eq!(result, Err(Cancelled));
        assert_eq!(cancel.sleep(Duration::from_secs(3600)), Err(Cancelled));
        assert_eq!(
            cancel.interruptible(|| (), || panic!("must not start")),
            Err::<(), _>(Cancelled)
        );
    }
}
