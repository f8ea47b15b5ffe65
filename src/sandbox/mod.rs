//! Running programs that a model chose, or that parse what a stranger wrote, out of reach of the devices and the keys.
//!
//! A [`SandboxJob`] lists all that a program may touch, and a [`Runtime`] turns that into a command.

mod authorities;
mod bubblewrap;
mod confine;
mod docker;
pub mod edit;
mod filter;
mod firejail;
mod folders;
mod git;
mod grants;
pub mod owner;
mod process;
mod settings;
pub mod tree;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::time::Duration;

pub use confine::become_confined;
pub use process::{JobEnd, JobOutput, RunningJob};
use settings::{RuntimeChoice, SandboxSettings};

use crate::base::cancel::Cancel;
use crate::base::clock::Moment;
use crate::base::sync::lock;
use crate::base::text::{one_line, shorten};
use crate::config::{ConfigError, Home, Section};

const PATH: &str = "/usr/local/bin:/usr/bin:/bin";
const PROBE_LIMIT: Duration = Duration::from_secs(60);
/// After this, a search that failed is made again, so that installing a sandbox needs no restart.
const SEARCH_AGAIN: Duration = Duration::from_secs(60);

/// A program, and all that it may touch besides the system's programs and libraries.
#[derive(Clone, Default)]
pub struct SandboxJob {
    /// The program and its arguments.
    words: Vec<String>,
    /// Its whole environment, besides `PATH`, `HOME`, `TMPDIR` and `LANG`, which these may replace.
    pub variables: Vec<(String, String)>,
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    /// Where it starts. By default a private, empty folder.
    pub folder: Option<PathBuf>,
    /// The TCP ports that it may connect to. With none, it has no network at all.
    pub ports: Vec<u16>,
    /// Whether it runs in Docker's lasting container, and not in one of its own.
    pub is_lasting: bool,
}

impl SandboxJob {
    pub fn new(program: &str, arguments: &[impl AsRef<str>]) -> Self {
        let words = [program]
            .into_iter()
            .chain(arguments.iter().map(AsRef::as_ref));
        Self {
            words: words.map(String::from).collect(),
            ..Self::default()
        }
    }

    /// Sets a variable in its environment.
    pub fn set(&mut self, name: &str, value: &str) {
        self.variables.retain(|(other, _)| other != name);
        self.variables.push((name.into(), value.into()));
    }

    /// Sets a variable, unless it is set already.
    fn set_default(&mut self, name: &str, value: &str) {
        if self.variables.iter().all(|(given, _)| given != name) {
            self.set(name, value);
        }
    }
}

/// A job whose paths are checked and real, and whose environment is complete.
struct PreparedJob<'a> {
    job: SandboxJob,
    folder: PathBuf,
    /// The job's own folder, which is removed when it ends.
    private: &'a Path,
    sandbox: &'a Sandbox,
}

impl PreparedJob<'_> {
    /// What the job may read. That includes the program's own file, if the job names it by a path.
    fn readable(&self) -> Vec<PathBuf> {
        let program = self
            .job
            .words
            .first()
            .map(Path::new)
            .filter(|path| path.is_absolute() && path.is_file());
        let is_new = |path: &&Path| {
            !self
                .job
                .write
                .iter()
                .chain(&self.job.read)
                .any(|given| path.starts_with(given))
        };
        let program = program
            .filter(is_new)
            .filter(|path| grants::checked(path, &self.sandbox.home).is_ok());
        self.job
            .read
            .iter()
            .cloned()
            .chain(program.map(PathBuf::from))
            .collect()
    }

    fn writable(&self) -> Vec<PathBuf> {
        self.job
            .write
            .iter()
            .cloned()
            .chain([self.private.into()])
            .collect()
    }
}

/// The command with which a runtime starts a job.
struct LaunchCommand {
    command: Command,
    /// What ends the job early, where killing the command's process group does not.
    stop: Option<Command>,
}

impl From<Command> for LaunchCommand {
    fn from(command: Command) -> Self {
        Self {
            command,
            stop: None,
        }
    }
}

/// One way to keep a program to what its job lists.
trait Runtime: Sync {
    fn name(&self) -> &'static str;

    fn launch(&self, prepared: &PreparedJob) -> Result<LaunchCommand, String>;
}

/// The runtimes that are tried when none is named, tightest first. Docker is not among them, since it needs an image.
const AUTOMATIC: [&dyn Runtime; 3] = [
    &bubblewrap::Bubblewrap,
    &confine::Landlock,
    &firejail::Firejail,
];

/// The runtime that works, or why none does.
type RuntimeSearch = Result<&'static dyn Runtime, String>;

/// Starts jobs in the runtime that `[sandbox]` names, or in the tightest one that works on this machine.
pub struct Sandbox {
    settings: SandboxSettings,
    home: Home,
    /// The persona files that the config names.
    personas: Vec<PathBuf>,
    /// Whether the config gives a model any way to write files.
    has_writers: bool,
    /// The last search for a runtime, and when it was made.
    found: Mutex<Option<(RuntimeSearch, Moment)>>,
}

impl Sandbox {
    /// Reads `[sandbox]`, and starts nothing.
    pub fn read(root: &Section, home: &Home) -> Result<Self, ConfigError> {
        let bots = root.sections("bots")?;
        let identity = root.section("identity")?;
        let named = bots
            .iter()
            .map(|bot| bot.text("persona"))
            .chain([identity.text("aieos_path")]);
        Ok(Self {
            settings: SandboxSettings::read(&root.section("sandbox")?, home)?,
            home: home.clone(),
            personas: named
                .flatten()
                .flatten()
                .map(|name| home.file(name))
                .collect(),
            has_writers: root
                .switched_on("files")?
                .or(root.switched_on("shell")?)
                .is_some()
                || root
                    .sections("mcp_servers")?
                    .iter()
                    .any(|server| server.has("write")),
            found: Mutex::default(),
        })
    }

    fn is_docker(&self) -> bool {
        matches!(self.settings.choice, RuntimeChoice::Only(runtime) if runtime.name() == docker::Docker.name())
    }

    /// What to say of a program that could not be run.
    pub fn missing_program(&self, program: &str, package: &str) -> String {
        if self.is_docker() {
            format!(
                "{} has no {program}; set sandbox.image to one that has",
                self.settings.image
            )
        } else {
            format!("{program} is missing; install the package {package}")
        }
    }

    /// The TCP ports that a job with the network may connect to.
    pub fn ports(&self) -> Vec<u16> {
        self.settings.ports.clone()
    }

    /// The name of the runtime in use, or why there is none.
    pub fn name(&self) -> Result<&'static str, String> {
        self.runtime().map(Runtime::name)
    }

    /// Whether the config has turned the sandbox off, so that programs run with our own rights.
    pub fn is_unconfined(&self) -> bool {
        matches!(self.settings.choice, RuntimeChoice::None)
    }

    /// Whether programs can change the modes of files. Under Landlock alone, `chmod` succeeds and does nothing.
    pub fn allows_chmod(&self) -> bool {
        self.name() != Ok(confine::Landlock.name())
    }

    fn runtime(&self) -> RuntimeSearch {
        let mut last = lock(&self.found);
        if let Some((Err(_), at)) = *last
            && Moment::now().since(at) > SEARCH_AGAIN
        {
            *last = None;
        }
        last.get_or_insert_with(|| (self.search(), Moment::now()))
            .0
            .clone()
    }

    fn search(&self) -> RuntimeSearch {
        let candidates = match &self.settings.choice {
            RuntimeChoice::Automatic => &AUTOMATIC,
            RuntimeChoice::Only(runtime) => std::slice::from_ref(runtime),
            RuntimeChoice::None => return Ok(&confine::Unconfined),
        };
        let mut faults = Vec::new();
        for runtime in candidates {
            match self.probe(*runtime) {
                Ok(()) => return Ok(*runtime),
                Err(fault) => faults.push(format!("{}: {fault}", runtime.name())),
            }
        }
        Err(format!(
            "no sandbox works here ({}); see \"Sandboxes\" in docs/guides/tools.md, or accept the risk with sandbox.runtime = \"none\"",
            faults.join(" | ")
        ))
    }

    /// Tries a runtime on a small job. Being installed proves nothing: a kernel, a container or a systemd unit may
    /// forbid what it needs.
    fn probe(&self, runtime: &dyn Runtime) -> Result<(), String> {
        let running = self.start_in(
            runtime,
            SandboxJob::new("sh", &["-c", "echo confined"]),
            Stdio::null(),
        )?;
        let finished = running.finish(PROBE_LIMIT, 1024, &Cancel::default());
        match finished.ending {
            JobEnd::Status(0) if finished.output.contains("confined") => Ok(()),
            _ if finished.errors.contains("No such image") => Err(format!(
                "it lacks the image; run `docker pull {}`",
                self.settings.image
            )),
            _ => Err(one_line(&shorten(&finished.complaint(), 200))),
        }
    }

    /// Starts a job, with pipes for its three standard streams.
    pub fn start(&self, job: SandboxJob) -> Result<RunningJob, String> {
        self.start_in(self.runtime()?, job, Stdio::piped())
    }

    /// As [`Self::start`], with our own rights, but still with none of our environment.
    pub fn start_unconfined(&self, job: SandboxJob) -> Result<RunningJob, String> {
        self.start_in(&confine::Unconfined, job, Stdio::piped())
    }

    /// Runs it to its end, and keeps the first `most` bytes of each of its two outputs.
    pub fn run(
        &self,
        job: SandboxJob,
        input: Stdio,
        limit: Duration,
        most: usize,
        cancel: &Cancel,
    ) -> Result<JobOutput, String> {
        Ok(self
            .start_in(self.runtime()?, job, input)?
            .finish(limit, most, cancel))
    }

    fn start_in(
        &self,
        runtime: &dyn Runtime,
        mut job: SandboxJob,
        input: Stdio,
    ) -> Result<RunningJob, String> {
        let values = job.variables.iter().map(|(_, value)| value);
        if job
            .words
            .iter()
            .chain(values)
            .any(|word| word.contains('\0'))
        {
            return Err("a command cannot hold a NUL byte; leave it out".into());
        }
        let private = self.private_folder()?;
        if runtime.name() != confine::Unconfined.name() {
            job.read.extend(self.settings.read.iter().cloned());
            for path in job.read.iter_mut().chain(&mut job.write) {
                *path = grants::checked(path, &self.home)?;
            }
        }
        let own = private.0.to_string_lossy();
        for (name, value) in [
            ("PATH", PATH),
            ("HOME", &own),
            ("TMPDIR", &own),
            ("LANG", "C.UTF-8"),
        ] {
            job.set_default(name, value);
        }
        // Docker's lasting container cannot see a job's private folder.
        let sees_private = !job.is_lasting || !self.is_docker();
        if sees_private && (!job.ports.is_empty() || runtime.name() == confine::Unconfined.name()) {
            authorities::share(&mut job, &private.0)?;
        }
        let folder = job.folder.as_ref().unwrap_or(&private.0);
        let folder = folder
            .canonicalize()
            .map_err(|error| format!("{}: {error}; check the path", folder.display()))?;
        let launch = runtime.launch(&PreparedJob {
            job,
            folder,
            private: &private.0,
            sandbox: self,
        })?;
        RunningJob::start(launch, input, private)
    }
}

/// A runtime's own program, from our `PATH`, with none of our environment.
fn program(name: &str, package: &str) -> Result<Command, String> {
    let folders = std::env::var_os("PATH").unwrap_or_else(|| PATH.into());
    let mut places = std::env::split_paths(&folders)
        .filter(|folder| folder.is_absolute())
        .map(|it| it.join(name));
    let found = places
        .find(|path| path.is_file())
        .ok_or_else(|| format!("the package {package} is not installed"))?;
    let mut command = Command::new(found);
    command.env_clear().env("PATH", PATH);
    Ok(command)
}
