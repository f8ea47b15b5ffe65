//! The Model Context Protocol: other programs' tools for our models, and our devices for other assistants.

pub mod devices;

use std::sync::Arc;

use serde_json::Value as Json;

use super::{Controls, Mistake, Need, RequestContext, Tool, Toolkit};
use crate::base::cancel::Cancel;
use crate::base::diagnosis::{Diagnosis, SlowCheck};
use crate::base::message::{Arguments, ToolSpec};
use crate::base::secrets::scrub;
use crate::base::text::{counted, shorten};
use crate::config::{ConfigError, Home, Section};
use crate::mcp_client::listing::{Listed, MOST_TOOLS, result_text};
use crate::mcp_client::server::Server;
use crate::mcp_client::session::Fault;
use crate::mcp_client::settings::{Place, Settings};
use crate::policy::Sender;
use crate::sandbox::Sandbox;

/// In bytes.
const LONGEST_RESULT: usize = 16 * 1024;

struct Servers(Vec<Arc<Server>>);

pub fn read(root: &Section, home: &Home) -> Result<Arc<dyn Toolkit>, ConfigError> {
    let (sandbox, mut servers) = (
        Arc::new(Sandbox::read(root, home)?),
        Vec::<Arc<Server>>::new(),
    );
    for keys in root.sections("mcp_servers")? {
        let settings = Settings::read(&keys, home)?;
        if servers
            .iter()
            .any(|earlier| earlier.settings.name == settings.name)
        {
            return Err(keys.error("name", "is an earlier entry's too; give each its own"));
        }
        servers.push(Server::new(settings, sandbox.clone()));
    }
    servers.retain(|server| server.settings.enabled);
    Ok(Arc::new(Servers(servers)))
}

impl Drop for Servers {
    fn drop(&mut self) {
        self.0.iter().for_each(|server| server.retire());
    }
}

fn check(server: &Arc<Server>) -> Diagnosis {
    let version = match server.session(&Cancel::default()) {
        Ok(session) => session.version,
        Err(fault) => return Diagnosis::Fault(fault.to_string()),
    };
    let (settings, tools) = (&server.settings, server.tools());
    let state = format!("revision {version}, with {}", counted(tools.len(), "tool"));
    let missing = settings
        .tools
        .iter()
        .find(|wanted| tools.iter().all(|tool| tool.own_name != **wanted));
    let warning = match (missing, &settings.place) {
        (Some(missing), _) => Some(format!(
            "none is called {missing}; check tools in its entry"
        )),
        (None, Place::Program(program)) if program.is_sandboxed => {
            program.weakness(&server.sandbox)
        }
        (None, Place::Program(_)) => {
            Some("it can reach the devices and the keys; remove sandbox = false".into())
        }
        (None, Place::Endpoint(_)) => None,
    };
    warning.map_or_else(
        || Diagnosis::Fine(state.clone()),
        |warning| Diagnosis::Warning(format!("{state}, and {warning}")),
    )
}

impl Toolkit for Servers {
    fn keys(&self) -> &'static [&'static str] {
        &[
            "mcp_servers",
            "sandbox",
            "files",
            "shell",
            "bots",
            "identity",
        ]
    }

    fn tools(&self, controls: &Arc<Controls>) -> Vec<Arc<dyn Tool>> {
        // All are started before any is waited for, so the waits overlap.
        self.start(controls);
        let mut tools: Vec<Arc<Borrowed>> = Vec::new();
        for server in &self.0 {
            for listed in server.tools() {
                if tools.len() < MOST_TOOLS
                    && tools
                        .iter()
                        .all(|earlier| earlier.listed.spec.name != listed.spec.name)
                {
                    tools.push(Arc::new(Borrowed {
                        server: server.clone(),
                        listed,
                        controls: controls.clone(),
                    }));
                }
            }
        }
        tools
            .into_iter()
            .map(|tool| tool as Arc<dyn Tool>)
            .collect()
    }

    fn start(&self, _: &Arc<Controls>) {
        self.0.iter().for_each(Server::wake);
    }

    fn problems(&self) -> Vec<String> {
        self.0
            .iter()
            .filter_map(|server| server.problem())
            .collect()
    }

    fn checks(&self) -> Vec<(String, SlowCheck)> {
        let named = |server: Arc<Server>| {
            (
                format!("mcp {}", server.settings.name),
                Box::new(move || check(&server)) as SlowCheck,
            )
        };
        self.0.iter().cloned().map(named).collect()
    }
}

struct Borrowed {
    server: Arc<Server>,
    listed: Arc<Listed>,
    controls: Arc<Controls>,
}

impl Borrowed {
    fn need(&self) -> Need {
        let (settings, text) = (
            &self.server.settings,
            format!("A call of {}", self.listed.spec.name),
        );
        let need = if self.listed.only_reads {
            Need::read(text)
        } else {
            Need::send(text).steering()
        };
        if settings.confirm {
            need.confirmed()
        } else {
            need
        }
        .by(settings.role)
    }
}

impl Tool for Borrowed {
    fn spec(&self) -> ToolSpec {
        self.listed.spec.clone()
    }

    fn is_offered(&self, sender: &Sender) -> bool {
        self.need().is_possible(&self.controls, sender)
    }

    fn run(&self, arguments: &Arguments, context: &mut RequestContext) -> Result<String, Mistake> {
        let (arguments, name) = (Json::from(arguments.clone()), &self.listed.spec.name);
        context.permit(self.need().showing(&arguments.to_string()))?;
        let (failure, said) = match self.server.call(&self.listed, &arguments, &context.cancel) {
            Ok(result)
                if result["resultType"]
                    .as_str()
                    .is_some_and(|kind| kind != "complete") =>
            {
                (
                    Some("was not done, as its server asks for more input than Pinward can give"),
                    String::new(),
                )
            }
            Ok(result) => (
                (result["isError"] == true).then_some("failed"),
                result_text(&result),
            ),
            Err(fault @ (Fault::Rejected(_) | Fault::Status(_))) => {
                (Some("failed"), fault.to_string())
            }
            // These words are ours, so they do not make the turn ask before it switches a device.
            Err(fault @ Fault::Silent(_)) => {
                return Ok(context.failed(format!(
                    "{name} timed out, and its outcome is unknown: {fault}"
                )));
            }
            Err(fault) => {
                log::warn!("{name}: {fault}");
                (
                    Some("failed, as its server has gone, and its outcome is unknown; see the log"),
                    String::new(),
                )
            }
        };
        let verdict = match failure {
            Some(failure) => context.failed(format!("{name} {failure}")),
            None if self.listed.only_reads => String::new(),
            None => context.did(format!("Called {name}")),
        };
        if said.trim().is_empty() {
            return Ok(if verdict.is_empty() {
                "The result is empty.".into()
            } else {
                verdict
            });
        }
        let source = format!("the MCP server {}", self.server.settings.name);
        Ok(format!(
            "{verdict}\n{}",
            context.untrusted(&source, &shorten(&scrub(&said), LONGEST_RESULT))
        )
        .trim()
        .into())
    }
}
