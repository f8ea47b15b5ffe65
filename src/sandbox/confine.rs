//! The last step into a sandbox: a copy of Pinward gives up its rights, and turns into the job's program.
//!
//! A process can confine only itself, and doing so between fork and exec takes unsafe code.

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
use serde_json::{Value as Json, json};

use super::filter::{self, Needs};
use super::folders::JOBS;
use super::{Launch, Plan, Runtime, grants};
use crate::base::CONFINER;

/// The job travels in numbered variables: any user can read arguments, and firejail limits each to 4 KiB.
const PART: &str = "PINWARD_JOB_";
const PART_LENGTH: usize = 1000;
const LARGEST_FILE: u64 = 256 * 1024 * 1024;
const MORE_PROCESSES: u64 = 128;
/// What tells of the machine's health, and nothing of another process.
pub const GAUGES: [&str; 3] = [
    "/sys/devices/system/cpu",
    "/sys/devices/virtual/thermal",
    "/sys/class/thermal",
];
const PROC: [&str; 7] = [
    "self", "cpuinfo", "meminfo", "loadavg", "uptime", "stat", "version",
];

/// Landlock, with no other program's help.
pub struct Native;

impl Runtime for Native {
    fn name(&self) -> &'static str {
        "landlock"
    }

    fn launch(&self, plan: &Plan) -> Result<Launch, String> {
        // This path also works after an upgrade has replaced the file.
        let mut command = Command::new("/proc/self/exe");
        command.env_clear();
        enter(command, plan, true)
    }
}

pub struct Unconfined;

impl Runtime for Unconfined {
    fn name(&self) -> &'static str {
        "none"
    }

    fn launch(&self, plan: &Plan) -> Result<Launch, String> {
        let (program, arguments) = plan.job.words.split_first().ok_or("no program is named")?;
        let mut command = Command::new(program);
        command
            .args(arguments)
            .current_dir(&plan.folder)
            .env_clear()
            .envs(plan.job.variables.iter().cloned());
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

/// Completes a command that ends with our own program. Unless `is_native`, it has already hidden files and processes.
pub fn enter(mut command: Command, plan: &Plan, is_native: bool) -> Result<Launch, String> {
    let texts =
        |paths: Vec<PathBuf>| -> Json { paths.iter().map(|path| path.to_string_lossy()).collect() };
    let canary = grants::own_folder(&plan.sandbox.home, JOBS)?.join("canary");
    if !canary.exists() {
        File::create(&canary)
            .map_err(|error| format!("{} cannot be made: {error}", canary.display()))?;
    }
    let mut order = json!({
        "words": plan.job.words,
        "variables": plan.job.variables.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect::<Json>(),
        "folder": plan.folder.to_string_lossy(),
        "ports": plan.job.ports,
        "memory": plan.sandbox.settings.memory,
        "canary": canary.to_string_lossy(),
    });
    if is_native {
        order["read"] = texts([grants::system(&plan.sandbox.home), plan.readable()].concat());
        order["write"] = texts(plan.writable());
    }
    let letters: Vec<char> = order.to_string().chars().collect();
    for (number, part) in letters.chunks(PART_LENGTH).enumerate() {
        command.env(format!("{PART}{number}"), String::from_iter(part));
    }
    command.arg(CONFINER).current_dir("/");
    Ok(command.into())
}

/// Returns only with the reason why it could not run the job.
pub fn become_confined() -> String {
    let text: String = (0..)
        .map_while(|number| std::env::var(format!("{PART}{number}")).ok())
        .collect();
    let order: Json = serde_json::from_str(&text).unwrap_or_default();
    let mut words = texts(&order["words"]);
    let Some(program) = words.next() else {
        return format!("{CONFINER} is for Pinward's own use");
    };
    if let Err(fault) = confine(&order) {
        return fault;
    }
    let mut command = Command::new(program);
    command
        .args(words)
        .env_clear()
        .current_dir(order["folder"].as_str().unwrap_or("/"));
    for (name, value) in order["variables"].as_object().into_iter().flatten() {
        command.env(name, value.as_str().unwrap_or_default());
    }
    format!(
        "{program} cannot be run in the sandbox: {}; install it, or list it in sandbox.read",
        command.exec()
    )
}

fn texts(list: &Json) -> impl Iterator<Item = &str> {
    list.as_array()
        .into_iter()
        .flatten()
        .filter_map(Json::as_str)
}

fn confine(order: &Json) -> Result<(), String> {
    yield_to_the_daemon(order["memory"].as_u64().unwrap_or(u64::MAX));
    close_inherited()?;
    // In this order: without the first, root would get its capabilities back from the next program.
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
    let is_native = order.get("read").is_some();
    let ports: Vec<u16> = order["ports"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|port| port.as_u64()?.try_into().ok())
        .collect();
    let status =
        restrict(order, is_native, &ports).map_err(|error| format!("Landlock fails: {error}"))?;
    if is_native && status == RulesetStatus::NotEnforced {
        return Err("the kernel lacks Landlock, or it is not in the boot option lsm=".into());
    }
    // Firejail, for one, runs its program unconfined when it finds itself in a container.
    if File::open(order["canary"].as_str().unwrap_or("/")).is_ok() {
        return Err("it does not hide Pinward's home here".into());
    }
    let stop_signals = is_native && strictly().scope(Scope::Signal).is_err();
    filter::apply(Needs {
        has_network: !ports.is_empty(),
        stop_signals,
        guard_metadata: is_native,
    })
}

/// No sandbox has a say in what is already open, and whoever started the daemon may have left it anything.
fn close_inherited() -> Result<(), String> {
    let open =
        fs::read_dir("/proc/self/fd").map_err(|error| format!("/proc cannot be read: {error}"))?;
    let numbers: Vec<i32> = open
        .flatten()
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .collect();
    numbers
        .into_iter()
        .filter(|number| *number > 2)
        .for_each(|number| _ = nix::unistd::close(number));
    Ok(())
}

/// When the processor, the memory or the disk runs short, the gate comes first.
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
fn strictly() -> Ruleset {
    Ruleset::default().set_compatibility(CompatLevel::HardRequirement)
}

pub fn can_limit_ports() -> bool {
    strictly().handle_access(AccessNet::ConnectTcp).is_ok()
}

/// Does as much as this kernel's Landlock can.
fn restrict(order: &Json, is_native: bool, ports: &[u16]) -> Result<RulesetStatus, RulesetError> {
    let (all, read) = (AccessFs::from_all(ABI::V5), AccessFs::from_read(ABI::V5));
    let mut rules = Ruleset::default()
        .handle_access(AccessNet::from_all(ABI::V4))?
        .scope(Scope::from_all(ABI::V6))?;
    if is_native {
        rules = rules.handle_access(all)?;
    }
    let mut rules = rules.create()?;
    for port in ports {
        rules = rules.add_rule(NetPort::new(*port, AccessNet::ConnectTcp))?;
    }
    if is_native {
        let proc = PROC.map(|name| format!("/proc/{name}"));
        let readable = texts(&order["read"])
            .chain(GAUGES)
            .chain(proc.iter().map(String::as_str));
        let write = all & !(AccessFs::MakeChar | AccessFs::MakeBlock | AccessFs::IoctlDev);
        let writable = texts(&order["write"])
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
