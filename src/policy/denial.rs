//! Why a sender may not do something. `messages/access.rs` has the words.

use std::time::Duration;

use super::Role;
use crate::base::text::{quoted, suggest};

/// A kind of thing that a sender may be allowed to do.
#[derive(Clone, Copy, PartialEq)]
pub enum Activity {
    ReadDevices,
    SwitchDevices,
    WritePins,
    FlashBoards,
    ListUsbDevices,
    UseEmergencyStop,
    LiftEmergencyStop,
    AnswerRequests,
    /// Giving the yes to a request that is for the owner.
    Approve,
    ReadRules,
    ChangeRules,
    UseSchedules,
    ChangeSchedules,
    UseRoutines,
    ReadNotes,
    ChangeNotes,
    UseFacts,
    EditPersona,
    /// Talking, and looking after one's own conversation.
    Converse,
    ChooseModels,
    ChangeQueryRewriting,
    ReadStatus,
    RevokeOthersTokens,
    UseConfig,
    UseRestart,
    /// Whatever a feature's tool says that it is about to do.
    UseTools,
    /// Using the feature's tool with this name at all.
    #[cfg_attr(not(feature = "full"), allow(dead_code))]
    UseTool(&'static str),
    Administer,
}

/// A refusal by the policy, as opposed to one by a device's limits.
pub enum Denial {
    Role {
        least: Role,
        activity: Activity,
    },
    /// A rule or a schedule began this turn.
    NoPerson(Activity),
    UnknownBot(UnknownBot),
    BotLacksTool {
        bot: String,
        tool: String,
    },
    /// A sub-agent's list lacks this tool.
    NotForThisTask(String),
    /// `autonomy.level` is readonly.
    Readonly(Activity),
    HourlyCap {
        most: usize,
        wait: Duration,
    },
}

/// A bot's name that the config lacks. It is also a mistake in the config itself, and so it is worded here.
pub struct UnknownBot {
    pub name: String,
    pub known: Vec<String>,
}

impl std::fmt::Display for UnknownBot {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let known: Vec<&str> = self.known.iter().map(String::as_str).collect();
        let remedy = if known.is_empty() {
            "add a [[bots]] entry".into()
        } else {
            suggest(&self.name, &known)
        };
        write!(out, "there is no bot {}; {remedy}", quoted(&self.name))
    }
}
