//! Why a sender may not do something.

use std::time::Duration;

use super::Words;
use crate::base::duration::show;
use crate::policy::{Activity, CodeError, Denial, Role};

/// It completes "may not ...".
impl Words for Activity {
    fn words(&self) -> String {
        let phrase = match self {
            Self::ReadDevices => "read devices",
            Self::SwitchDevices => "switch devices",
            Self::WritePins => "write to pins",
            Self::FlashBoards => "flash boards",
            Self::ListUsbDevices => "list USB devices",
            Self::UseEmergencyStop => "use the emergency stop",
            Self::LiftEmergencyStop => "lift the emergency stop",
            Self::AnswerRequests => "answer requests",
            Self::Approve => "approve this",
            Self::ReadRules => "read rules",
            Self::ChangeRules => "change rules",
            Self::UseSchedules => "use schedules",
            Self::ChangeSchedules => "change schedules",
            Self::UseRoutines => "use routines",
            Self::ReadNotes => "read notes",
            Self::ChangeNotes => "change notes",
            Self::UseFacts => "use pinned facts",
            Self::EditPersona => "read or change the persona",
            Self::ChooseModels => "see or choose the model",
            Self::ChangeQueryRewriting => "change query rewriting",
            Self::ReadStatus => "read the status",
            Self::RevokeOthersTokens => "revoke another's token",
            Self::UseConfig => "use /config",
            Self::UseRestart => "use /restart",
            Self::Converse | Self::UseTools | Self::Administer => "do this",
            Self::UseTool(name) => return format!("use {name}"),
        };
        phrase.into()
    }
}

impl Words for Denial {
    fn words(&self) -> String {
        match self {
            Self::Role {
                least: Role::Owner,
                activity,
            } => {
                format!(
                    "only the owner may {}; do it from the board's own terminal",
                    activity.words()
                )
            }
            Self::Role { activity, .. } => {
                format!(
                    "a guest may not {}; ask the owner for the member role",
                    activity.words()
                )
            }
            Self::NoPerson(Activity::ChangeRules) => "this turn was not begun by a person".into(),
            Self::NoPerson(Activity::ChangeSchedules) => {
                "a run of a schedule or a rule may not change schedules".into()
            }
            Self::NoPerson(activity) => format!(
                "a schedule or a rule may not {}; ask in a chat",
                activity.words()
            ),
            Self::UnknownBot(unknown) => unknown.to_string(),
            Self::BotLacksTool { bot, tool } => {
                format!("the bot {bot} may not use {tool}; the owner can add it to the bot's tools")
            }
            Self::NotForThisTask(tool) => format!("{tool} is not among the tools for this task"),
            Self::Readonly(Activity::UseTools) => {
                "autonomy is readonly, so a model changes nothing; see autonomy.level in the config"
                    .into()
            }
            Self::Readonly(activity) => {
                let command = match activity {
                    Activity::ChangeRules => "rule",
                    Activity::ChangeSchedules => "cron",
                    Activity::UseRoutines => "routine",
                    _ => "set",
                };
                format!("autonomy is readonly, so words switch nothing; use `pinward {command}`")
            }
            Self::HourlyCap { most, wait } => format!(
                "the limit of {most} actions an hour by a model is used up (autonomy.max_actions_per_hour); try again \
                 in {}, or use a plain command",
                show(Duration::from_secs((wait.as_secs() / 60).max(1) * 60))
            ),
        }
    }
}

impl Words for CodeError {
    fn words(&self) -> String {
        let text = match self {
            Self::NoSecret => {
                "no code can be checked without security.otp; mend the config, as `pinward doctor` says"
            }
            Self::NotSixDigits => "a code has six digits",
            Self::ClockNotSet => "no code can be checked until the board's clock is set",
            Self::Used => "that code, or a later one, has been used; wait for the next",
            Self::Wrong => "the code is wrong; if it was typed right, check the board's clock",
            Self::LockedOut { wrong, left } => {
                let left = show(Duration::from_secs(left.as_secs() + 1));
                return format!("codes are locked after {wrong} wrong ones; try again in {left}");
            }
        };
        text.into()
    }
}

pub fn tool_not_offered(tool: &str) -> String {
    format!("{tool}: this role or autonomy level may not use it")
}
