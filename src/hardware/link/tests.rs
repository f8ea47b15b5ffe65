//! The link against the real firmware on a simulated Arduino, and against a scripted one for faults on the line.

mod counters;
mod fake;
mod faults;
mod firmware;
mod identity;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, channel};

use super::*;
use crate::config::Home;
use crate::hardware::pins::{Bias, PinMode, PinReport};

/// Only a failing test, or a starved machine, gets near it.
const PATIENCE: Duration = Duration::from_secs(90);

/// A link that is named "uno", with the gate's side of it.
struct Host {
    link: SerialLink,
    reports: Receiver<PinReport>,
    alive: Arc<AtomicBool>,
}

impl Host {
    fn new(port: &Path, lines: &[PinSetup]) -> Self {
        Self::to("arduino-uno", port, lines, "/sys".into())
    }

    fn to(board: &str, port: &Path, lines: &[PinSetup], sysfs: PathBuf) -> Self {
        let (report, reports) = channel();
        let alive = Arc::new(AtomicBool::new(true));
        let flag = alive.clone();
        let peer = PeerIdentity::new("uno", port, &built_in(board), sysfs);
        let reporter = Arc::new(move |what| drop(report.send(what)));
        let link = SerialLink::to(
            peer,
            reporter,
            Box::new(move || flag.load(Ordering::Relaxed)),
        )
        .unwrap();
        lines
            .iter()
            .for_each(|line| link.claim(line.clone()).unwrap());
        Self {
            link,
            reports,
            alive,
        }
    }

    #[track_caller]
    fn next(&self) -> PinReport {
        self.reports
            .recv_timeout(PATIENCE)
            .unwrap_or_else(|_| panic!("no report; {}", self.link.status()))
    }

    /// A starved board can be given up before it has started, so one loss may come first.
    #[track_caller]
    fn ready(self) -> Self {
        if self.next() != PinReport::Ready {
            assert_eq!(self.next(), PinReport::Ready);
        }
        self
    }

    #[track_caller]
    fn expect_loss(&self, expected: &str) {
        let report = self.next();
        assert!(
            matches!(&report, PinReport::Lost { cause } if cause.contains(expected)),
            "{report:?}"
        );
    }

    #[track_caller]
    fn expect_input(&self, pin: &str, on: bool) {
        assert_eq!(
            self.next(),
            PinReport::Input {
                pin: pin.into(),
                on: Some(on)
            }
        );
    }

    #[track_caller]
    fn expect_status(&self, expected: &str) {
        let state = self.link.0.wait_while(Some(PATIENCE), |state| {
            !state.status.to_string().contains(expected)
        });
        let status = state.status.to_string();
        drop(state);
        assert!(status.contains(expected), "{status}");
    }

    #[track_caller]
    fn set(&self, pin: &str, level: u8) {
        self.link
            .drive(pin, level, None)
            .and_then(|()| self.link.confirm(pin))
            .unwrap();
    }
}

fn built_in(name: &str) -> Board {
    Board::named(name, &Home::find(Some("unused".into())).unwrap()).unwrap()
}

fn pin(number: u32) -> Pin {
    Pin {
        name: number.to_string(),
        number,
        ..Pin::default()
    }
}

fn a0() -> Pin {
    Pin {
        name: "A0".into(),
        analog: Some(0),
        ..pin(14)
    }
}

fn output(number: u32) -> PinSetup {
    PinSetup {
        pin: pin(number),
        mode: PinMode::Digital,
        active_low: false,
        safe: 0,
    }
}

/// Active low, like most relay modules.
fn relay(number: u32) -> PinSetup {
    PinSetup {
        active_low: true,
        ..output(number)
    }
}

/// To ground, with a pull-up.
fn button(number: u32) -> PinSetup {
    PinSetup {
        mode: PinMode::Input {
            bias: Bias::PullUp,
            debounce: Duration::from_millis(5),
        },
        ..relay(number)
    }
}
