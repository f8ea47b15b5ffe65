//! A sleep that ends early when it is rung, or when the calendar is stepped.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Mutex;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::time::{
    Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec, timerfd_create,
    timerfd_settime,
};

use crate::base::bell::Doorbell;
use crate::base::clock::{Moment, unix_millis};
use crate::base::sync::lock;

/// A time that never comes: the year 2255, near the end of the kernel's range.
const NEVER: Timespec = Timespec {
    tv_sec: 9_000_000_000,
    tv_nsec: 0,
};
/// How often the clocks are compared on a kernel that cannot announce a step, and the least change that counts as one.
const GLANCE: Duration = Duration::from_secs(1);

/// What the thread for schedules sleeps on.
pub struct Alarm {
    bell: Doorbell,
    /// A timer that never expires. The kernel cancels it, and so makes it readable, at each step and after a suspend.
    /// `None` on a kernel without `CONFIG_TIMERFD`, like the Milk-V Duo's.
    steps: Option<OwnedFd>,
    /// [`calendar_at_boot`] at the last glance.
    at_boot: Mutex<i64>,
}

/// Sets `timer` so that the kernel cancels it at the next step of the calendar. False if the kernel cannot.
fn watch_steps(timer: &OwnedFd) -> bool {
    let flags = TimerfdTimerFlags::ABSTIME | TimerfdTimerFlags::CANCEL_ON_SET;
    timerfd_settime(
        timer,
        flags,
        &Itimerspec {
            it_interval: Timespec::default(),
            it_value: NEVER,
        },
    )
    .is_ok()
}

/// What the calendar showed at boot, in milliseconds. Only a step changes it by much.
fn calendar_at_boot() -> i64 {
    unix_millis() - Moment::now().since(Moment::BOOT).as_millis() as i64
}

impl Alarm {
    pub fn new() -> io::Result<Self> {
        let timer = timerfd_create(
            TimerfdClockId::Realtime,
            TimerfdFlags::CLOEXEC | TimerfdFlags::NONBLOCK,
        );
        Ok(Self {
            bell: Doorbell::new()?,
            steps: timer.ok().filter(watch_steps),
            at_boot: calendar_at_boot().into(),
        })
    }

    /// Ends the present sleep, or the next. It never blocks.
    pub fn ring(&self) {
        self.bell.ring();
    }

    /// Sleeps until `until`, a ring or a step, and returns whether the calendar was stepped. Unless the caller
    /// `minds_steps`, one may go unnoticed.
    pub fn sleep(&self, until: Option<Moment>, minds_steps: bool) -> bool {
        let left = || until.map(|until| until.since(Moment::now()));
        if let Some(timer) = &self.steps {
            self.wait(left());
            let stepped = rustix::io::read(timer, &mut [0; 8]) == Err(rustix::io::Errno::CANCELED);
            if stepped {
                watch_steps(timer);
            }
            return stepped;
        }
        loop {
            let was_rung = self.wait(
                left()
                    .into_iter()
                    .chain(minds_steps.then_some(GLANCE))
                    .min(),
            );
            let now = calendar_at_boot();
            let stepped = std::mem::replace(&mut *lock(&self.at_boot), now).abs_diff(now)
                >= GLANCE.as_millis() as u64;
            if stepped || was_rung || left().is_some_and(|left| left.is_zero()) {
                return stepped;
            }
        }
    }

    /// Waits for a ring or a step, for up to `limit`. False if the time ran out.
    fn wait(&self, limit: Option<Duration>) -> bool {
        let sources = [
            Some(self.bell.as_fd()),
            self.steps.as_ref().map(AsFd::as_fd),
        ];
        let mut watched: Vec<PollFd> = sources
            .iter()
            .flatten()
            .map(|it| PollFd::new(it, PollFlags::IN))
            .collect();
        let ready = poll(
            &mut watched,
            limit
                .and_then(|limit| Timespec::try_from(limit).ok())
                .as_ref(),
        );
        // A ring that comes just as the time runs out is left for the next wait.
        if ready != Ok(0) {
            self.bell.clear();
        }
        ready != Ok(0)
    }
}
