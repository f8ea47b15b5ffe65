//! Runs a request from this machine, in the process that owns the hardware. The request has come over the socket, or
//! from this very process when it is a command with no daemon.

use std::sync::{Arc, Mutex};

use super::listing::{ListFormat, Output, print_listing};
use super::request::Request;
use crate::agent::{Agent, UserMessage};
use crate::base::cancel::Cancel;
use crate::base::clock::Moment;
use crate::base::message::{Arguments, Outcome, Progress, Respond, Update};
use crate::base::sync::lock;
use crate::commands::{Command, Executor, RequestContext};
use crate::events::{Bus, Event};
use crate::gate::Gate;
use crate::messages;
use crate::policy::{Role, Sender};

/// The terminal's front end: it gives each request the owner's name, and passes it on.
pub struct Handler {
    pub executor: Arc<Executor>,
    pub agent: Arc<Agent>,
    #[cfg_attr(not(feature = "mcp"), allow(dead_code))]
    pub gate: Arc<Gate>,
    pub bus: Bus,
    pub is_daemon: bool,
    /// The config's `mcp.role`.
    pub mcp_role: Mutex<Role>,
    /// What to tell the person before anything else.
    pub notice: Mutex<Option<String>>,
}

impl Handler {
    /// Returns when it is done, or when a turn or a watch has been set going. A watch's `respond` must not block.
    pub fn run(&self, request: Request, cancel: Cancel, respond: Respond) {
        match request {
            Request::Run(command) | Request::List(command, _) => {
                let mut context = RequestContext::for_command(Sender::at_terminal(None));
                context.cancel = cancel;
                context.respond = Some(respond);
                let outcome = self.executor.run(&mut context, &command);
                if let Some(respond) = context.respond {
                    respond(Update::Done(outcome));
                }
            }
            Request::Ask {
                text,
                conversation,
                bot,
                ..
            } => {
                let sender = Sender::at_terminal(conversation.as_deref()).to_bot(bot.as_deref());
                self.agent.submit(
                    UserMessage {
                        sender,
                        text,
                        asked_at: Moment::now(),
                    },
                    cancel,
                    respond,
                );
            }
            Request::Mcp { tool, arguments } => {
                respond(Update::Done(self.call_for_mcp(&tool, &arguments)))
            }
            Request::Watch => self.watch(cancel, respond),
        }
    }

    pub(super) fn list(&self, command: &Command, format: ListFormat, output: Output) -> Outcome {
        print_listing(&self.executor, command, format, output)
    }

    /// Whether `request` passes a full queue.
    pub(super) fn is_urgent(&self, request: &Request) -> bool {
        request.is_urgent()
            || matches!(request, Request::Run(command) if self.executor.is_towards_safety(command))
    }

    /// The part of an emergency stop that never blocks.
    pub(super) fn stop_at_once(&self) {
        let _ = self.executor.execute(
            &mut RequestContext::for_command(Sender::at_terminal(None)),
            &Command::Stop,
        );
    }

    #[cfg(feature = "mcp")]
    fn call_for_mcp(&self, tool: &str, arguments: &Arguments) -> Outcome {
        let role = *lock(&self.mcp_role);
        let mut outcome =
            crate::channels::mcp::run_tool(&self.executor, &self.gate, role, tool, arguments);
        // A desktop application may start us with another home than its user expects.
        outcome
            .text
            .extend(self.notice().map(|notice| format!("\n{notice}")));
        outcome
    }

    #[cfg(not(feature = "mcp"))]
    fn call_for_mcp(&self, _: &str, _: &Arguments) -> Outcome {
        Outcome::failed(crate::config::lacks_feature("mcp"))
    }

    pub fn notice(&self) -> Option<String> {
        lock(&self.notice).clone()
    }

    fn watch(&self, cancel: Cancel, respond: Respond) {
        let tell = move |event: &Event| {
            if let Some(text) = messages::events::headline(event, "terminal") {
                respond(Update::Progress(Progress::Notice(text)));
            }
        };
        if !self.is_daemon {
            // These were raised while this very process started.
            self.bus.alerts().iter().for_each(|(alert, _)| tell(alert));
        }
        self.bus.listen(move |event| {
            tell(event);
            cancel.check().is_ok()
        });
    }
}
