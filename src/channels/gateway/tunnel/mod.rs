//! A tunnel is another program, which we keep running and whose output tells its public address.

mod vendors;

use std::io::{self, BufRead, BufReader, Read};
use std::net::SocketAddr;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::json;
pub use vendors::read;

use super::GatewayState;
use crate::base::cancel::{Cancel, Cancelled};
use crate::base::clock::Moment;
use crate::base::sync::spawn;
use crate::base::text::{one_line, shorten};
use crate::channels::Condition;
use crate::config::Secret;

const FIRST_WAIT: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_secs(60);
const LONGEST_LINE: u64 = 4096;

pub trait Tunnel: Send + Sync {
    /// The program and its arguments, for a gateway at `local`.
    fn command(&self, local: SocketAddr) -> Vec<String>;

    /// The variable that carries its token. Any user can read a command line.
    fn secret(&self) -> Option<(&'static str, &Secret)> {
        None
    }

    /// The public address, if the config knows it and the program will not say.
    fn fixed_url(&self) -> Option<&str> {
        None
    }

    /// The public address, if this line of its output gives it.
    fn url_in<'a>(&self, line: &'a str) -> Option<&'a str>;
}

struct Supervisor {
    state: Arc<GatewayState>,
    tunnel: Arc<dyn Tunnel>,
    local: SocketAddr,
    ending: Cancel,
}

pub(super) fn start(state: &Arc<GatewayState>, local: SocketAddr, ending: &Cancel) {
    let Some(tunnel) = state.settings.tunnel.clone() else {
        return;
    };
    let supervisor = Supervisor {
        state: state.clone(),
        tunnel,
        local,
        ending: ending.clone(),
    };
    if let Err(error) = spawn("tunnel", move || {
        supervisor.keep_running().unwrap_or_default()
    }) {
        state.health.report(format!(
            "the gateway's tunnel was not started: {error}; check the free memory, and restart"
        ));
    }
}

impl Supervisor {
    fn keep_running(&self) -> Result<(), Cancelled> {
        let mut wait = FIRST_WAIT;
        loop {
            let started = Moment::now();
            let cause = self.run().unwrap_or_else(|error| error.to_string());
            self.ending.check()?;
            self.publish(None, &cause);
            self.state.health.report(format!(
                "the gateway's tunnel is down: {cause}; check [gateway.tunnel] and its program"
            ));
            if Moment::now().since(started) > LONGEST_WAIT {
                wait = FIRST_WAIT;
            }
            self.ending.sleep(wait)?;
            wait = LONGEST_WAIT.min(wait * 2);
        }
    }

    /// `news` is for as long as there is no address: the program may be asking for a login.
    fn publish(&self, url: Option<&str>, news: &str) {
        self.state.names.set_tunnel(url);
        self.state.tell(
            "tunnel",
            json!({"url": url, "news": url.is_none().then_some(news)}),
        );
        if let Some(url) = url.filter(|_| self.ending.check().is_ok()) {
            log::info!("the gateway's tunnel is at {url}");
            self.state.health.set(Condition::Up);
        }
    }

    /// Returns how it ended.
    fn run(&self) -> io::Result<String> {
        let (words, (output, input)) = (self.tunnel.command(self.local), io::pipe()?);
        let is_ours = |name: &str| {
            name.starts_with("PINWARD_") || name.ends_with("_API_KEY") || name == "NOTIFY_SOCKET"
        };
        let mut child = Command::new("/proc/self/exe")
            .args([crate::providers::LAUNCHER, &std::process::id().to_string()])
            .args(&words)
            .env_clear()
            .envs(std::env::vars_os().filter(|(name, _)| !is_ours(&name.to_string_lossy())))
            .envs(
                self.tunnel
                    .secret()
                    .map(|(name, secret)| (name, secret.expose())),
            )
            .current_dir(self.state.services.home.folder())
            .process_group(0)
            .stdin(Stdio::null())
            .stdout(input.try_clone()?)
            .stderr(input)
            .spawn()?;
        let group = Pid::from_child(&child);
        let kill = move || {
            let _ = kill_process_group(group, Signal::KILL);
        };
        // Whatever it has started goes with it, or would hold its output open and hide its end.
        let (ended, status) = mpsc::channel();
        let reap = move || {
            let status = child.wait();
            kill();
            let _ = ended.send(status);
        };
        spawn("tunnel", reap).inspect_err(|_| kill())?;
        let Ok((last, Ok(status))) = self
            .ending
            .interruptible(kill, || (self.follow(output), status.recv()))
        else {
            kill();
            return Ok("it was ended".into());
        };
        let (program, status) = (words.first().map_or("", String::as_str), status?);
        Ok(format!(
            "{program} ended ({status}){}{last}",
            if last.is_empty() { "" } else { " with: " }
        ))
    }

    /// Reads until the program's output ends, and returns its last words.
    fn follow(&self, output: io::PipeReader) -> String {
        let (mut output, mut bytes, mut last) = (BufReader::new(output), Vec::new(), String::new());
        let mut is_known = self.tunnel.fixed_url().is_some();
        self.publish(self.tunnel.fixed_url(), "starting");
        while output
            .by_ref()
            .take(LONGEST_LINE)
            .read_until(b'\n', &mut bytes)
            .is_ok_and(|length| length > 0)
        {
            let line = one_line(&String::from_utf8_lossy(&std::mem::take(&mut bytes)));
            let line = self
                .tunnel
                .secret()
                .map(|(_, secret)| secret.scrub(&line))
                .unwrap_or(line);
            // ngrok ends with a bare "ERROR:".
            if line.contains(' ') || last.is_empty() || line.contains("://") {
                last = shorten(&line, 300);
            }
            log::debug!("tunnel: {line}");
            if !is_known {
                let url = self.tunnel.url_in(&line);
                self.publish(url, &last);
                is_known = url.is_some();
            }
        }
        last
    }
}
