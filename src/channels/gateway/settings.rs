//! The `[gateway]` section.

use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use super::check_host_name;
use super::tunnel::{self, Tunnel};
use crate::base::diagnosis::Diagnosis;
use crate::base::text::quoted;
use crate::config::{ConfigError, Home, Section};
use crate::policy::Role;

/// PINW on a telephone's keys.
const PORT: u16 = 7469;

#[derive(Clone)]
pub struct GatewaySettings {
    pub address: SocketAddr,
    /// For a pairing code that names none.
    pub(super) role: Role,
    pub(super) bot: Option<String>,
    pub(super) allowed_hosts: Vec<String>,
    /// In bytes.
    pub(super) max_body: usize,
    pub(super) max_connections: usize,
    /// Changes and messages a minute, for each token.
    pub(super) rate_limit: u32,
    /// For a request's head, for its body, and for taking the answer.
    pub(super) timeout: Duration,
    pub(super) tunnel: Option<Arc<dyn Tunnel>>,
}

fn parse_host(word: &str) -> Result<IpAddr, String> {
    if word.eq_ignore_ascii_case("localhost") {
        return Ok(Ipv4Addr::LOCALHOST.into());
    }
    word.trim_matches(['[', ']']).parse().map_err(|_| {
        format!(
            "{} is not an IP address; use \"127.0.0.1\" for this machine, or \"0.0.0.0\" for all",
            quoted(word)
        )
    })
}

impl GatewaySettings {
    /// `None` with `enabled = false`.
    pub fn read(keys: &Section, home: &Home) -> Result<Option<Self>, ConfigError> {
        keys.allow(&[
            "enabled",
            "host",
            "port",
            "allow_public_bind",
            "allowed_hosts",
            "role",
            "bot",
            "max_body",
            "max_connections",
            "rate_limit",
            "timeout",
            "tunnel",
        ])?;
        let host = keys
            .parsed("host", parse_host)?
            .unwrap_or(Ipv4Addr::LOCALHOST.into());
        let port = keys
            .count("port", 0, u16::MAX.into())?
            .map_or(PORT, |port| port as u16);
        let tunnel = keys
            .has("tunnel")
            .then(|| tunnel::read(&keys.section("tunnel")?, home))
            .transpose()?;
        let may_be_public = keys.flag("allow_public_bind")?.unwrap_or(false) || tunnel.is_some();
        if !host.to_canonical().is_loopback() && !may_be_public {
            let remedy =
                "add a [gateway.tunnel], or allow_public_bind = true if you trust that network";
            return Err(keys.error(
                "host",
                format!("{host} is a public address, open to other machines; {remedy}"),
            ));
        }
        let timeout = keys.duration("timeout")?.unwrap_or(Duration::from_secs(10));
        if !(1..=600).contains(&timeout.as_secs()) {
            return Err(keys.error("timeout", "must be between \"1s\" and \"10m\""));
        }
        let allowed_hosts: Result<_, _> = keys
            .list("allowed_hosts")?
            .into_iter()
            .map(check_host_name)
            .collect();
        let settings = Self {
            address: SocketAddr::new(host, port),
            role: keys.choice("role", &Role::NAMES)?.unwrap_or(Role::Owner),
            bot: crate::policy::bot_of(keys)?,
            allowed_hosts: allowed_hosts.map_err(|problem| keys.error("allowed_hosts", problem))?,
            max_body: keys.count("max_body", 1024, 4 << 20)?.unwrap_or(64 << 10),
            max_connections: keys.count("max_connections", 8, 512)?.unwrap_or(64),
            rate_limit: keys
                .count("rate_limit", 1, 1_000_000)?
                .map_or(120, |limit| limit as u32),
            timeout,
            tunnel,
        };
        Ok(keys.flag("enabled")?.unwrap_or(true).then_some(settings))
    }

    /// For `doctor`, while no gateway runs. It starts nothing.
    pub fn check(&self, home: &Home) -> Diagnosis {
        let program = self
            .tunnel
            .as_ref()
            .and_then(|tunnel| tunnel.command(self.address).into_iter().next());
        let folders = std::env::var_os("PATH").unwrap_or_default();
        let is_missing = |program: &String| match program.contains('/') {
            true => !home.file(program).is_file(),
            false => !std::env::split_paths(&folders).any(|folder| folder.join(program).is_file()),
        };
        match (TcpListener::bind(self.address), program.filter(is_missing)) {
            (Err(error), _) => Diagnosis::Fault(self.explain(&error)),
            (_, Some(program)) => Diagnosis::Fault(format!(
                "there is no program {program} for the tunnel; install it"
            )),
            _ if !self.address.ip().to_canonical().is_loopback() => Diagnosis::Warning(format!(
                "on {}, tokens cross the network unencrypted; prefer 127.0.0.1 and a tunnel",
                self.address
            )),
            _ => Diagnosis::Fine(format!("{} is free", self.address)),
        }
    }

    /// Why `error` keeps the gateway from listening, and what to do.
    pub fn explain(&self, error: &std::io::Error) -> String {
        use std::io::ErrorKind::{AddrInUse, PermissionDenied};
        let remedy = match error.kind() {
            AddrInUse => "end the program that has the port, or choose another gateway.port",
            PermissionDenied => "choose a gateway.port above 1023",
            _ => "check that gateway.host is an address of this machine",
        };
        format!(
            "the gateway cannot listen on {}: {error}; {remedy}",
            self.address
        )
    }
}
