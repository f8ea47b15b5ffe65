//! Docker. The shell has one lasting container, and every other job a container that ends with it.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use ring::digest::{SHA256, digest};

use super::{JobEnd, LaunchCommand, PreparedJob, RunningJob, Runtime, Sandbox, program};
use crate::base::cancel::Cancel;
use crate::base::text::{hex, one_line, random_id, truncate};

const LIMITS: &str =
    "--pull never --init --cap-drop ALL --security-opt no-new-privileges --pids-limit 128";
/// What tells the client where the engine is.
const CLIENT_VARIABLES: [&str; 6] = [
    "HOME",
    "DOCKER_HOST",
    "DOCKER_CONTEXT",
    "DOCKER_CONFIG",
    "DOCKER_CERT_PATH",
    "DOCKER_TLS_VERIFY",
];
const CLIENT_TIMEOUT: Duration = Duration::from_secs(60);

/// The runtime that runs jobs in Docker containers.
pub struct Docker;

fn docker(arguments: &[&str]) -> Result<Command, String> {
    let mut command = program("docker", "docker.io")?;
    command.args(arguments).envs(
        CLIENT_VARIABLES
            .into_iter()
            .filter_map(|name| Some((name, std::env::var_os(name)?))),
    );
    Ok(command)
}

/// Runs one `docker` command, and returns what it printed.
fn run_client(command: Command, sandbox: &Sandbox) -> Result<String, String> {
    let running = RunningJob::start(command.into(), Stdio::null(), sandbox.private_folder()?)?;
    let finished = running.finish(CLIENT_TIMEOUT, 4096, &Cancel::default());
    match finished.ending {
        JobEnd::Status(0) => Ok(finished.output),
        _ => Err(format!(
            "Docker fails: {}; check its engine, and pull sandbox.image",
            one_line(&finished.complaint())
        )),
    }
}

fn fingerprint(text: &str) -> String {
    truncate(&hex(digest(&SHA256, text.as_bytes()).as_ref()), 12).into()
}

fn label(sandbox: &Sandbox) -> String {
    format!(
        "pinward.home={}",
        fingerprint(&sandbox.home.folder().to_string_lossy())
    )
}

/// The options of `docker run` that say what the container may touch.
fn confinement(prepared: &PreparedJob, writable: &[PathBuf]) -> Vec<String> {
    let user = rustix::process::geteuid().as_raw();
    let group = rustix::process::getegid().as_raw();
    let network = if prepared.job.ports.is_empty() {
        "none"
    } else {
        "bridge"
    };
    let memory = prepared.sandbox.settings.memory;
    let options = format!("{LIMITS} --user {user}:{group} --network {network} --memory {memory}");
    let mut options: Vec<String> = options.split(' ').map(String::from).collect();
    let read = prepared.job.read.iter().map(|path| (path, ",readonly"));
    for (path, mode) in read.chain(writable.iter().map(|path| (path, ""))) {
        // A mount is one line of CSV.
        let path = path.to_string_lossy().replace('"', "\"\"");
        options.extend([
            "--mount".into(),
            format!("type=bind,\"source={path}\",\"target={path}\"{mode}"),
        ]);
    }
    options
}

/// Starts the lasting container, making it if need be, and returns its name.
fn start_lasting(prepared: &PreparedJob) -> Result<String, String> {
    let sandbox = prepared.sandbox;
    let options = confinement(prepared, &prepared.job.write);
    // One that was made under an earlier config, or for a folder since replaced, has another name and is never used again.
    let inodes: Vec<u64> = prepared
        .job
        .write
        .iter()
        .filter_map(|path| Some(path.metadata().ok()?.ino()))
        .collect();
    let name = format!(
        "pinward-{}",
        fingerprint(&format!(
            "{options:?} {inodes:?} {}",
            sandbox.settings.image
        ))
    );
    let start = || run_client(docker(&["start", &name])?, sandbox);
    if start().is_err() {
        let mut make = docker(&[
            "run",
            "--detach",
            "--name",
            &name,
            "--label",
            &label(sandbox),
        ])?;
        make.args(options).args([
            "--entrypoint",
            "sleep",
            &sandbox.settings.image,
            "2147483647",
        ]);
        // Another turn may have made it meanwhile.
        run_client(make, sandbox).or_else(|fault| start().map_err(|_| fault))?;
    }
    Ok(name)
}

/// Removes the lasting containers that were made for this home.
pub fn remove_lasting(sandbox: &Sandbox) -> Result<(), String> {
    let found = run_client(
        docker(&[
            "ps",
            "--all",
            "--quiet",
            "--filter",
            &format!("label={}", label(sandbox)),
        ])?,
        sandbox,
    )?;
    for id in found.split_whitespace() {
        run_client(docker(&["rm", "--force", id])?, sandbox)?;
    }
    Ok(())
}

impl Runtime for Docker {
    fn name(&self) -> &'static str {
        "docker"
    }

    fn launch(&self, prepared: &PreparedJob) -> Result<LaunchCommand, String> {
        let job = &prepared.job;
        let (program, arguments) = job.words.split_first().ok_or("no program is named")?;
        let name = if job.is_lasting {
            start_lasting(prepared)?
        } else {
            format!("pinward-job-{}", random_id(10))
        };
        let mut command = docker(&[
            if job.is_lasting { "exec" } else { "run" },
            "--interactive",
            "--workdir",
        ])?;
        command.arg(&prepared.folder);
        for (variable, value) in job
            .variables
            .iter()
            .filter(|(variable, _)| variable != "PATH")
        {
            // Any user can read arguments, so a value goes by the client's environment unless the client would heed it.
            if CLIENT_VARIABLES.contains(&variable.as_str()) {
                command.args(["--env", &format!("{variable}={value}")]);
            } else {
                command.args(["--env", variable]).env(variable, value);
            }
        }
        // Killing the client leaves its program running.
        let stop = if job.is_lasting {
            command.args([&name, program]);
            docker(&["kill", &name])?
        } else {
            command
                .args(["--rm", "--name", &name])
                .args(confinement(prepared, &prepared.writable()));
            command.args(["--entrypoint", program, &prepared.sandbox.settings.image]);
            docker(&["rm", "--force", &name])?
        };
        command.args(arguments);
        Ok(LaunchCommand {
            command,
            stop: Some(stop),
        })
    }
}
