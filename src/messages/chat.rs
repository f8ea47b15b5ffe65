//! What Pinward itself says on a chat service, around the agent's replies: notices, buttons, menus and late alerts.

use std::time::Duration;

use super::Words;
use crate::base::duration::show;
use crate::base::message::ToolSpec;
use crate::base::text::{counted, quoted};

/// An alert that is delivered later than this says so.
const LATE: Duration = Duration::from_secs(60);

/// Something that the chat channel says of its own accord.
pub enum ChatNotice<'a> {
    /// The account, or this person, already has as many turns running as are allowed.
    TooManyTurns,
    /// So many of this person's messages are waiting that the latest was dropped.
    QueueFull,
    /// Stands in for a reply with no text, which a service would refuse.
    EmptyReply,
    /// The part of a reply that has been written so far.
    Draft(&'a str),
    /// A message was too old to act on.
    Skipped {
        text: &'a str,
        age: Duration,
        max_age: Duration,
    },
    AttachmentNotRead {
        name: &'a str,
        problem: &'a AttachmentProblem,
    },
    /// A file that belongs to a reply could not be uploaded.
    FileNotSent {
        name: &'a str,
        reason: &'a str,
    },
    /// The text above one pair of buttons, when a reply asks for several approvals.
    Question(&'a str),
    /// The text above the buttons, when the request was too long to share a message with them.
    QuestionAbove,
    /// For a group that has no buttons, and in which a plain "yes" is not heard.
    VerdictNeedsMention {
        id: &'a str,
    },
    /// Asks an owner to approve what somebody else has requested.
    OwnerApproval {
        id: &'a str,
        asker: &'a str,
        needs_code: bool,
        request: &'a str,
    },
    /// A message that had to wait until its recipient could be reached. `dropped` older ones were not kept.
    Released {
        text: &'a str,
        age: Duration,
        reason: HoldReason,
        dropped: usize,
    },
    /// An emergency stop was older than `max_age`.
    LateStopObeyed {
        age: Duration,
    },
    HowToResume,
    HowToAlertGroup {
        chat: &'a str,
    },
    /// The answer to `/tools`.
    Tools(&'a [ToolSpec]),
    /// Confirms a command from a service's menu, before its reply is ready.
    CommandReceived,
    EncryptedRoom,
}

/// Why a message could not be sent when it was written.
#[derive(Clone, Copy)]
pub enum HoldReason {
    NotOnIrcServer,
    WhatsAppWindowClosed,
}

impl Words for ChatNotice<'_> {
    fn words(&self) -> String {
        match *self {
            Self::TooManyTurns => {
                "Pinward is busy with earlier requests; try again shortly, or /stop them. Plain commands still work.".into()
            }
            Self::QueueFull => {
                "Pinward is busy with your earlier messages, and has dropped the latest; send them again shortly. \
                 /estop still works."
                    .into()
            }
            Self::EmptyReply => "(The reply is empty.)".into(),
            Self::Draft(text) => format!("{} …", text.trim_end()),
            Self::Skipped { text, age, max_age } => format!(
                "Your message {} is {} old, so it was skipped, as is any other over {} old. \
                 Send it again if you still want it.",
                quoted(text),
                show(age),
                show(max_age)
            ),
            Self::AttachmentNotRead { name, problem } => {
                format!("The attachment {} was not read: {}.", quoted(name), problem.words())
            }
            Self::FileNotSent { name, reason } => format!("The file {name} was not sent: {reason}."),
            Self::Question(request) => format!("? {request}"),
            Self::QuestionAbove => "Do you approve the request above?".into(),
            Self::VerdictNeedsMention { id } => {
                format!("A yes or no here needs a mention; !approve {id} and !deny {id} need none.")
            }
            Self::OwnerApproval { id, asker, needs_code, request } => {
                let code = if needs_code { " CODE" } else { "" };
                // The request comes last. It may end in a listing, and words after that would look like part of it.
                format!("? This needs your approval, for {asker}: /approve {id}{code} or /deny {id}\n{request}")
            }
            Self::Released { text, age, reason, dropped } => released(text, age, reason, dropped),
            Self::LateStopObeyed { age } => format!("Your message is {} old, and was obeyed all the same.", show(age)),
            Self::HowToResume => "From here, /estop resume lifts it.".into(),
            Self::HowToAlertGroup { chat } => {
                format!("For alerts in this group, add \"{chat}\" to alerts in the config.")
            }
            Self::Tools(tools) => tool_list(tools),
            Self::CommandReceived => "Received.".into(),
            Self::EncryptedRoom => {
                "This room is end-to-end encrypted, and Pinward cannot read it: nothing said here is acted on, \
                 not even !estop. Make a room with encryption switched off, and invite Pinward to it."
                    .into()
            }
        }
    }
}

fn released(text: &str, age: Duration, reason: HoldReason, dropped: usize) -> String {
    let why = match reason {
        HoldReason::NotOnIrcServer => "You were not on the server.",
        HoldReason::WhatsAppWindowClosed => "WhatsApp let it through only now.",
    };
    let gap = match dropped {
        0 => String::new(),
        _ => format!(
            " {} before it could not be kept.",
            counted(dropped, "message")
        ),
    };
    format!("{text} (This is from {} ago. {why}{gap})", show(age))
}

/// Each tool with the first sentence of its description.
fn tool_list(tools: &[ToolSpec]) -> String {
    let mut text = String::from("The tools that a model has for you:");
    if tools.is_empty() {
        text += " none.";
    }
    for tool in tools {
        let summary = tool.description.split(". ").next().unwrap_or_default();
        text += &format!("\n  {}: {}", tool.name, summary.trim_end_matches('.'));
    }
    text
}

/// Why an attachment was not read. Its words complete [`ChatNotice::AttachmentNotRead`].
pub enum AttachmentProblem {
    /// It is no text, is too large, or is one too many.
    OverLimits {
        most_files: usize,
        largest: u64,
    },
    /// The service gave its size only when it was asked for the file.
    TooLarge,
    /// Its address is on a host that must not be given the bot's token.
    OutsideService,
    NotHandedOverBySignal,
    /// The download failed, for this reason.
    Download(String),
}

impl Words for AttachmentProblem {
    fn words(&self) -> String {
        match self {
            Self::OverLimits {
                most_files,
                largest,
            } => {
                format!(
                    "Pinward reads up to {most_files} text files of {} KiB each",
                    largest / 1024
                )
            }
            Self::TooLarge => "it is too large".into(),
            Self::OutsideService => "it is kept outside the service".into(),
            Self::NotHandedOverBySignal => "signal-cli did not hand it over".into(),
            Self::Download(reason) => reason.clone(),
        }
    }
}

/// The files that a service accepts. Its words are a `reason` for [`ChatNotice::FileNotSent`].
pub struct UploadLimit<'a> {
    pub service: &'a str,
    /// In bytes; 0 if it takes no files.
    pub largest: u64,
}

impl Words for UploadLimit<'_> {
    fn words(&self) -> String {
        match self.largest {
            0 => format!("{} takes no files", self.service),
            bytes => format!(
                "{} takes files under {} MB",
                self.service,
                bytes / 1_000_000
            ),
        }
    }
}

/// An alert or a report as a chat shows it, with a note if it is late or stands for several.
pub struct ChatAlert<'a> {
    pub text: &'a str,
    /// False for a rule's notification and a schedule's report.
    pub is_warning: bool,
    /// `None` if it is from an earlier boot whose clock was not set.
    pub age: Option<Duration>,
    /// How many earlier ones of its kind were dropped to make room.
    pub dropped: usize,
}

impl Words for ChatAlert<'_> {
    fn words(&self) -> String {
        let mark = if self.is_warning { "⚠ " } else { "" };
        let mut text = format!("{mark}{}", self.text);
        match self.age {
            Some(age) if age < LATE => {}
            Some(age) => {
                text += &format!(
                    "\n(This is from {} ago, and could not be sent sooner.)",
                    show(age)
                )
            }
            None => text += "\n(This is from before a restart, and could not be sent sooner.)",
        }
        if self.dropped > 0 {
            text += &format!(
                "\n({} of this kind came before it.)",
                counted(self.dropped, "alert")
            );
        }
        text
    }
}

/// The slash commands that only a chat has. Its words are its line in `/help`.
#[derive(Clone, Copy)]
pub enum ChatCommand {
    Tools,
    Config,
    Restart,
}

impl ChatCommand {
    /// As it is typed.
    pub fn name(self) -> &'static str {
        match self {
            Self::Tools => "/tools",
            Self::Config => "/config",
            Self::Restart => "/restart",
        }
    }
}

impl Words for ChatCommand {
    fn words(&self) -> String {
        let meaning = match self {
            Self::Tools => "what a model can do for you",
            Self::Config => "show or change a few settings",
            Self::Restart => "make the outputs safe, and start Pinward again",
        };
        format!("  {:<13} {meaning}", self.name())
    }
}

/// The labels of the two buttons under a request for approval.
pub const APPROVE_LABEL: &str = "Approve";
pub const DENY_LABEL: &str = "Deny";

/// A command in the menu that Telegram and Discord show beside the text field.
pub struct MenuEntry {
    /// Without its slash.
    pub name: &'static str,
    pub description: &'static str,
    /// What may follow the command.
    pub argument: Option<&'static str>,
}

const fn entry(
    name: &'static str,
    description: &'static str,
    argument: Option<&'static str>,
) -> MenuEntry {
    MenuEntry {
        name,
        description,
        argument,
    }
}

pub const MENU: [MenuEntry; 7] = [
    entry("devices", "Every device and its state", None),
    entry("stop", "Interrupt the reply", None),
    entry("estop", "Emergency stop", Some("resume, to lift it")),
    entry(
        "clear",
        "Forget this conversation",
        Some("all, to delete it too"),
    ),
    entry(
        "model",
        "Show or choose the model",
        Some("The model's name"),
    ),
    entry("tools", "What a model can do for you", None),
    entry("help", "What you can say", None),
];
