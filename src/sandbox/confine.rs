//! The last step into a sandbox: a copy of Pinward gives up its rights, and turns into the job's program.
//!
//! A process can confine only itself, and doing so between fork and exec takes unsafe code.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use landlock::{
    ABI, Access, AccessFs, AccessNet, CompatLevel, Compatible, NetPort, PathBeneath, PathFd,
    Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError, RulesetStatus, Scope,
};
use rustix::process::{Resource, Rlimit, getrlimit, setpriority_process, setrlimit};
use rustix::thread::{CapabilitySet, CapabilitySets, set_capabilities, set_no_new_privs};
use serde::{Deserialize, Serialize};

use super::filter::{self, FilterOptions};
use super::grants::JOBS;
use super::{LaunchCommand, PreparedJob, Runtime, grants};
use crate::base::CONFINER;

/// The job travels in numbered variables: any user can read arguments, and firejail limits each to 4 KiB.
const PART: &str = "PINWARD_JOB_";
const PART_LENGTH: usize = 1000;
const LARGEST_FILE: u64 = 256 * 1024 * 1024;
const MORE_PROCESSES: u64 = 128;
/// Folders that tell of the machine's health, and nothing of another process.
pub const HEALTH_FILES: [&str; 3] = [
    "/sys/devices/system/cpu",
    "/sys/devices/virtual/thermal",
    "/sys/class/thermal",
];
const PROC: [&str; 7] = [
    "self", "cpuinfo", "meminfo", "loadavg", "uptime", "stat", "version",
];

/// All that the copy of Pinward needs to know to confine itself and to run the job.
#[derive(Serialize, Deserialize)]
struct Confinement {
    /// The program and its arguments.
    words: Vec<String>,
    variables: BTreeMap<String, String>,
    folder: String,
    ports: Vec<u16>,
    /// In bytes, for each process.
    memory: u64,
    /// A file in the home. If the confined process can open it, the sandbox has failed.
    canary: String,
    /// What Landlock lets it read. `None` if another program has hidden the files already.
    #[serde(skip_serializing_if = "Option::is_none")]
    read: Option<Vec<String>>,
    #[serde(default)]
    write: Vec<String>,
}

/// The runtime that uses the kernel's Landlock, with no other program's help.
pub struct Landlock;

impl Runtime for Landlock {
    fn name(&self) -> &'static str {
        "landlock"
    }

    fn launch(&self, prepared: &PreparedJob) -> Result<LaunchCommand, String> {
        // This path also works after an upgrade has replaced the file.
        let mut command = Command::new("/proc/self/exe");
        command.env_clear();
        enter(command, prepared, true)
    }
}

/// The runtime for `runtime = "none"`, which runs a job with our own rights.
pub struct Unconfined;

impl Runtime for Unconfined {
    fn name(&self) -> &'static str {
        "none"
    }

    fn launch(&self, prepared: &PreparedJob) -> Result<LaunchCommand, String> {
        let (program, arguments) = prepared
            .job
            .words
            .split_first()
            .ok_or("no program is named")?;
        let mut command = Command::new(program);
        command
            .args(arguments)
            .current_dir(&prepared.folder)
            .env_clear()
            .envs(prepared.job.variables.iter().cloned());
        Ok(command.into())
    }
}

/// Our own program, for a runtime that must mount it.
pub fn own_program() -> Result<PathBuf, String> {
    let path = std::env::current_exe()
        .map_err(|error| format!("Pinward's own program cannot be found: {error}"))?;
    Ok(path
        .to_str()
        .and_then(|path| path.strip_suffix(" (deleted)"))
        .map_or(path.clone(), PathBuf::from))
}

/// Completes a command that ends with our own program, so that it confines itself and runs the job. With
/// `uses_landlock` it hides the files itself; otherwise the command's first program has hidden files and processes
/// already.
pub fn enter(
    mut command: Command,
    prepared: &PreparedJob,
    uses_landlock: bool,
) -> Result<LaunchCommand, String> {
    let texts = |paths: Vec<PathBuf>| -> Vec<String> {
        paths
            .iter()
            .map(|path| path.to_string_lossy().into())
            .collect()
    };
    let canary = grants::own_folder(&prepared.sandbox.home, JOBS)?.join("canary");
    if !canary.exists() {
        File::create(&canary)
            .map_err(|error| format!("{} cannot be made: {error}", canary.display()))?;
    }
    let mut confinement = Confinement {
        words: prepared.job.words.clone(),
        variables: prepared.job.variables.iter().cloned().collect(),
        folder: prepared.folder.to_string_lossy().into(),
        ports: prepared.job.ports.clone(),
        memory: prepared.sandbox.settings.memory,
        canary: canary.to_string_lossy().into(),
        read: None,
        write: Vec::new(),
    };
    if uses_landlock {
        confinement.read = Some(texts(
            [grants::system(&prepared.sandbox.home), prepared.readable()].concat(),
        ));
        confinement.write = texts(prepared.writable());
    }
    let letters: Vec<char> = serde_json::to_string(&confinement)
        .unwrap_or_default()
        .chars()
        .collect();
    for (number, part) in letters.chunks(PART_LENGTH).enumerate() {
        command.env(format!("{PART}{number}"), String::from_iter(part));
    }
    command.arg(CONFINER).current_dir("/");
    Ok(command.into())
}

/// Confines this process and replaces it by the job's program. It returns only with the reason why that failed.
pub fn become_confined() -> String {
    let text: String = (0..)
        .map_while(|number| std::env::var(format!("{PART}{number}")).ok())
        .collect();
    let confinement = serde_json::from_str::<Confinement>(&text).ok();
    let Some((confinement, (program, arguments))) = confinement
        .as_ref()
        .and_then(|it| Some((it, it.words.split_first()?)))
    else {
        return format!("{CONFINER} is for Pinward's own use");
    };
    if let Err(fault) = confine(confinement) {
        return fault;
    }
    let mut command = Command::new(program);
    command
        .args(arguments)
        .env_clear()
        .envs(&confinement.variables)
        .current_dir(&confinement.folder);
    format!(
        "{program} cannot be run in the sandbox: {}; install it, or list it in sandbox.read",
        command.exec()
    )
}

fn confine(confinement: &Confinement) -> Result<(), String> {
    yield_to_the_daemon(confinement.memory);
    close_inherited()?;
    // No new privileges comes first: without it, root would get its capabilities back from the next program.
    let none = CapabilitySet::empty();
    set_no_new_privs(true)
        .and_then(|()| {
            set_capabilities(
                None,
                CapabilitySets {
                    effective: none,
                    permitted: none,
                    inheritable: none,
                },
            )
        })
        .map_err(|error| format!("privileges cannot be given up: {error}"))?;
    let uses_landlock = confinement.read.is_some();
    let status = restrict(confinement).map_err(|error| format!("Landlock fails: {error}"))?;
    if uses_landlock && status == RulesetStatus::NotEnforced {
        return Err("the kernel lacks Landlock, or it is not in the boot option lsm=".into());
    }
    // Firejail, for one, runs its program unconfined when it finds itself in a container.
    if File::open(&confinement.canary).is_ok() {
        return Err("it does not hide Pinward's home here".into());
    }
    let stop_signals = uses_landlock && strict_ruleset().scope(Scope::Signal).is_err();
    filter::apply(FilterOptions {
        has_network: !confinement.ports.is_empty(),
        stop_signals,
        guard_metadata: uses_landlock,
    })
}

/// Closes every descriptor but the standard three. No sandbox limits what is already open, and whoever started the
/// daemon may have left anything open.
fn close_inherited() -> Result<(), String> {
    let open =
        fs::read_dir("/proc/self/fd").map_err(|error| format!("/proc cannot be read: {error}"))?;
    let numbers: Vec<i32> = open
        .flatten()
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .collect();
    for number in numbers.into_iter().filter(|number| *number > 2) {
        let _ = nix::unistd::close(number);
    }
    Ok(())
}

/// Lowers the job's priority and sets its limits, so that the gate comes first when the processor, the memory or the
/// disk runs short.
fn yield_to_the_daemon(memory: u64) {
    let _ = fs::write("/proc/self/oom_score_adj", "1000");
    let _ = setpriority_process(None, 10);
    // The limit counts all of the user's threads, of which there are at most as many as the system has.
    let load = fs::read_to_string("/proc/loadavg").unwrap_or_default();
    let threads = load
        .split(['/', ' '])
        .nth(4)
        .and_then(|count| count.parse::<u64>().ok());
    let processes = threads.map_or(u64::MAX, |threads| threads + MORE_PROCESSES);
    let limits = [
        (Resource::Data, memory),
        (Resource::Fsize, LARGEST_FILE),
        (Resource::Core, 0),
        (Resource::Nproc, processes),
    ];
    for (resource, most) in limits {
        let most = Some(most.min(getrlimit(resource).current.unwrap_or(u64::MAX)));
        let _ = setrlimit(
            resource,
            Rlimit {
                current: most,
                maximum: most,
            },
        );
    }
}

/// A rule set that fails for a right that this kernel lacks.
fn strict_ruleset() -> Ruleset {
    Ruleset::default().set_compatibility(CompatLevel::HardRequirement)
}

pub fn can_limit_ports() -> bool {
    strict_ruleset()
        .handle_access(AccessNet::ConnectTcp)
        .is_ok()
}

/// Applies as many of the rules as this kernel's Landlock knows.
fn restrict(confinement: &Confinement) -> Result<RulesetStatus, RulesetError> {
    let all = AccessFs::from_all(ABI::V5);
    let read = AccessFs::from_read(ABI::V5);
    let mut rules = Ruleset::default()
        .handle_access(AccessNet::from_all(ABI::V4))?
        .scope(Scope::from_all(ABI::V6))?;
    if confinement.read.is_some() {
        rules = rules.handle_access(all)?;
    }
    let mut rules = rules.create()?;
    for port in &confinement.ports {
        rules = rules.add_rule(NetPort::new(*port, AccessNet::ConnectTcp))?;
    }
    if let Some(granted) = &confinement.read {
        let proc = PROC.map(|name| format!("/proc/{name}"));
        let readable = granted
            .iter()
            .map(String::as_str)
            .chain(HEALTH_FILES)
            .chain(proc.iter().map(String::as_str));
        let write = all & !(AccessFs::MakeChar | AccessFs::MakeBlock | AccessFs::IoctlDev);
        let writable = confinement
            .write
            .iter()
            .map(String::as_str)
            .chain(grants::DEVICES)
            .map(|path| (path, write));
        for (path, rights) in readable.map(|path| (path, read)).chain(writable) {
            let rights = if Path::new(path).is_dir() {
                rights
            } else {
                rights & AccessFs::from_file(ABI::V5)
            };
            if let Ok(opened) = PathFd::new(path) {
                rules = rules.add_rule(PathBeneath::new(opened, rights))?;
            }
        }
    }
    Ok(rules.restrict_self()?.ruleset)
}
