//! The tools of other programs, borrowed for our models over the Model Context Protocol.

use std::sync::Arc;

use serde_json::Value as Json;

use super::{Executor, Need, RequestContext, Tool, ToolError, Toolkit};
use crate::base::cancel::Cancel;
use crate::base::diagnosis::{Diagnosis, SlowCheck};
use crate::base::message::{Arguments, ToolSpec};
use crate::base::secrets::scrub;
use crate::base::text::{counted, shorten};
use crate::config::{ConfigError, Home, Section};
use crate::events::Bus;
use crate::gate::Gate;
use crate::mcp_client::listing::{MOST_TOOLS, McpTool, result_text};
use crate::mcp_client::server::McpServer;
use crate::mcp_client::session::McpError;
use crate::mcp_client::settings::{ServerLocation, ServerSettings};
use crate::policy::Sender;
use crate::sandbox::Sandbox;

/// In bytes.
const LONGEST_RESULT: usize = 16 * 1024;

/// The tools of all the servers in `[[mcp_servers]]`.
struct McpToolkit(Vec<Arc<McpServer>>);

pub fn read(root: &Section, home: &Home) -> Result<Arc<dyn Toolkit>, ConfigError> {
    let sandbox = Arc::new(Sandbox::read(root, home)?);
    let mut servers = Vec::<Arc<McpServer>>::new();
    for keys in root.sections("mcp_servers")? {
        let settings = ServerSettings::read(&keys, home)?;
        if servers
            .iter()
            .any(|earlier| earlier.settings.name == settings.name)
        {
            return Err(keys.error("name", "is an earlier entry's too; give each its own"));
        }
        servers.push(McpServer::new(settings, sandbox.clone()));
    }
    servers.retain(|server| server.settings.enabled);
    Ok(Arc::new(McpToolkit(servers)))
}

impl Drop for McpToolkit {
    fn drop(&mut self) {
        for server in &self.0 {
            server.retire();
        }
    }
}

fn check(server: &Arc<McpServer>) -> Diagnosis {
    let version = match server.session(&Cancel::default()) {
        Ok(session) => session.version,
        Err(fault) => return Diagnosis::Fault(fault.to_string()),
    };
    let settings = &server.settings;
    let tools = server.tools();
    let state = format!("revision {version}, with {}", counted(tools.len(), "tool"));
    let missing = settings
        .tools
        .iter()
        .find(|wanted| tools.iter().all(|tool| tool.name_on_server != **wanted));
    let warning = match (missing, &settings.location) {
        (Some(missing), _) => Some(format!(
            "none is called {missing}; check tools in its entry"
        )),
        (None, ServerLocation::Program(program)) if program.is_sandboxed => {
            program.weakness(&server.sandbox)
        }
        (None, ServerLocation::Program(_)) => {
            Some("it can reach the devices and the keys; remove sandbox = false".into())
        }
        (None, ServerLocation::Endpoint(_)) => None,
    };
    warning.map_or_else(
        || Diagnosis::Fine(state.clone()),
        |warning| Diagnosis::Warning(format!("{state}, and {warning}")),
    )
}

impl Toolkit for McpToolkit {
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

    fn tools(&self, executor: &Arc<Executor>) -> Vec<Arc<dyn Tool>> {
        // All are started before any is waited for, so the waits overlap.
        self.0.iter().for_each(McpServer::wake);
        let mut tools: Vec<Arc<ServerTool>> = Vec::new();
        for server in &self.0 {
            for listed in server.tools() {
                if tools.len() < MOST_TOOLS
                    && tools
                        .iter()
                        .all(|earlier| earlier.listed.spec.name != listed.spec.name)
                {
                    tools.push(Arc::new(ServerTool {
                        server: server.clone(),
                        listed,
                        executor: executor.clone(),
                    }));
                }
            }
        }
        tools
            .into_iter()
            .map(|tool| tool as Arc<dyn Tool>)
            .collect()
    }

    fn start(&self, _: &Arc<Gate>, _: &Bus) {
        self.0.iter().for_each(McpServer::wake);
    }

    fn problems(&self) -> Vec<String> {
        self.0
            .iter()
            .filter_map(|server| server.problem())
            .collect()
    }

    fn checks(&self) -> Vec<(String, SlowCheck)> {
        let named = |server: Arc<McpServer>| {
            (
                format!("mcp {}", server.settings.name),
                Box::new(move || check(&server)) as SlowCheck,
            )
        };
        self.0.iter().cloned().map(named).collect()
    }
}

/// A server's tool, offered to our models.
struct ServerTool {
    server: Arc<McpServer>,
    listed: Arc<McpTool>,
    executor: Arc<Executor>,
}

impl ServerTool {
    fn need(&self) -> Need {
        let settings = &self.server.settings;
        let text = format!("A call of {}", self.listed.spec.name);
        let need = if self.listed.only_reads {
            Need::read(text)
        } else {
            Need::send(text).steering()
        };
        let need = if settings.confirm {
            need.confirmed()
        } else {
            need
        };
        need.by(settings.role)
    }
}

impl Tool for ServerTool {
    fn spec(&self) -> ToolSpec {
        self.listed.spec.clone()
    }

    fn is_offered(&self, sender: &Sender) -> bool {
        self.need().is_possible(&self.executor, sender)
    }

    fn run(
        &self,
        arguments: &Arguments,
        context: &mut RequestContext,
    ) -> Result<String, ToolError> {
        let arguments = Json::from(arguments.clone());
        let name = &self.listed.spec.name;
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
            Err(fault @ (McpError::Rejected(_) | McpError::Status(_))) => {
                (Some("failed"), fault.to_string())
            }
            // These words are ours, so they do not make the turn ask before it switches a device.
            Err(fault @ McpError::TimedOut(_)) => {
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
