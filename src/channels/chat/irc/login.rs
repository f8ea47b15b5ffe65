//! From a new connection to the server's welcome: the password, capabilities, SASL and a free nick.

use std::time::Duration;

use super::super::ChatError;
use super::super::api::{AFTER_BAD_TOKEN, loggable};
use super::super::line_connection::LineConnection;
use super::Irc;
use super::line::IrcLine;
use crate::base::clock::Moment;
use crate::base::text::truncate;

/// A server may first look for an identd, which takes long where a firewall drops the request.
const LOGIN_TIMEOUT: Duration = Duration::from_secs(60);
const MOST_NICKS: usize = 5;
/// In bytes. IRCv3 allows 8,191 for the tags, and 512 for the rest.
const LONGEST_LINE: usize = 16 * 1024;
const SASL_PIECE: usize = 400;

/// What a login has settled.
pub struct IrcWelcome {
    /// It differs from the one in the config if that was taken.
    pub nick: String,
    /// Whether the server says which account each message is from.
    pub tags_accounts: bool,
}

fn refused(what: &str, line: &IrcLine, remedy: &str) -> ChatError {
    ChatError::RetryAfter(
        AFTER_BAD_TOKEN,
        format!("{what} ({}); {remedy}", loggable(line.last())),
    )
}

/// What the `ERROR` line that ends a connection means. Some servers refuse a password in this way alone.
pub fn closing_error(line: &IrcLine) -> ChatError {
    if line.last().to_ascii_lowercase().contains("password") {
        return refused(
            "the password was refused",
            line,
            "correct password, then reload",
        );
    }
    ChatError::Temporary(format!(
        "the server closed the connection ({})",
        loggable(line.last())
    ))
}

impl Irc {
    pub(super) fn log_in(&self, connection: &mut LineConnection) -> Result<IrcWelcome, ChatError> {
        connection.longest_line = LONGEST_LINE;
        if let Some(password) = &self.password {
            connection.send_line(&format!("PASS :{}", password.expose()))?;
        }
        // A server that knows no capabilities ignores the first line.
        connection.send_line(&format!(
            "CAP LS 302\r\nNICK {}\r\nUSER {} 0 * :Pinward",
            self.nick, self.username
        ))?;
        let mut capabilities = Vec::new();
        let mut nicks_tried = 1;
        let mut tags_accounts = false;
        let mut is_authenticated = self.sasl.is_none();
        let no_sasl = || {
            ChatError::Temporary(
                "the server offers no SASL; take out sasl_password, or use password".into(),
            )
        };
        let deadline = Moment::now() + LOGIN_TIMEOUT;
        while Moment::now() < deadline {
            let text = connection.read_line(deadline.since(Moment::now()))?;
            let line = IrcLine::parse(&text);
            let lists = |name: &str| {
                line.last()
                    .split(' ')
                    .any(|entry| entry.split('=').next() == Some(name))
            };
            match (line.command, line.argument(1)) {
                ("PING", _) => connection.send_line(&format!("PONG :{}", line.last()))?,
                ("CAP", "LS") => {
                    let useful = ["account-tag", "server-time"]
                        .into_iter()
                        .chain(self.sasl.as_ref().map(|_| "sasl"));
                    capabilities = useful
                        .filter(|name| lists(name) || capabilities.contains(name))
                        .collect();
                    match line.argument(2) {
                        // More lines of capabilities follow.
                        "*" => {}
                        _ if !is_authenticated && !capabilities.contains(&"sasl") => {
                            return Err(no_sasl());
                        }
                        _ if capabilities.is_empty() => connection.send_line("CAP END")?,
                        _ => {
                            connection.send_line(&format!("CAP REQ :{}", capabilities.join(" ")))?
                        }
                    }
                }
                ("CAP", "ACK") => {
                    tags_accounts = lists("account-tag");
                    connection.send_line(if is_authenticated {
                        "CAP END"
                    } else {
                        "AUTHENTICATE PLAIN"
                    })?;
                }
                ("CAP", "NAK") => connection.send_line("CAP END")?,
                ("AUTHENTICATE", _) => self.authenticate(connection)?,
                ("903", _) => {
                    is_authenticated = true;
                    connection.send_line("CAP END")?;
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
                ("432", _) if nicks_tried == 1 => {
                    return Err(refused("the nick was refused", &line, "set another nick"));
                }
                // Often it is held by our own last connection, whose end the server has not yet noticed.
                ("432" | "433" | "436" | "437", _) if nicks_tried < MOST_NICKS => {
                    nicks_tried += 1;
                    connection.send_line(&match nicks_tried {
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
                ("001", _) if is_authenticated => {
                    return Ok(IrcWelcome {
                        nick: line.argument(0).into(),
                        tags_accounts,
                    });
                }
                ("001", _) => return Err(no_sasl()),
                ("ERROR", _) => return Err(closing_error(&line)),
                _ => {}
            }
        }
        Err(ChatError::Temporary(
            "the server sent no welcome; check url".into(),
        ))
    }

    fn authenticate(&self, connection: &LineConnection) -> Result<(), ChatError> {
        let Some(response) = self.sasl.as_ref().map(|login| login.plain()) else {
            return Ok(());
        };
        // The response goes in pieces, and ends with one that is not full. If need be that is an empty one, written `+`.
        (0..=response.len())
            .step_by(SASL_PIECE)
            .try_for_each(|start| {
                let piece = truncate(response.get(start..).unwrap_or_default(), SASL_PIECE);
                connection.send_line(&format!(
                    "AUTHENTICATE {}",
                    if piece.is_empty() { "+" } else { piece }
                ))
            })
    }
}
