//! A server that we start ourselves, and what its sandbox is given.

use std::path::{Path, PathBuf};

use super::named_values::{self, NamedValues};
use crate::base::text::quoted;
use crate::config::{ConfigError, Home, Section};
use crate::sandbox::{RunningJob, Sandbox, SandboxJob};

/// The command that starts a server, and what its sandbox lets it reach.
pub struct ServerProgram {
    command: String,
    arguments: Vec<String>,
    variables: NamedValues,
    pub is_sandboxed: bool,
    has_network: bool,
    read: Vec<PathBuf>,
    write: Vec<PathBuf>,
}

/// What a program in some `bin` folder needs of its installation, such as a virtual environment and its Python.
fn installation(program: &Path) -> Vec<PathBuf> {
    let prefix = |program: &Path| {
        Some(
            program
                .parent()
                .filter(|bin| bin.ends_with("bin"))?
                .parent()?
                .to_path_buf(),
        )
    };
    let real = |program: &Path| prefix(&program.canonicalize().ok()?);
    let owns = [prefix(program), real(program)];
    let environment = owns
        .iter()
        .flatten()
        .find(|own| own.join("pyvenv.cfg").exists());
    let python = environment.and_then(|own| real(&own.join("bin/python")));
    let prefixes = owns.into_iter().chain([python]).flatten();
    let prefixes =
        prefixes.filter(|prefix| !prefix.starts_with("/usr") && prefix.parent().is_some());
    prefixes
        .flat_map(|prefix| ["bin", "lib", "pyvenv.cfg"].map(|part| prefix.join(part)))
        .filter(|it| it.exists())
        .collect()
}

impl ServerProgram {
    pub fn read(command: &str, keys: &Section, home: &Home) -> Result<Self, ConfigError> {
        if command.contains(' ') && !Path::new(command).is_file()
            || command.contains('/') && !command.starts_with('/')
        {
            let remedy = "give its name or its absolute path, and put the rest in args";
            return Err(keys.error(
                "command",
                format!("{} is not one program; {remedy}", quoted(command)),
            ));
        }
        let paths = |key| {
            Ok::<_, ConfigError>(
                keys.list(key)?
                    .into_iter()
                    .map(|path| home.file(path))
                    .collect(),
            )
        };
        Ok(Self {
            command: command.into(),
            arguments: keys.list("args")?.into_iter().map(String::from).collect(),
            variables: named_values::read(&keys.section("env")?)?,
            is_sandboxed: keys.flag("sandbox")?.unwrap_or(true),
            has_network: keys.flag("network")?.unwrap_or(false),
            read: paths("read")?,
            write: paths("write")?,
        })
    }

    /// Why its code cannot be trusted to stay as the owner left it.
    pub fn weakness(&self, sandbox: &Sandbox) -> Option<String> {
        let path = sandbox.rewritable(&self.command, &self.arguments)?;
        Some(format!(
            "a model's tools could rewrite {}; move it to mcp/ in the home",
            path.display()
        ))
    }

    pub fn start(&self, sandbox: &Sandbox) -> Result<RunningJob, String> {
        let mut job = SandboxJob::new(&self.command, &self.arguments);
        job.variables.clone_from(&self.variables);
        if !self.is_sandboxed {
            if let Some(why) = self.weakness(sandbox) {
                return Err(format!("it has no sandbox, and {why}"));
            }
            let inherited = ["PATH", "HOME"]
                .into_iter()
                .filter(|name| self.variables.iter().all(|it| it.0 != *name));
            job.variables.extend(
                inherited.filter_map(|name| Some((name.into(), std::env::var(name).ok()?))),
            );
            return sandbox.start_unconfined(job);
        }
        let scripts = self
            .arguments
            .iter()
            .map(PathBuf::from)
            .filter(|path| path.is_absolute() && path.is_file());
        let installation = Some(Path::new(&self.command))
            .filter(|path| path.is_absolute())
            .map(installation);
        job.read = scripts
            .chain(installation.unwrap_or_default())
            .chain(self.read.iter().cloned())
            .collect();
        // Makes the workspace, which an entry may name before any other tool has.
        if !self.read.is_empty() || !self.write.is_empty() {
            sandbox.workspace()?;
        }
        job.write.clone_from(&self.write);
        job.ports = if self.has_network {
            sandbox.ports()
        } else {
            Vec::new()
        };
        sandbox.start(job)
    }
}
