//! What the table says about a command, apart from its arguments: who may give it, what is recorded, how urgent it is,
//! and where it is offered.

use super::arguments::Argument;
use crate::policy::{Activity, Role};

/// What goes to the audit log. A sender who lacks the right to a command is recorded whatever this says.
#[derive(Clone, Copy, PartialEq)]
pub enum Audit {
    /// The command only reads, or touches nothing but the sender's own conversation.
    Nothing,
    /// A `change` when it is done, a `request` when it waits for a yes, and a `refusal` when it fails.
    Change,
    /// As `Change`, but without the text of a note. A note that is forgotten must not live on in the log.
    ChangeToNotes,
    /// An `approval` or a `denial` for each request that it answers, and a `refusal` when it fails.
    Answer,
}

/// How a command is treated when Pinward is busy.
#[derive(Clone, Copy, PartialEq)]
pub enum Urgency {
    /// As `Urgent`. And if the daemon does not answer, the command line saves the stop for the next start.
    EmergencyStop,
    /// It passes every queue and every limit on requests.
    Urgent,
    /// It is urgent if it only makes an output safe.
    UrgentIfSafe,
    Normal,
    /// It may be silent for long, because it waits for a model, a compiler or an upload.
    Slow,
}

/// What a command must have when no daemon is running, and the command line has to run it alone.
#[derive(Clone, Copy, PartialEq)]
pub enum Needs {
    /// A valid config, and the pins.
    Hardware,
    /// The pins. If the config is broken, the wiring that last ran will do.
    LastWiring,
    /// A valid config and the database, but no pins.
    Storage,
    /// Neither pins nor a valid config.
    Nothing,
}

/// What has to exist before a tool is worth its tokens in a prompt.
#[derive(Clone, Copy, PartialEq)]
pub enum Offer {
    Always,
    WithDevices,
    WithOutputs,
    WithPins,
    WithBoards,
    WithRoutines,
    WithRules,
    WithSchedules,
}

/// A command as a model's tool.
#[derive(Clone, Copy)]
pub struct ToolEntry {
    /// What a model reads, so keep it short. Of several commands in one tool, the first gives it.
    pub description: &'static str,
    /// Where several commands share one tool, the value of its `action` argument that means this one.
    pub action: Option<&'static str>,
    pub offer: Offer,
    /// An unknown argument is refused. If `"seconds": 20` were ignored, the pump would stay on.
    pub is_strict: bool,
}

/// A command on the command line.
#[derive(Clone, Copy)]
pub struct CliEntry {
    /// The words after `pinward`, like `rule add`.
    pub path: &'static str,
    pub about: &'static str,
    pub example: &'static str,
}

/// A command as a tool of `pinward mcp`.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "mcp"), allow(dead_code))]
pub struct McpEntry {
    pub name: &'static str,
    pub description: &'static str,
}

/// One row of the table of commands.
pub struct Spec {
    /// The name of its variant in `Command`, which is also its name on the control socket.
    pub name: &'static str,
    pub arguments: &'static [Argument],
    /// The least role that may give it.
    pub role: Role,
    /// What a refusal says that the sender may not do.
    pub activity: Activity,
    /// A turn that a rule or a schedule began may not give it.
    pub needs_a_person: bool,
    /// The name that a bot's or a sub-agent's tool list must have, by whichever front end the command comes.
    pub tool_name: Option<&'static str>,
    pub audit: Audit,
    pub urgency: Urgency,
    pub needs: Needs,
    /// Its answer has no bound on its size, and is one of the queries in `listings.rs`.
    pub is_listing: bool,
    pub tool: Option<ToolEntry>,
    pub cli: Option<CliEntry>,
    /// Each like `DELETE /api/rules/{id}`. What stands for `{id}` is the first argument.
    #[cfg_attr(not(feature = "gateway"), allow(dead_code))]
    pub routes: &'static [&'static str],
    #[cfg_attr(not(feature = "mcp"), allow(dead_code))]
    pub mcp: Option<McpEntry>,
}

/// A command that `role` and those above it may give. It only reads, and is offered nowhere, until the methods below
/// say otherwise.
pub const fn from_role(role: Role, activity: Activity) -> Spec {
    Spec {
        name: "",
        arguments: &[],
        role,
        activity,
        needs_a_person: false,
        tool_name: None,
        audit: Audit::Nothing,
        urgency: Urgency::Normal,
        needs: Needs::Hardware,
        is_listing: false,
        tool: None,
        cli: None,
        routes: &[],
        mcp: None,
    }
}

impl Spec {
    pub const fn in_person(mut self) -> Self {
        self.needs_a_person = true;
        self
    }

    pub const fn audit(mut self, audit: Audit) -> Self {
        self.audit = audit;
        self
    }

    pub const fn urgency(mut self, urgency: Urgency) -> Self {
        self.urgency = urgency;
        self
    }

    pub const fn runs_with(mut self, needs: Needs) -> Self {
        self.needs = needs;
        self
    }

    pub const fn listing(mut self) -> Self {
        self.is_listing = true;
        self
    }

    /// A bot may give it only if it has the tool `name`, though that tool does not run this very command.
    pub const fn like_tool(mut self, name: &'static str) -> Self {
        self.tool_name = Some(name);
        self
    }

    pub const fn tool(
        mut self,
        name: &'static str,
        offer: Offer,
        description: &'static str,
    ) -> Self {
        self.tool = Some(ToolEntry {
            description,
            action: None,
            offer,
            is_strict: false,
        });
        self.like_tool(name)
    }

    /// Call it after [`Self::tool`].
    pub const fn action(mut self, action: &'static str) -> Self {
        if let Some(tool) = &mut self.tool {
            tool.action = Some(action);
        }
        self
    }

    /// Call it after [`Self::tool`].
    pub const fn strict(mut self) -> Self {
        if let Some(tool) = &mut self.tool {
            tool.is_strict = true;
        }
        self
    }

    pub const fn cli(
        mut self,
        path: &'static str,
        about: &'static str,
        example: &'static str,
    ) -> Self {
        self.cli = Some(CliEntry {
            path,
            about,
            example,
        });
        self
    }

    // A build without the front end leaves these texts out.

    pub const fn http(mut self, routes: &'static [&'static str]) -> Self {
        if cfg!(feature = "gateway") {
            self.routes = routes;
        }
        self
    }

    pub const fn mcp(mut self, name: &'static str, description: &'static str) -> Self {
        if cfg!(feature = "mcp") {
            self.mcp = Some(McpEntry { name, description });
        }
        self
    }

    /// Completes a row with what the table's macro knows.
    pub const fn of(mut self, name: &'static str, arguments: &'static [Argument]) -> Self {
        self.name = name;
        self.arguments = arguments;
        self
    }
}
