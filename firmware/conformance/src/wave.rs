//! What an oscilloscope would say about a pin.

use std::time::Duration;

use simboard::Level;

use crate::{Host, ms};

/// The pulses that a pin made while it was watched.
#[derive(Debug)]
pub struct Wave {
    /// The time that each whole period spent high.
    pub pulses: Vec<Duration>,
    pub period: Duration,
}

impl Wave {
    /// Lets a change of level settle, and then watches for `span`.
    #[track_caller]
    pub fn measure(host: &mut Host, pin: u8, span: Duration) -> Self {
        host.stay_silent(span / 3 + ms(1));
        let since = host.board.now();
        host.stay_silent(span);
        Self::since(host, pin, since)
    }

    #[track_caller]
    pub fn since(host: &Host, pin: u8, since: Duration) -> Self {
        let history = host.board.history(pin).into_iter();
        let edges: Vec<_> = history
            .skip_while(|&(at, level)| at < since || level != Level::High)
            .collect();
        let periods: Vec<_> = edges.windows(3).step_by(2).collect();
        let Some(last) = periods.last() else {
            panic!("pin {pin} has no wave: {edges:?}")
        };
        Self {
            pulses: periods
                .iter()
                .map(|edges| edges[1].0 - edges[0].0)
                .collect(),
            period: (last[2].0 - edges[0].0) / periods.len() as u32,
        }
    }

    pub fn hertz(&self) -> f64 {
        1.0 / self.period.as_secs_f64()
    }

    pub fn percent(&self) -> f64 {
        100.0 * self.pulses.iter().sum::<Duration>().as_secs_f64() * self.hertz()
            / self.pulses.len() as f64
    }
}
