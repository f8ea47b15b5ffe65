//! Locks and threads. A panic aborts the process, so a poisoned lock needs no handling.

use std::io;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// A limit on a process's data counts each thread's whole stack, and a daemon has a dozen threads. Ours recurse only
/// through inputs whose nesting is limited.
const STACK_BYTES: usize = 512 * 1024;

/// Locks a mutex, whether or not it is poisoned.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Sleeps while `busy` holds, for `limit` at most. The caller looks at the guard to learn which ended the wait.
pub fn wait_while<'a, T>(
    signal: &Condvar,
    guard: MutexGuard<'a, T>,
    limit: Option<Duration>,
    busy: impl FnMut(&mut T) -> bool,
) -> MutexGuard<'a, T> {
    match limit {
        Some(limit) => {
            signal
                .wait_timeout_while(guard, limit, busy)
                .unwrap_or_else(PoisonError::into_inner)
                .0
        }
        None => signal
            .wait_while(guard, busy)
            .unwrap_or_else(PoisonError::into_inner),
    }
}

/// Starts a named thread that nobody joins.
pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    // Boxed, so that the binary holds one copy of the thread machinery and not one for each closure.
    let work: Box<dyn FnOnce() + Send> = Box::new(work);
    std::thread::Builder::new()
        .name(name.into())
        .stack_size(STACK_BYTES)
        .spawn(work)
        .map(drop)
}

/// As [`spawn`], for work that takes over `cargo`. If no thread starts, that comes back with the reason.
pub fn spawn_with<T: Send + 'static>(
    name: &str,
    cargo: T,
    work: impl FnOnce(T) + Send + 'static,
) -> Result<(), (T, io::Error)> {
    let ours = Arc::new(Mutex::new(Some(cargo)));
    let theirs = ours.clone();
    let started = spawn(name, move || {
        let cargo = lock(&theirs).take();
        if let Some(cargo) = cargo {
            work(cargo);
        }
    });
    let Err(error) = started else { return Ok(()) };
    let unused = lock(&ours).take();
    unused.map_or(Ok(()), |cargo| Err((cargo, error)))
}
