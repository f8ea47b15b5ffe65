//! `[gateway.tunnel]`, and how each vendor's program is run.

use std::net::SocketAddr;
use std::sync::Arc;

use super::Tunnel;
use crate::channels::gateway::check_host_name;
use crate::channels::gateway::request::authority;
use crate::config::{ConfigError, Home, Secret, Section};
use crate::net::address::Address;

type Read = fn(&Section, &Home) -> Result<Arc<dyn Tunnel>, ConfigError>;

pub fn read(keys: &Section, home: &Home) -> Result<Arc<dyn Tunnel>, ConfigError> {
    let vendors: [(&str, Read); 4] = [
        ("cloudflare", cloudflare),
        ("tailscale", tailscale),
        ("ngrok", ngrok),
        ("custom", custom),
    ];
    keys.allow(&[
        "provider", "program", "token", "url", "funnel", "command", "domain",
    ])?;
    let missing = || {
        keys.error(
            "provider",
            "is missing; add \"cloudflare\", \"tailscale\", \"ngrok\" or \"custom\"",
        )
    };
    keys.choice("provider", &vendors)?.ok_or_else(missing)?(keys, home)
}

fn program(keys: &Section, home: &Home, usual: &str) -> Result<String, ConfigError> {
    let name = keys.text("program")?.unwrap_or(usual);
    Ok(if name.contains('/') {
        home.file(name).display().to_string()
    } else {
        name.into()
    })
}

fn url(keys: &Section) -> Result<Option<String>, ConfigError> {
    keys.parsed("url", |url| {
        Ok(Address::parse(url, &["https", "http"], "https://greenhouse.example.org")?.to_string())
    })
}

fn token(keys: &Section) -> Result<Option<Secret>, ConfigError> {
    Ok(keys
        .text("token")?
        .and_then(|token| Secret::new(token.trim())))
}

fn words(program: &str, arguments: &[&str]) -> Vec<String> {
    [program]
        .iter()
        .chain(arguments)
        .map(|word| word.to_string())
        .collect()
}

/// The first URL in `line` whose host's name ends with `ending`.
fn find_url<'a>(line: &'a str, ending: &str) -> Option<&'a str> {
    let urls = line.split(|c: char| !c.is_ascii_alphanumeric() && !":/.-_".contains(c));
    urls.map(|url| url.trim_end_matches(['/', '.', ':']))
        .find(|url| {
            let host = authority(url)
                .filter(|host| check_host_name(host).is_ok())
                .and_then(|host| host.split(':').next());
            // Programs also name the local end.
            host.is_some_and(|host| {
                host.ends_with(ending) && !["localhost", "127.0.0.1"].contains(&host)
            })
        })
}

struct Cloudflare {
    program: String,
    /// A named tunnel's token and address. Without, it is a quick tunnel.
    named: Option<(Secret, String)>,
}

fn cloudflare(keys: &Section, home: &Home) -> Result<Arc<dyn Tunnel>, ConfigError> {
    keys.allow(&["provider", "program", "token", "url"])?;
    let named = match (token(keys)?, url(keys)?) {
        (Some(_), None) => {
            return Err(keys.error("token", "needs the tunnel's public address too; add url"));
        }
        (None, Some(_)) => {
            return Err(keys.error(
                "url",
                "needs the tunnel's token too; add token, or drop both",
            ));
        }
        (token, url) => token.zip(url),
    };
    Ok(Arc::new(Cloudflare {
        program: program(keys, home, "cloudflared")?,
        named,
    }))
}

impl Tunnel for Cloudflare {
    fn command(&self, local: SocketAddr) -> Vec<String> {
        let mut command = words(
            &self.program,
            &[
                "tunnel",
                "--no-autoupdate",
                "--url",
                &format!("http://{local}"),
            ],
        );
        command.extend(self.named.as_ref().map(|_| "run".into()));
        command
    }

    fn secret(&self) -> Option<(&'static str, &Secret)> {
        self.named
            .as_ref()
            .map(|(token, _)| ("TUNNEL_TOKEN", token))
    }

    fn fixed_url(&self) -> Option<&str> {
        self.named.as_ref().map(|(_, url)| url.as_str())
    }

    fn url_in<'a>(&self, line: &'a str) -> Option<&'a str> {
        // That one is in its errors.
        find_url(line, ".trycloudflare.com")
            .filter(|url| authority(url) != Some("api.trycloudflare.com"))
    }
}

struct Tailscale {
    program: String,
    /// Open to the internet, and not only to the tailnet.
    funnel: bool,
}

fn tailscale(keys: &Section, home: &Home) -> Result<Arc<dyn Tunnel>, ConfigError> {
    keys.allow(&["provider", "program", "funnel"])?;
    Ok(Arc::new(Tailscale {
        program: program(keys, home, "tailscale")?,
        funnel: keys.flag("funnel")?.unwrap_or(false),
    }))
}

impl Tunnel for Tailscale {
    fn command(&self, local: SocketAddr) -> Vec<String> {
        words(
            &self.program,
            &[
                if self.funnel { "funnel" } else { "serve" },
                &format!("http://{local}"),
            ],
        )
    }

    fn url_in<'a>(&self, line: &'a str) -> Option<&'a str> {
        find_url(line, ".ts.net")
    }
}

struct Ngrok {
    program: String,
    token: Option<Secret>,
    url: Option<String>,
}

fn ngrok(keys: &Section, home: &Home) -> Result<Arc<dyn Tunnel>, ConfigError> {
    keys.allow(&["provider", "program", "token", "url"])?;
    Ok(Arc::new(Ngrok {
        program: program(keys, home, "ngrok")?,
        token: token(keys)?,
        url: url(keys)?,
    }))
}

impl Tunnel for Ngrok {
    fn command(&self, local: SocketAddr) -> Vec<String> {
        // Its inspector would show our bearer tokens to every user of the machine.
        let flags = ["--log=stdout", "--log-format=logfmt", "--inspect=false"];
        let mut command = words(
            &self.program,
            &[["http", &local.to_string()].as_slice(), &flags].concat(),
        );
        command.extend(self.url.iter().map(|url| format!("--url={url}")));
        command
    }

    fn secret(&self) -> Option<(&'static str, &Secret)> {
        self.token.as_ref().map(|token| ("NGROK_AUTHTOKEN", token))
    }

    fn url_in<'a>(&self, line: &'a str) -> Option<&'a str> {
        find_url(
            line.split_once(" url=")
                .filter(|(before, _)| before.contains("started tunnel"))?
                .1,
            "",
        )
    }
}

struct Custom {
    command: Vec<String>,
    url: Option<String>,
    /// How the address ends, for a program that prints others too.
    domain: String,
}

fn custom(keys: &Section, _: &Home) -> Result<Arc<dyn Tunnel>, ConfigError> {
    keys.allow(&["provider", "command", "url", "domain"])?;
    let command = match keys.list("command")?.as_slice() {
        [] | [""] => {
            return Err(keys.error(
                "command",
                "is missing; add the program to run, with {port} for our port",
            ));
        }
        [line] if line.contains(' ') => words("sh", &["-c", line]),
        [program, arguments @ ..] => words(program, arguments),
    };
    Ok(Arc::new(Custom {
        command,
        url: url(keys)?,
        domain: keys.parsed("domain", check_host_name)?.unwrap_or_default(),
    }))
}

impl Tunnel for Custom {
    fn command(&self, local: SocketAddr) -> Vec<String> {
        let (host, port) = (local.ip().to_string(), local.port().to_string());
        self.command
            .iter()
            .map(|word| word.replace("{host}", &host).replace("{port}", &port))
            .collect()
    }

    fn fixed_url(&self) -> Option<&str> {
        self.url.as_deref()
    }

    fn url_in<'a>(&self, line: &'a str) -> Option<&'a str> {
        find_url(line, &self.domain)
    }
}
