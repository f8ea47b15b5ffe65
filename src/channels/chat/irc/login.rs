//! From a new connection to the server's welcome: the password, capabilities, SASL and a free nick.

use std::time::Duration;

use super::super::ChatError;
use super::super::api::{AFTER_BAD_TOKEN, reason};
use super::super::line_connection::LineConnection;
use super::Irc;
use super::line::Line;
use crate::base::clock::Moment;
use crate::base::text::truncate;

/// A server may first look for an identd, which takes long where a firewall drops the request.
const PATIENCE: Duration = Duration::from_secs(60);
const MOST_NICKS: usize = 5;
/// In bytes. IRCv3 allows 8,191 for the tags, and 512 for the rest.
const LONGEST_LINE: usize = 16 * 1024;
const SASL_PIECE: usize = 400;

pub struct Welcome {
    pub nick: String,
    /// Whether the server says which account each message is from.
    pub tags_accounts: bool,
}

fn refused(what: &str, line: &Line, remedy: &str) -> ChatError {
    ChatError::RetryAfter(
        AFTER_BAD_TOKEN,
        format!("{what} ({}); {remedy}", reason(line.last())),
    )
}

/// For the `ERROR` that ends a connection.
pub fn dismissed(line: &Line) -> ChatError {
    match line.last().to_ascii_lowercase().contains("password") {
        true => refused(
            "the password was refused",
            line,
            "correct password, then reload",
        ),
        false => ChatError::Temporary(format!(
            "the server closed the connection ({})",
            reason(line.last())
        )),
    }
}

impl Irc {
    pub(super) fn log_in(&self, link: &mut LineConnection) -> Result<Welcome, ChatError> {
        link.longest_line = LONGEST_LINE;
        if let Some(password) = &self.password {
            link.say(&format!("PASS :{}", password.expose()))?;
        }
        // A server that knows no capabilities ignores the first line.
        link.say(&format!(
            "CAP LS 302\r\nNICK {}\r\nUSER {} 0 * :Pinward",
            self.nick, self.username
        ))?;
        let (mut wanted, mut nicks, mut tags_accounts, mut is_proven) =
            (Vec::new(), 1, false, self.sasl.is_none());
        let no_sasl = || {
            ChatError::Temporary(
                "the server offers no SASL; take out sasl_password, or use password".into(),
            )
        };
        let deadline = Moment::now() + PATIENCE;
        while Moment::now() < deadline {
            let text = link.line(deadline.since(Moment::now()))?;
            let line = Line::parse(&text);
            let lists = |name: &str| {
                line.last()
                    .split(' ')
                    .any(|entry| entry.split('=').next() == Some(name))
            };
            match (line.command, line.argument(1)) {
                ("PING", _) => link.say(&format!("PONG :{}", line.last()))?,
                ("CAP", "LS") => {
                    let useful = ["account-tag", "server-time"]
                        .into_iter()
                        .chain(self.sasl.as_ref().map(|_| "sasl"));
                    wanted = useful
                        .filter(|name| lists(name) || wanted.contains(name))
                        .collect();
                    match line.argument(2) {
                        "*" => {}
                        _ if !is_proven && !wanted.contains(&"sasl") => return Err(no_sasl()),
                        _ if wanted.is_empty() => link.say("CAP END")?,
                        _ => link.say(&format!("CAP REQ :{}", wanted.join(" ")))?,
                    }
                }
                ("CAP", "ACK") => {
                    tags_accounts = lists("account-tag");
                    link.say(if is_proven {
                        "CAP END"
                    } else {
                        "AUTHENTICATE PLAIN"
                    })?;
                }
                ("CAP", "NAK") => link.say("CAP END")?,
                ("AUTHENTICATE", _) => self.authenticate(link)?,
                ("903", _) => {
                    is_proven = true;
                    link.say("CAP END")?;
                }
                ("902" | "904" | "905" | "906", _) => {
                    return Err(refused(
                        "the SASL login was refused",
                        &line,
                        "check sasl_username and sasl_password",
                    ));
                }
                ("464", _) => {
                    return Err(refused(
                        "the password was refused",
                        &line,
                        "correct password, then reload",
                    ));
                }
                ("465", _) => {
                    return Err(refused(
                        "the server bans this client",
                        &line,
                        "ask its operator",
                    ));
                }
                ("432", _) if nicks == 1 => {
                    return Err(refused("the nick was refused", &line, "set another nick"));
                }
                // Often it is held by our own last connection, whose end the server has not yet noticed.
                ("432" | "433" | "436" | "437", _) if nicks < MOST_NICKS => {
                    nicks += 1;
                    link.say(&match nicks {
                        2 => format!("NICK {}_", self.nick),
                        // Every server takes nine characters.
                        _ => format!(
                            "NICK {}{}",
                            truncate(&self.nick, 6),
                            fastrand::u16(100..1000)
                        ),
                    })?;
                }
                ("432" | "433" | "436" | "437", _) => {
                    return Err(refused("no nick is free", &line, "set another nick"));
                }
                ("001", _) if is_proven => {
                    return Ok(Welcome {
                        nick: line.argument(0).into(),
                        tags_accounts,
                    });
                }
                ("001", _) => return Err(no_sasl()),
                ("ERROR", _) => return Err(dismissed(&line)),
                _ => {}
            }
        }
        Err(ChatError::Temporary(
            "the server sent no welcome; check url".into(),
        ))
    }

    fn authenticate(&self, link: &LineConnection) -> Result<(), ChatError> {
        let Some(response) = self.sasl.as_ref().map(|login| login.plain()) else {
            return Ok(());
        };
        // A piece that is not full ends it, even if that one must be empty.
        (0..=response.len())
            .step_by(SASL_PIECE)
            .try_for_each(|start| {
                let piece = truncate(response.get(start..).unwrap_or_default(), SASL_PIECE);
                link.say(&format!(
                    "AUTHENTICATE {}",
                    if piece.is_empty() { "+" } else { piece }
                ))
            })
    }
}
