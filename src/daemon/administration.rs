//! The handlers of the table's commands that only the daemon can carry out.

use std::sync::Weak;

use super::device_edits::DeviceEdit;
use super::host::Host;
use super::{flash, reload, restore, status};
use crate::base::message::Outcome;
use crate::base::text::from_hex;
use crate::commands::{Administration, Command, Error, RequestContext};
use crate::messages::Words;

/// Administration in the process that owns the hardware.
pub struct OfHost(pub Weak<Host>);

impl Administration for OfHost {
    fn problems(&self) -> Vec<String> {
        let host = self.0.upgrade();
        host.map(|host| status::own_problems(&host))
            .unwrap_or_default()
    }

    fn run(&self, context: &RequestContext, command: &Command) -> Result<Outcome, String> {
        let host = &self.0.upgrade().ok_or_else(|| Error::NotRunning.words())?;
        if let Some(edit) = DeviceEdit::of(command) {
            return edit.run(
                &host.home,
                &host.components.database,
                host.is_daemon.then_some(host),
            );
        }
        match command {
            Command::Status => Ok(status::of(host)),
            Command::Reload if host.is_daemon => reload::run(host),
            Command::Reload => Err(reload::NO_DAEMON.into()),
            Command::Restore { file } => Ok(restore::apply(host, file)),
            Command::Flash { peripheral, program } => {
                let bytes = program.as_deref().map(|hex| from_hex(hex).ok_or("the program is not hexadecimal"));
                flash::run(host, peripheral, bytes.transpose()?.as_deref(), context)
            }
            #[cfg(feature = "chat")]
            Command::Configure { words } => super::chat::configure(host, words),
            #[cfg(feature = "chat")]
            Command::Restart => super::chat::restart(host, context),
            #[cfg(feature = "gateway")]
            Command::Pair { .. } | Command::ListTokens | Command::RevokeToken { .. } => {
                let keys = host.lasting.gateway.keys(&host.home);
                let running = || status::of(host).json["gateway"].take();
                crate::channels::gateway::manage_tokens(command, &keys, &host.components.bus, &running)
            }
            _ => Err("this build of Pinward lacks the feature for that; `pinward status` shows its version".into()),
        }
    }
}
