//! One entry of `[[mcp_servers]]`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::base::secrets::register;
use crate::base::text::quoted;
use crate::config::{ConfigError, Home, Section};
use crate::net::url::Url;
use crate::policy::Role;
use crate::tools::sandbox::{Job, Running, Sandbox};

const COMMON: [&str; 8] = ["name", "enabled", "transport", "tools", "role", "confirm", "timeout", "start_timeout"];
const OF_A_PROGRAM: [&str; 7] = ["command", "args", "env", "sandbox", "network", "read", "write"];
const OF_A_URL: [&str; 4] = ["url", "token", "headers", "ca_file"];

type Pairs = Vec<(String, String)>;

pub struct Program {
    command: String,
    arguments: Vec<String>,
    variables: Pairs,
    pub is_sandboxed: bool,
    has_network: bool,
    read: Vec<PathBuf>,
    write: Vec<PathBuf>,
}

#[derive(Clone)]
pub struct Endpoint {
    pub url: Url,
    pub headers: Pairs,
    pub ca_file: Option<PathBuf>,
}

pub enum Place {
    Program(Program),
    Endpoint(Endpoint),
}

pub struct Settings {
    pub name: String,
    pub enabled: bool,
    pub place: Place,
    /// The server's names for the tools to offer. With none, all are.
    pub tools: Vec<String>,
    pub role: Role,
    pub confirm: bool,
    /// For each request.
    pub timeout: Duration,
    /// The longest that a turn waits for it to start.
    pub start_timeout: Duration,
}

/// A table of variables or headers. Those that are named like secrets are scrubbed wherever they come back.
fn pairs(keys: &Section) -> Result<Pairs, ConfigError> {
    let pair = |name: &str| {
        let (value, lower) = (keys.word(name)?.unwrap_or_default(), name.to_lowercase());
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) {
            return Err(keys.error(name, "a name has only letters, digits, _ and -"));
        }
        if ["key", "token", "pass", "secret", "auth", "cookie"].iter().any(|word| lower.contains(word)) {
            register(value.strip_prefix("Bearer ").unwrap_or(&value));
        }
        Ok((name.to_string(), value))
    };
    keys.keys().map(pair).collect()
}

impl Settings {
    pub fn read(keys: &Section, home: &Home) -> Result<Self, ConfigError> {
        keys.allow(&[COMMON.as_slice(), &OF_A_PROGRAM, &OF_A_URL].concat())?;
        let name = keys.text("name")?.unwrap_or_default();
        if !(1..=24).contains(&name.len()) || !name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) {
            return Err(keys.error("name", "needs 1 to 24 letters, digits, _ and -; write it like name = \"calendar\""));
        }
        let is_remote = keys.choice("transport", &[("stdio", false), ("http", true)])?.unwrap_or(keys.has("url"));
        let (own, others) = if is_remote { ("url", OF_A_PROGRAM.as_slice()) } else { ("command", OF_A_URL.as_slice()) };
        let missing = || keys.error(own, "is missing; give a command to start, or the url of a server that is running");
        let target = keys.text(own)?.filter(|target| !target.trim().is_empty()).ok_or_else(missing)?;
        if let Some(key) = others.iter().find(|key| keys.has(key)) {
            return Err(keys.error(key, format!("does not apply to a server with a {own}; remove it")));
        }
        let timeout = keys.duration("timeout")?.unwrap_or(Duration::from_secs(60));
        Ok(Self {
            name: name.into(),
            enabled: keys.flag("enabled")?.unwrap_or(true),
            place: match is_remote {
                true => Place::Endpoint(Endpoint::read(target, keys, home)?),
                false => Place::Program(Program::read(target, keys, home)?),
            },
            tools: keys.list("tools")?.into_iter().map(String::from).collect(),
            role: keys.choice("role", &Role::NAMES)?.unwrap_or(Role::Member),
            confirm: keys.flag("confirm")?.unwrap_or(false),
            timeout,
            start_timeout: keys.duration("start_timeout")?.unwrap_or(timeout.min(Duration::from_secs(10))),
        })
    }
}

impl Endpoint {
    fn read(url: &str, keys: &Section, home: &Home) -> Result<Self, ConfigError> {
        let mut headers = pairs(&keys.section("headers")?)?;
        if let Some(token) = keys.text("token")?.map(str::trim).filter(|token| !token.is_empty()) {
            register(token);
            headers.push(("authorization".into(), format!("Bearer {token}")));
        }
        let url = Url::parse(url).map_err(|problem| keys.error("url", problem))?;
        Ok(Self { url, headers, ca_file: keys.text("ca_file")?.map(|path| home.file(path)) })
    }
}

/// What a program in some `bin` folder needs of its installation, such as a virtual environment and its Python.
fn installation(program: &Path) -> Vec<PathBuf> {
    let prefix = |program: &Path| Some(program.parent().filter(|bin| bin.ends_with("bin"))?.parent()?.to_path_buf());
    let real = |program: &Path| prefix(&program.canonicalize().ok()?);
    let owns = [prefix(program), real(program)];
    let environment = owns.iter().flatten().find(|own| own.join("pyvenv.cfg").exists());
    let python = environment.and_then(|own| real(&own.join("bin/python")));
    let prefixes = owns.into_iter().chain([python]).flatten();
    let prefixes = prefixes.filter(|prefix| !prefix.starts_with("/usr") && prefix.parent().is_some());
    prefixes
        .flat_map(|prefix| ["bin", "lib", "pyvenv.cfg"].map(|part| prefix.join(part)))
        .filter(|it| it.exists())
        .collect()
}

impl Program {
    fn read(command: &str, keys: &Section, home: &Home) -> Result<Self, ConfigError> {
        if command.contains(' ') && !Path::new(command).is_file() || command.contains('/') && !command.starts_with('/')
        {
            let remedy = "give its name or its absolute path, and put the rest in args";
            return Err(keys.error("command", format!("{} is not one program; {remedy}", quoted(command))));
        }
        let paths = |key| Ok::<_, ConfigError>(keys.list(key)?.into_iter().map(|path| home.file(path)).collect());
        Ok(Self {
            command: command.into(),
            arguments: keys.list("args")?.into_iter().map(String::from).collect(),
            variables: pairs(&keys.section("env")?)?,
            is_sandboxed: keys.flag("sandbox")?.unwrap_or(true),
            has_network: keys.flag("network")?.unwrap_or(false),
            read: paths("read")?,
            write: paths("write")?,
        })
    }

    /// Why its code cannot be trusted to stay as the owner left it.
    pub fn weakness(&self, sandbox: &Sandbox) -> Option<String> {
        let path = sandbox.rewritable(&self.command, &self.arguments)?;
        Some(format!("a model's tools could rewrite {}; move it to mcp/ in the home", path.display()))
    }

    pub fn start(&self, sandbox: &Sandbox) -> Result<Running, String> {
        let mut job = Job::new(&self.command, &self.arguments);
        job.variables.clone_from(&self.variables);
        if !self.is_sandboxed {
            self.weakness(sandbox).map_or(Ok(()), |why| Err(format!("it has no sandbox, and {why}")))?;
            let inherited = ["PATH", "HOME"].into_iter().filter(|name| self.variables.iter().all(|it| it.0 != *name));
            job.variables.extend(inherited.filter_map(|name| Some((name.into(), std::env::var(name).ok()?))));
            return sandbox.start_unconfined(job);
        }
        let scripts = self.arguments.iter().map(PathBuf::from).filter(|path| path.is_absolute() && path.is_file());
        let installation = Some(Path::new(&self.command)).filter(|path| path.is_absolute()).map(installation);
        job.read = scripts.chain(installation.unwrap_or_default()).chain(self.read.iter().cloned()).collect();
        // Makes the workspace, which an entry may name before any other tool has.
        if !self.read.is_empty() || !self.write.is_empty() {
            sandbox.workspace()?;
        }
        job.write.clone_from(&self.write);
        job.ports = if self.has_network { sandbox.ports() } else { Vec::new() };
        sandbox.start(job)
    }
}
