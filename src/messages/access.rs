//! Why a sender may not do something.

use std::time::Duration;

use super::{Words, say, show};
use crate::policy::{Activity, CodeError, Denial, Role};

/// It completes "may not ...".
impl Words for Activity {
    fn words(&self) -> String {
        match self {
            Self::ReadDevices => say!("read devices"),
            Self::SwitchDevices => say!("switch devices"),
            Self::WritePins => say!("write to pins"),
            Self::FlashBoards => say!("flash boards"),
            Self::ListUsbDevices => say!("list USB devices"),
            Self::UseEmergencyStop => say!("use the emergency stop"),
            Self::LiftEmergencyStop => say!("lift the emergency stop"),
            Self::AnswerRequests => say!("answer requests"),
            Self::Approve => say!("approve this"),
            Self::ReadRules => say!("read rules"),
            Self::ChangeRules => say!("change rules"),
            Self::UseSchedules => say!("use schedules"),
            Self::ChangeSchedules => say!("change schedules"),
            Self::UseRoutines => say!("use routines"),
            Self::ReadNotes => say!("read notes"),
            Self::ChangeNotes => say!("change notes"),
            Self::UseFacts => say!("use pinned facts"),
            Self::EditPersona => say!("read or change the persona"),
            Self::ChooseModels => say!("see or choose the model"),
            Self::ChangeQueryRewriting => say!("change query rewriting"),
            Self::ReadStatus => say!("read the status"),
            Self::RevokeOthersTokens => say!("revoke another's token"),
            Self::UseConfig => say!("use /config"),
            Self::UseRestart => say!("use /restart"),
            Self::Converse | Self::UseTools | Self::Administer => say!("do this"),
            Self::UseTool(name) => say!("use {name}", name),
        }
    }
}

impl Words for Denial {
    fn words(&self) -> String {
        match self {
            Self::Role {
                least: Role::Owner,
                activity,
            } => {
                say!(
                    "only the owner may {activity}; do it from the board's own terminal",
                    activity = activity.words()
                )
            }
            Self::Role { activity, .. } => {
                say!(
                    "a guest may not {activity}; ask the owner for the member role",
                    activity = activity.words()
                )
            }
            Self::NoPerson(Activity::ChangeRules) => say!("this turn was not begun by a person"),
            Self::NoPerson(Activity::ChangeSchedules) => {
                say!("a run of a schedule or a rule may not change schedules")
            }
            Self::NoPerson(activity) => say!(
                "a schedule or a rule may not {activity}; ask in a chat",
                activity = activity.words()
            ),
            Self::UnknownBot(unknown) => unknown.to_string(),
            Self::BotLacksTool { bot, tool } => {
                say!(
                    "the bot {bot} may not use {tool}; the owner can add it to the bot's tools",
                    bot,
                    tool
                )
            }
            Self::NotForThisTask(tool) => say!("{tool} is not among the tools for this task", tool),
            Self::Readonly(Activity::UseTools) => {
                say!(
                    "autonomy is readonly, so a model changes nothing; see autonomy.level in the config"
                )
            }
            Self::Readonly(activity) => {
                let command = match activity {
                    Activity::ChangeRules => "rule",
                    Activity::ChangeSchedules => "cron",
                    Activity::UseRoutines => "routine",
                    _ => "set",
                };
                say!(
                    "autonomy is readonly, so words switch nothing; use `pinward {command}`",
                    command
                )
            }
            Self::HourlyCap { most, wait } => say!(
                "the limit of {most} actions an hour by a model is used up (autonomy.max_actions_per_hour); try again \
                 in {time}, or use a plain command",
                most,
                time = show(Duration::from_secs((wait.as_secs() / 60).max(1) * 60))
            ),
        }
    }
}

impl Words for CodeError {
    fn words(&self) -> String {
        match self {
            Self::NoSecret => say!(
                "no code can be checked without security.otp; mend the config, as `pinward doctor` says"
            ),
            Self::NotSixDigits => say!("a code has six digits"),
            Self::ClockNotSet => say!("no code can be checked until the board's clock is set"),
            Self::Used => say!("that code, or a later one, has been used; wait for the next"),
            Self::Wrong => {
                say!("the code is wrong; if it was typed right, check the board's clock")
            }
            Self::LockedOut { wrong, left } => {
                let left = show(Duration::from_secs(left.as_secs() + 1));
                say!(
                    "codes are locked after {wrong} wrong ones; try again in {left}",
                    wrong,
                    left
                )
            }
        }
    }
}

pub fn tool_not_offered(tool: &str) -> String {
    say!("{tool}: this role or autonomy level may not use it", tool)
}
