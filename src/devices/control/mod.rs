//! The arithmetic of control, with no knowledge of devices: a PID and its tuning, a slowly switched relay, a ramp, and
//! figures over a stretch of time.

mod autotune;
mod pid;
mod ramp;
mod slow_relay;
mod window;

pub use autotune::{Autotune, TuningStep};
pub use pid::{Gains, Pid};
pub use ramp::Ramp;
pub use slow_relay::SlowRelay;
pub use window::SlidingWindow;
