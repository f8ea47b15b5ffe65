//! The text of the unit and of the init script. Each quotes in its own way, so that any path stays a path.

use std::path::Path;

use super::accounts::User;
use super::site::{Manager, Site};
use crate::daemon::Failure;

pub struct Definition<'a> {
    pub program: &'a Path,
    pub home: &'a Path,
    pub user: &'a User,
    pub groups: Vec<&'a str>,
}

impl Definition<'_> {
    pub fn text(&self, site: &Site) -> Result<String, Failure> {
        let (program, home) = (one_line(self.program)?, one_line(self.home)?);
        Ok(match site.manager {
            Manager::BusyBox => include_str!("init.sh").replacen(
                "program='' home=''",
                &format!("program={}\nhome={}", for_shell(program), for_shell(home)),
                1,
            ),
            // A user's systemd can change neither groups nor, on most boards, what is mounted.
            Manager::User => unit(program, home, "%E/pinward/environment", "", "default"),
            Manager::System => unit(
                program,
                home,
                "/etc/default/pinward",
                &self.confinement(home),
                "multi-user",
            ),
        })
    }

    fn confinement(&self, home: &str) -> String {
        let User { name, uid, .. } = self.user;
        // A private /tmp would hide them.
        let in_tmp = [self.home, self.program]
            .iter()
            .any(|path| path.starts_with("/tmp") || path.starts_with("/var/tmp"));
        format!(
            include_str!("confinement.ini"),
            user = name,
            groups = self.groups.join(" "),
            // Without it, root could not enter a home that lies in a user's folder.
            capabilities = if *uid == 0 { "CAP_DAC_OVERRIDE" } else { "" },
            home = for_systemd(&format!("-{home}")),
            tmp = if in_tmp {
                "ReadWritePaths=/tmp"
            } else {
                "PrivateTmp=yes"
            },
        )
    }
}

fn unit(program: &str, home: &str, environment: &str, confinement: &str, target: &str) -> String {
    let argument = |text| for_systemd(text).replace('$', "$$");
    // systemd refuses these in the name of a program, but not in an argument.
    let program = if program.contains(['"', '\'', '\\', '$']) {
        format!("/bin/sh -c 'exec \"$$0\" \"$$@\"' {}", argument(program))
    } else {
        for_systemd(program)
    };
    format!(
        include_str!("unit.ini"),
        command = format_args!("{program} --home {}", argument(home)),
        home = for_systemd(home),
        environment = environment,
        confinement = confinement,
        target = target,
    )
}

fn one_line(path: &Path) -> Result<&str, Failure> {
    path.to_str()
        .filter(|text| !text.contains(char::is_control))
        .ok_or_else(|| {
            Failure::usage(
                &format!("{path:?}"),
                "a service cannot name a path that is not one line of UTF-8; rename it",
            )
        })
}

fn for_systemd(text: &str) -> String {
    format!(
        "\"{}\"",
        text.replace('\\', "\\\\")
            .replace('"', "\\\"")
            .replace('%', "%%")
    )
}

fn for_shell(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
