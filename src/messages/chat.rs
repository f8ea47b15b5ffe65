//! What Pinward itself says on a chat service, around the agent's replies: notices, buttons, menus and late alerts.

use std::time::Duration;

use super::{Bilingual, Words, for_household, say, show};
use crate::base::message::ToolSpec;
use crate::base::text::quoted;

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
        request: &'a Bilingual,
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
        let _locale = for_household();
        match *self {
            Self::TooManyTurns => {
                say!(
                    "Pinward is busy with earlier requests; try again shortly, or /stop them. Plain commands still work."
                )
            }
            Self::QueueFull => {
                say!(
                    "Pinward is busy with your earlier messages, and has dropped the latest; send them again shortly. \
                 /estop still works."
                )
            }
            Self::EmptyReply => say!("(The reply is empty.)"),
            Self::Draft(text) => format!("{} …", text.trim_end()),
            Self::Skipped { text, age, max_age } => say!(
                "Your message {text} is {age} old, so it was skipped, as is any other over {max_age} old. Send it again \
                 if you still want it.",
                text = quoted(text),
                age = show(age),
                max_age = show(max_age)
            ),
            Self::AttachmentNotRead { name, problem } => {
                say!(
                    "The attachment {name} was not read: {problem}.",
                    name = quoted(name),
                    problem = problem.words()
                )
            }
            Self::FileNotSent { name, reason } => {
                say!("The file {name} was not sent: {reason}.", name, reason)
            }
            Self::Question(request) => format!("? {request}"),
            Self::QuestionAbove => say!("Do you approve the request above?"),
            Self::VerdictNeedsMention { id } => {
                say!(
                    "A yes or no here needs a mention; !approve {id} and !deny {id} need none.",
                    id
                )
            }
            Self::OwnerApproval {
                id,
                asker,
                needs_code,
                request,
            } => {
                let code = if needs_code { " CODE" } else { "" };
                // The request comes last. It may end in a listing, and words after that would look like part of it.
                let question = say!(
                    "This needs your approval, for {asker}: /approve {id}{code} or /deny {id}",
                    asker,
                    id,
                    code
                );
                format!("? {question}\n{}", request.words())
            }
            Self::Released {
                text,
                age,
                reason,
                dropped,
            } => released(text, age, reason, dropped),
            Self::LateStopObeyed { age } => say!(
                "Your message is {age} old, and was obeyed all the same.",
                age = show(age)
            ),
            Self::HowToResume => say!("From here, /estop resume lifts it."),
            Self::HowToAlertGroup { chat } => {
                say!(
                    "For alerts in this group, add \"{chat}\" to alerts in the config.",
                    chat
                )
            }
            Self::Tools(tools) => tool_list(tools),
            Self::CommandReceived => say!("Received."),
            Self::EncryptedRoom => {
                say!(
                    "This room is end-to-end encrypted, and Pinward cannot read it: nothing said here is acted on, not even \
                 !estop. Make a room with encryption switched off, and invite Pinward to it."
                )
            }
        }
    }
}

fn released(text: &str, age: Duration, reason: HoldReason, dropped: usize) -> String {
    let why = match reason {
        HoldReason::NotOnIrcServer => say!("You were not on the server."),
        HoldReason::WhatsAppWindowClosed => say!("WhatsApp let it through only now."),
    };
    let gap = match dropped {
        0 => String::new(),
        1 => say!(" 1 message before it could not be kept."),
        count => say!(" {count} messages before it could not be kept.", count),
    };
    say!(
        "{text} (This is from {age} ago. {why})",
        text,
        age = show(age),
        why = why + &gap
    )
}

/// Each tool with the first sentence of its description.
fn tool_list(tools: &[ToolSpec]) -> String {
    if tools.is_empty() {
        return say!("The tools that a model has for you: none.");
    }
    let mut text = say!("The tools that a model has for you:");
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
                say!(
                    "Pinward reads up to {most_files} text files of {size} KiB each",
                    most_files,
                    size = largest / 1024
                )
            }
            Self::TooLarge => say!("it is too large"),
            Self::OutsideService => say!("it is kept outside the service"),
            Self::NotHandedOverBySignal => say!("signal-cli did not hand it over"),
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
        let _locale = for_household();
        match self.largest {
            0 => say!("{service} takes no files", service = self.service),
            bytes => say!(
                "{service} takes files under {size} MB",
                service = self.service,
                size = bytes / 1_000_000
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
        let _locale = for_household();
        let mark = if self.is_warning { "⚠ " } else { "" };
        let mut text = format!("{mark}{}", self.text);
        match self.age {
            Some(age) if age < LATE => {}
            Some(age) => {
                text += &say!(
                    "\n(This is from {age} ago, and could not be sent sooner.)",
                    age = show(age)
                )
            }
            None => {
                text += &say!("\n(This is from before a restart, and could not be sent sooner.)")
            }
        }
        match self.dropped {
            0 => {}
            1 => text += &say!("\n(1 alert of this kind came before it.)"),
            count => text += &say!("\n({count} alerts of this kind came before it.)", count),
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
        let _locale = for_household();
        let meaning = match self {
            Self::Tools => say!("what a model can do for you"),
            Self::Config => say!("show or change a few settings"),
            Self::Restart => say!("make the outputs safe, and start Pinward again"),
        };
        format!("  {:<13} {meaning}", self.name())
    }
}

/// The labels of the two buttons under a request for approval: yes, and then no. What a button sends is a command.
pub fn button_labels() -> [String; 2] {
    let _locale = for_household();
    [say!("Approve"), say!("Deny")]
}

/// A command in the menu that Telegram and Discord show beside the text field.
pub struct MenuEntry {
    /// Without its slash.
    pub name: &'static str,
    pub description: String,
    /// What may follow the command.
    pub argument: Option<String>,
}

pub fn menu() -> [MenuEntry; 7] {
    let _locale = for_household();
    let entry = |name, description, argument| MenuEntry {
        name,
        description,
        argument,
    };
    [
        entry("devices", say!("Every device and its state"), None),
        entry("stop", say!("Interrupt the reply"), None),
        entry(
            "estop",
            say!("Emergency stop"),
            Some(say!("resume, to lift it")),
        ),
        entry(
            "clear",
            say!("Forget this conversation"),
            Some(say!("all, to delete it too")),
        ),
        entry(
            "model",
            say!("Show or choose the model"),
            Some(say!("The model's name")),
        ),
        entry("tools", say!("What a model can do for you"), None),
        entry("help", say!("What you can say"), None),
    ]
}
