//! Logging to standard error from a thread of its own, so that a stalled reader of the log stalls nothing else.

use std::io::Write;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::time::Duration;

use log::{Level, LevelFilter, Log, Metadata, Record};

use super::secrets::scrub;
use super::sync::spawn;
use super::text::one_line;

enum Entry {
    Line(String),
    Flush(SyncSender<()>),
}

struct Logger {
    /// Made at the first line: most commands log nothing.
    queue: OnceLock<SyncSender<Entry>>,
    dropped: AtomicUsize,
    filter: OnceLock<Filter>,
}

/// The starts of module paths, each with its level. The longest that matches decides, and then the last.
struct Filter(Vec<(String, LevelFilter)>);

impl Filter {
    /// Reads `debug`, `pinward=debug`, `pinward::providers=trace,info`, or a bare module for all that it says.
    fn parse(text: &str, usual: LevelFilter) -> Self {
        let rule = |part: &str| match (part.split_once('='), part.parse()) {
            (Some((module, level)), _) => Some((module.trim().into(), level.trim().parse().ok()?)),
            (None, Ok(level)) => Some((String::new(), level)),
            (None, Err(_)) => (!part.is_empty()).then(|| (part.into(), LevelFilter::Trace)),
        };
        Self(
            [(String::new(), usual)]
                .into_iter()
                .chain(text.split(',').map(str::trim).filter_map(rule))
                .collect(),
        )
    }

    fn level(&self, target: &str) -> LevelFilter {
        let matching = self
            .0
            .iter()
            .filter(|(module, _)| target.starts_with(module.as_str()));
        matching
            .max_by_key(|(module, _)| module.len())
            .map_or(LevelFilter::Off, |(_, level)| *level)
    }
}

/// One for the process, because the `log` crate's macros can reach only one.
static LOGGER: Logger = Logger {
    queue: OnceLock::new(),
    dropped: AtomicUsize::new(0),
    filter: OnceLock::new(),
};

/// Starts logging. `level` holds wherever `RUST_LOG` names none.
pub fn start(level: LevelFilter) {
    let filter = LOGGER
        .filter
        .get_or_init(|| Filter::parse(&std::env::var("RUST_LOG").unwrap_or_default(), level));
    log::set_max_level(
        filter
            .0
            .iter()
            .map(|(_, level)| *level)
            .max()
            .unwrap_or(level),
    );
    let _ = log::set_logger(&LOGGER);
}

fn start_writer() -> SyncSender<Entry> {
    let (queue, entries) = sync_channel(256);
    let _ = spawn("log", move || {
        for entry in entries {
            match entry {
                Entry::Line(mut line) => {
                    let dropped = LOGGER.dropped.swap(0, Ordering::Relaxed);
                    if dropped > 0 {
                        line += &format!(
                            "warning: {dropped} log lines were dropped; the log's reader is too slow\n"
                        );
                    }
                    let _ = std::io::stderr().write_all(line.as_bytes());
                }
                Entry::Flush(done) => drop(done.send(())),
            }
        }
    });
    queue
}

impl Log for Logger {
    fn enabled(&self, metadata: &Metadata) -> bool {
        // Our dependencies' logs can hold headers and payloads, and so keys.
        metadata.target().starts_with("pinward")
            && self
                .filter
                .get()
                .is_some_and(|filter| metadata.level() <= filter.level(metadata.target()))
    }

    fn log(&self, record: &Record) {
        if !self.enabled(record.metadata()) {
            return;
        }
        let level = match record.level() {
            Level::Error => "error: ",
            Level::Warn => "warning: ",
            Level::Info => "",
            Level::Debug | Level::Trace => "debug: ",
        };
        let line = format!("{level}{}\n", one_line(&scrub(&record.args().to_string())));
        if self
            .queue
            .get_or_init(start_writer)
            .try_send(Entry::Line(line))
            .is_err()
        {
            self.dropped.fetch_add(1, Ordering::Relaxed);
        }
    }

    fn flush(&self) {
        let (done, finished) = sync_channel(1);
        if self
            .queue
            .get()
            .is_some_and(|queue| queue.try_send(Entry::Flush(done)).is_ok())
        {
            let _ = finished.recv_timeout(Duration::from_secs(1));
        }
    }
}

#[cfg(test)]
mod tests {
    use LevelFilter::*;

    use super::*;

    #[test]
    fn the_usual_forms_of_rust_log_are_understood() {
        for (text, levels) in [
            ("", [Warn, Warn]),
            ("DEBUG", [Debug, Debug]),
            ("off", [Off, Off]),
            ("pinward=debug", [Debug, Debug]),
            ("pinward::providers=trace,info", [Trace, Info]),
            ("error, pinward::providers", [Trace, Error]),
            ("hyper=trace,pinward=loud,", [Warn, Warn]),
        ] {
            let filter = Filter::parse(text, Warn);
            assert_eq!(
                ["pinward::providers::remote", "pinward::gate"].map(|at| filter.level(at)),
                levels,
                "{text}"
            );
        }
    }
}
