//! A sleep that ends early when it is rung, or when the calendar is stepped.

use std::io;
use std::os::fd::OwnedFd;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::time::{
    Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec, timerfd_create, timerfd_settime,
};

use crate::base::bell::Bell;

/// In the year 2255, near the end of the kernel's range.
const NEVER: Timespec = Timespec { tv_sec: 9_000_000_000, tv_nsec: 0 };

pub struct Alarm {
    bell: Bell,
    /// A timer that never expires. The kernel cancels it, and so makes it readable, at each step and after a suspend.
    steps: OwnedFd,
}

impl Alarm {
    pub fn new() -> io::Result<Self> {
        let bell = Bell::new()?;
        let steps = timerfd_create(TimerfdClockId::Realtime, TimerfdFlags::CLOEXEC | TimerfdFlags::NONBLOCK)?;
        let alarm = Self { bell, steps };
        alarm.watch_steps();
        Ok(alarm)
    }

    fn watch_steps(&self) {
        let flags = TimerfdTimerFlags::ABSTIME | TimerfdTimerFlags::CANCEL_ON_SET;
        // Some sandboxes lack this. There a step is found at the next run.
        let _ = timerfd_settime(&self.steps, flags, &Itimerspec { it_interval: Timespec::default(), it_value: NEVER });
    }

    /// Never blocks.
    pub fn ring(&self) {
        self.bell.ring();
    }

    /// Whether the calendar was stepped.
    pub fn sleep(&self, limit: Option<Duration>) -> bool {
        let mut watched = [PollFd::new(&self.bell, PollFlags::IN), PollFd::new(&self.steps, PollFlags::IN)];
        let _ = poll(&mut watched, limit.and_then(|limit| Timespec::try_from(limit).ok()).as_ref());
        self.bell.hush();
        let stepped = rustix::io::read(&self.steps, &mut [0; 8]) == Err(rustix::io::Errno::CANCELED);
        if stepped {
            self.watch_steps();
        }
        stepped
    }
}
