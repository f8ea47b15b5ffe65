//! Whether the date and the time of day can be trusted.
//!
//! A board has no clock battery. After a power cut it shows 1970 or, which is worse, the time when it was last running:
//! plausible, and hours or days behind. So a plausible date is not enough, and a [`TimeSource`] must confirm it.
//!
//! A board has no clock battery. After a power cut it shows 1970 or, which is worse, the time when it was last running:
//! plausible, and hours or days behind. So a plausible date is not enough, and something must speak for it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Condvar, Mutex};
use std::time::Duration;

use super::clock::{Moment, boot_id, calendar_is_set, unix_time};
use super::files;
use super::sync::{lock, spawn, wait_while};

/// In cron's order.
pub const WEEKDAYS: [&str; 7] = [
    "Sunday",
    "Monday",
    "Tuesday",
    "Wednesday",
    "Thursday",
    "Friday",
    "Saturday",
];

/// The least time between two searches for a time source, unless a caller asks for a fresh answer.
const LOOK_AGAIN: Duration = Duration::from_secs(60);
const NTP_WAIT: Duration = Duration::from_secs(2);
const RTC_TOLERANCE_S: u64 = 120;
/// Programs that tell whether the clock is synchronised, and how each says yes. The system call has no safe binding.
const NTP_PROBES: [(&str, &[&str], &str); 3] = [
    ("timedatectl", &["show"], "NTPSynchronized=yes"),
    ("chronyc", &["-n", "tracking"], ": Normal"),
    ("busybox", &["adjtimex"], "(clock synchronized)"),
];

/// What has confirmed that the clock is right.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeSource {
    Ntp,
    Rtc,
    /// The host of a virtual machine, or of a container that is not on a board.
    Host,
    Owner,
    Config,
}

/// The config's `trust_clock`: what may confirm the clock. The owner always may.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClockTrust {
    /// NTP, an RTC or a host machine.
    Auto,
    /// The clock needs no confirming.
    Always,
    /// The owner alone.
    Owner,
}

struct State {
    policy: ClockTrust,
    /// Holds the id of the boot in which the owner vouched.
    vouch_file: Option<PathBuf>,
    /// Kept once found: NTP gives up some hours after the network goes, and the clock is then still right to a second.
    time_source: Option<TimeSource>,
    looked: Option<Moment>,
    probing: bool,
}

/// One for the process, because the clock that it describes is one for the machine, and every module that stamps or
/// schedules anything asks about it.
static STATE: Mutex<State> = Mutex::new(State {
    policy: ClockTrust::Auto,
    vouch_file: None,
    time_source: None,
    looked: None,
    probing: false,
});
static PROBED: Condvar = Condvar::new();

/// Takes the config's setting, and the file in which [`vouch`] keeps the owner's word.
pub fn configure(policy: ClockTrust, vouch_file: PathBuf) {
    let mut state = lock(&STATE);
    if state.policy != policy {
        state.time_source = None;
        state.looked = None;
    }
    state.policy = policy;
    state.vouch_file = Some(vouch_file);
}

/// Whether anything has confirmed the clock. It never waits for another program, and is cheap enough to call for every
/// event.
pub fn is_trusted() -> bool {
    time_source(false).is_some()
}

/// What has confirmed the clock. For a `fresh` answer it searches again now, and may wait briefly for the NTP client.
pub fn time_source(fresh: bool) -> Option<TimeSource> {
    if !calendar_is_set() {
        return None;
    }
    let mut state = lock(&STATE);
    if state.time_source.is_none()
        && (fresh
            || state
                .looked
                .is_none_or(|at| Moment::now().since(at) > LOOK_AGAIN))
    {
        state.looked = Some(Moment::now());
        let vouched = state
            .vouch_file
            .as_ref()
            .is_some_and(|file| files::read(file).is_ok_and(|id| id == boot_id().as_bytes()));
        state.time_source = match state.policy {
            _ if vouched => Some(TimeSource::Owner),
            ClockTrust::Always => Some(TimeSource::Config),
            ClockTrust::Owner => None,
            ClockTrust::Auto => source_in_files(Path::new("/"), unix_time()),
        };
        if state.time_source.is_none() && state.policy == ClockTrust::Auto && !state.probing {
            state.probing = spawn("ntp", probe).is_ok();
        }
    }
    wait_while(&PROBED, state, Some(NTP_WAIT), |state| {
        fresh && state.probing && state.time_source.is_none()
    })
    .time_source
}

/// Takes the owner's word that the clock is right. That holds until the next boot.
pub fn vouch() -> Result<(), String> {
    if !calendar_is_set() {
        return Err(
            "the clock shows a date before 2026; set it first, as with `sudo date -s \"2027-03-01 14:30\"`".into()
        );
    }
    let file = lock(&STATE).vouch_file.clone().unwrap_or_default();
    let saved = files::update(&file, boot_id().as_bytes());
    lock(&STATE).time_source.get_or_insert(TimeSource::Owner);
    saved.map_err(|error| {
        format!(
            "{}: {error}; a restart will forget your word unless it is writable",
            file.display()
        )
    })
}

fn probe() {
    let synchronised = NTP_PROBES.iter().any(|(program, arguments, yes)| {
        let output = Command::new(program)
            .args(*arguments)
            .stdin(Stdio::null())
            .output();
        output.is_ok_and(|output| String::from_utf8_lossy(&output.stdout).contains(yes))
    });
    let mut state = lock(&STATE);
    state.probing = false;
    if synchronised && state.policy == ClockTrust::Auto {
        state.time_source.get_or_insert(TimeSource::Ntp);
    }
    PROBED.notify_all();
}

/// The time source that the files under `root` show, for a clock that reads `now`.
fn source_in_files(root: &Path, now: i64) -> Option<TimeSource> {
    let exists = |path: &str| root.join(path).exists();
    let entries = |path: &str| files::entries(&root.join(path)).into_iter();
    let read = |path: PathBuf| fs::read_to_string(path).unwrap_or_default();
    if exists("run/systemd/timesync/synchronized") {
        return Some(TimeSource::Ntp);
    }
    // Many boards have an RTC with no battery. After a power cut that one is years from the restored clock.
    let mut rtc_times = entries("sys/class/rtc")
        .filter_map(|rtc| read(rtc.join("since_epoch")).trim().parse().ok());
    if rtc_times.any(|time| now.abs_diff(time) <= RTC_TOLERANCE_S) {
        return Some(TimeSource::Rtc);
    }
    let contained = [
        ".dockerenv",
        "run/.containerenv",
        "run/systemd/container",
        "run/secrets/kubernetes.io",
    ];
    // A container shares its host's clock, and a host with a slot for an SD card may be a board.
    let off_board =
        contained.into_iter().any(exists) && entries("sys/class/mmc_host").next().is_none();
    let is_virtual = || {
        exists("sys/firmware/qemu_fw_cfg")
            || read(root.join("proc/cpuinfo")).contains(" hypervisor")
    };
    (off_board || is_virtual()).then_some(TimeSource::Host)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_speaks_for_the_calendar() {
        let (card, docker) = (("sys/class/mmc_host/mmc0", ""), (".dockerenv", ""));
        let rtc = |time| ("sys/class/rtc/rtc0/since_epoch", time);
        let machines: [(&[(&str, &str)], _); 8] = [
            (&[card], None),
            (
                &[card, ("run/systemd/timesync/synchronized", "")],
                Some(TimeSource::Ntp),
            ),
            (&[card, rtc("1800000003\n")], Some(TimeSource::Rtc)),
            (&[card, rtc("41\n")], None),
            (&[card, docker], None),
            (&[docker], Some(TimeSource::Host)),
            (
                &[("proc/cpuinfo", "flags : fpu hypervisor lm")],
                Some(TimeSource::Host),
            ),
            (&[("proc/cpuinfo", "flags : fpu lm")], None),
        ];
        for (files, expected) in machines {
            let root = tempfile::tempdir().unwrap();
            for (path, text) in files {
                fs::create_dir_all(root.path().join(path).parent().unwrap()).unwrap();
                fs::write(root.path().join(path), text).unwrap();
            }
            assert_eq!(
                source_in_files(root.path(), 1_800_000_000),
                expected,
                "{files:?}"
            );
        }
    }
}
