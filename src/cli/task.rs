//! What a command line asks for, once it is parsed.

use std::path::PathBuf;

use crate::admin::onboard::OnboardOptions;
use crate::admin::service::ServiceOptions;
use crate::admin::{Eval, NoteTransfer, SecretsCommand};
use crate::channels::mqtt::Survey;
use crate::commands::Command;
use crate::daemon::optional::FileCommand;

/// A whole command line.
pub struct CommandLine {
    pub home: Option<PathBuf>,
    pub json: bool,
    pub task: Task,
}

/// Most are a command of the table. The rest start a process, or work on the home's files without one.
#[derive(Clone)]
pub enum Task {
    Run(Command),
    /// `history --csv`.
    RunAsCsv(Command),
    Agent {
        message: Option<String>,
        conversation: Option<String>,
        bot: Option<String>,
    },
    Daemon {
        as_service: bool,
    },
    Gateway {
        host: Option<String>,
        port: Option<String>,
    },
    Mcp,
    Service(ServiceOptions),
    Eval(Eval),
    Flash {
        peripheral: String,
        file: Option<PathBuf>,
    },
    Backup(Option<PathBuf>),
    Restore(PathBuf),
    Transfer(NoteTransfer),
    Discover,
    DrawPins(Option<String>),
    Fleet(Survey),
    /// A feature's command, with its verb and its arguments.
    OnFiles(FileCommand, Vec<String>),
    Setup(Setup),
}

/// The commands of a first hour.
#[derive(Clone)]
pub enum Setup {
    Onboard(OnboardOptions),
    Doctor,
    Secrets(SecretsCommand),
    Providers,
    /// `models`: what a provider serves.
    Served(Option<String>),
    /// `model list`, for a board with this much RAM.
    Models(Option<u64>),
    Pull {
        sha256: Option<String>,
        ram: Option<u64>,
        source: Option<String>,
    },
    /// With the script to print.
    Completions(&'static str),
}
