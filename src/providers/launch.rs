//! The keys that make Pinward run llama-server itself, and starting it so that it cannot outlive us.

use std::ffi::OsString;
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rustix::fs::{Access, access};
use rustix::process::{Pid, Signal, getppid, set_parent_process_death_signal, setpriority_process};

use super::gguf::{self, Gguf};
use crate::base::duration;
use crate::config::{ConfigError, Home, Section};
use crate::net::http::Server;

/// As our first argument, it makes the process turn into the server: see [`become_server`].
pub const LAUNCHER: &str = "--become-server";

/// How to start llama-server for a provider that has `serve` in its config.
pub(super) struct ServerLaunch {
    pub model: PathBuf,
    program: PathBuf,
    arguments: Vec<String>,
    context: usize,
    /// With no port, each start takes a free one.
    server: Server,
    /// How long it stays unused before it is stopped. `None` keeps it warm.
    pub idle: Option<Duration>,
}

impl ServerLaunch {
    /// `None` if the provider has no `serve`. `llama` says whether the provider is a llama-server at all.
    pub fn read(
        keys: &Section,
        llama: bool,
        server: &mut Server,
        home: &Home,
    ) -> Result<Option<Self>, ConfigError> {
        let Some(name) = keys.text("serve")?.map(str::trim) else {
            let stray = ["keep", "server", "server_args"]
                .into_iter()
                .find(|key| keys.has(key));
            return stray.map_or(Ok(None), |key| {
                Err(keys.error(key, "needs a model; add serve = \"granite-4.0-350m\""))
            });
        };
        if !llama || name.is_empty() {
            return Err(keys.error(
                "serve",
                "names a llamacpp provider's model; write it like \"granite-4.0-350m\" there",
            ));
        }
        let address = &mut server.address;
        if !keys.has("url") {
            address.port = None;
        } else if address
            .port
            .is_none_or(|port| address.to_string() != format!("http://127.0.0.1:{port}"))
        {
            return Err(keys.error(
                "url",
                "must be like \"http://127.0.0.1:8080\" with serve; or leave it out",
            ));
        }
        let keep = |word: &str| match duration::parse(word) {
            _ if word.eq_ignore_ascii_case("warm") => Ok(None),
            Ok(idle) if idle >= Duration::from_secs(1) => Ok(Some(idle)),
            _ => Err("must be \"warm\", or an idle time of a second or more, like \"5m\"".into()),
        };
        let program = keys.text("server")?.unwrap_or("llama-server");
        let usual = Gguf::named(name).map_or(gguf::CONTEXT, |model| model.context);
        Ok(Some(Self {
            model: gguf::locate(name, home),
            program: if program.contains('/') {
                home.file(program)
            } else {
                program.into()
            },
            arguments: keys
                .list("server_args")?
                .into_iter()
                .map(String::from)
                .collect(),
            context: keys.count("context", 256, 100_000_000)?.unwrap_or(usual),
            server: server.clone(),
            idle: keys.parsed("keep", keep)?.flatten(),
        }))
    }

    /// How long a server that is starting may leave `/health` unanswered. It answers while it loads its model.
    pub fn timeout(&self) -> Duration {
        self.server.timeout.max(Duration::from_secs(10))
    }

    /// The program's path and the model's size in MB, if both are there. It starts nothing.
    pub fn parts(&self) -> Result<(PathBuf, u64), String> {
        let size = gguf::examine(&self.model)?;
        let folders = std::env::var_os("PATH").unwrap_or_default();
        let mut places = std::env::split_paths(&folders).map(|folder| folder.join(&self.program));
        let program = places.find(|path| path.is_file() && access(path, Access::EXEC_OK).is_ok());
        let missing = || {
            format!(
                "there is no program {}; install llama.cpp, or give its path as server",
                self.program.display()
            )
        };
        Ok((program.ok_or_else(missing)?, size))
    }

    /// The server is killed when the calling thread ends. Its standard error is a pipe.
    pub fn start(&self) -> Result<(Child, Server), String> {
        let ((program, _), mut server) = (self.parts()?, self.server.clone());
        // Tried first, or whatever else has the port would be taken for our server.
        let wanted = server.address.port.unwrap_or(0);
        let port = TcpListener::bind((Ipv4Addr::LOCALHOST, wanted))
            .and_then(|free| Ok(free.local_addr()?.port()));
        let port = port.map_err(|error| {
            format!("port {wanted} cannot be used ({error}); leave out the url")
        })?;
        server.address.port = Some(port);
        // This path also works after an upgrade has replaced the file.
        let mut command = Command::new("/proc/self/exe");
        command
            .args([LAUNCHER, &std::process::id().to_string()])
            .arg(program)
            .arg("-m")
            .arg(&self.model);
        command
            .args(["-c", &self.context.to_string(), "-np", "1", "--jinja"])
            .args(&self.arguments);
        command.args(["--host", "127.0.0.1", "--port", &port.to_string()]);
        // Its cache of old prompts would grow to 8 GB. Releases that lack the flag ignore the variable.
        command.env_clear().env("LLAMA_ARG_CACHE_RAM", "64");
        command.envs(std::env::vars_os().filter(|(name, _)| !is_withheld(&name.to_string_lossy())));
        // In a group of its own, so that the Ctrl-C that stops a reply does not reach it.
        let child = command
            .process_group(0)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn();
        Ok((
            child.map_err(|error| {
                format!("llama-server cannot be started ({error}); check the free memory")
            })?,
            server,
        ))
    }
}

/// The variables that may hold a key or a login, and the way to systemd's watchdog. The server needs none of them.
fn is_withheld(name: &str) -> bool {
    name.starts_with("PINWARD_")
        || name.starts_with("AWS_")
        || name.ends_with("_API_KEY")
        || name == "NOTIFY_SOCKET"
}

/// Takes the parent's process id, a program and its arguments, and returns only with the reason why it could not run it.
///
/// Replaces this process with llama-server. `words` are the parent's process id, the program and its arguments. It
/// returns only on failure, with the reason.
///
/// The server must die with Pinward, and a process can ask the kernel for that only for itself. Asking between fork and
/// exec would take unsafe code, so Pinward starts its own binary, which asks and then turns into the server.
pub fn become_server(words: &[OsString]) -> String {
    let [parent, program, arguments @ ..] = words else {
        return format!("{LAUNCHER} is for Pinward's own use");
    };
    let parent = parent
        .to_str()
        .and_then(|id| Pid::from_raw(id.parse().ok()?));
    // In this order: a parent that died before the request sends no signal.
    if set_parent_process_death_signal(Some(Signal::KILL)).is_err() || getppid() != parent {
        return "the server cannot be tied to Pinward's life".into();
    }
    // When the processor or the memory runs short, the gate comes first.
    let _ = std::fs::write("/proc/self/oom_score_adj", "1000");
    let _ = setpriority_process(None, 10);
    format!(
        "{} cannot be run: {}",
        program.display(),
        Command::new(program).args(arguments).exec()
    )
}

#[cfg(test)]
mod tests {
    use super::is_withheld;
    use crate::providers::catalogue::all;

    #[test]
    fn the_server_is_given_no_provider_s_key() {
        let keys = all().into_iter().flat_map(|entry| entry.key_variables());
        for name in keys.chain([
            "AWS_SECRET_ACCESS_KEY",
            "AWS_SESSION_TOKEN",
            "PINWARD_MQTT__PASSWORD",
        ]) {
            assert!(is_withheld(name), "{name}");
        }
        assert!(!is_withheld("PATH") && !is_withheld("LLAMA_ARG_THREADS"));
    }
}
