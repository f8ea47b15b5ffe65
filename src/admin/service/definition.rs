//! The text of the systemd unit and of the init script. Each has its own quoting, so that no path is taken for syntax.

use std::path::Path;

use super::accounts::UnixUser;
use super::system::{ServiceManager, TargetSystem};
use crate::daemon::Failure;

/// What is filled into the unit or the init script. The paths are as the service will see them.
pub struct ServiceDefinition<'a> {
    pub program: &'a Path,
    pub home: &'a Path,
    pub user: &'a UnixUser,
    pub groups: Vec<&'a str>,
}

impl ServiceDefinition<'_> {
    pub fn text(&self, system: &TargetSystem) -> Result<String, Failure> {
        let (program, home) = (path_as_line(self.program)?, path_as_line(self.home)?);
        Ok(match system.manager {
            ServiceManager::BusyBox => include_str!("init.sh").replacen(
                "program='' home=''",
                &format!(
                    "program={}\nhome={}",
                    quote_for_shell(program),
                    quote_for_shell(home)
                ),
                1,
            ),
            // A user's systemd can change neither groups nor, on most boards, what is mounted.
            ServiceManager::User => unit(program, home, "%E/pinward/environment", "", "default"),
            ServiceManager::System => unit(
                program,
                home,
                "/etc/default/pinward",
                &self.confinement(home),
                "multi-user",
            ),
        })
    }

    /// The lines of a system unit that set its user and limit what it may touch.
    fn confinement(&self, home: &str) -> String {
        let UnixUser { name, uid, .. } = self.user;
        // A private /tmp would hide a home or a program that lies in the real one.
        let in_tmp = [self.home, self.program]
            .iter()
            .any(|path| path.starts_with("/tmp") || path.starts_with("/var/tmp"));
        format!(
            include_str!("confinement.ini"),
            user = name,
            groups = self.groups.join(" "),
            // Without this capability, root could not enter a home that lies in a user's folder.
            capabilities = if *uid == 0 { "CAP_DAC_OVERRIDE" } else { "" },
            home = quote_for_systemd(&format!("-{home}")),
            tmp = if in_tmp {
                "ReadWritePaths=/tmp"
            } else {
                "PrivateTmp=yes"
            },
        )
    }
}

fn unit(program: &str, home: &str, environment: &str, confinement: &str, target: &str) -> String {
    let argument = |text| quote_for_systemd(text).replace('$', "$$");
    // systemd refuses these in the name of a program, but not in an argument.
    let program = if program.contains(['"', '\'', '\\', '$']) {
        format!("/bin/sh -c 'exec \"$$0\" \"$$@\"' {}", argument(program))
    } else {
        quote_for_systemd(program)
    };
    format!(
        include_str!("unit.ini"),
        command = format_args!("{program} --home {}", argument(home)),
        home = quote_for_systemd(home),
        environment = environment,
        confinement = confinement,
        target = target,
    )
}

fn path_as_line(path: &Path) -> Result<&str, Failure> {
    path.to_str()
        .filter(|text| !text.contains(char::is_control))
        .ok_or_else(|| {
            Failure::usage(
                &format!("{path:?}"),
                "a service cannot name a path that is not one line of UTF-8; rename it",
            )
        })
}

fn quote_for_systemd(text: &str) -> String {
    format!(
        "\"{}\"",
        text.replace('\\', "\\\\")
            .replace('"', "\\\"")
            .replace('%', "%%")
    )
}

fn quote_for_shell(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
