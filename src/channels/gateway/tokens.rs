//! `gateway pair`, `gateway tokens` and `gateway revoke`.

use serde_json::{Value as Json, json};

use super::keys::{Keys, Token};
use super::pairing_code::invitation;
use crate::base::message::Outcome;
use crate::base::text::{counted, quoted, suggest};
use crate::commands::Command;
use crate::events::Bus;
use crate::policy::Role;

const NOT_RUNNING: &str =
    "the gateway is not running; start `pinward gateway`, or add [gateway] to the daemon's config";

/// Carries out one of the three. `status` gives what `pinward status` says of the gateway, or null if it is not running.
pub fn manage_tokens(
    command: &Command,
    keys: &Keys,
    bus: &Bus,
    status: &dyn Fn() -> Json,
) -> Result<Outcome, String> {
    match command {
        Command::Pair { role } => pair(role.as_deref(), keys, &status()),
        Command::RevokeToken { id } => revoke(id, keys, bus),
        _ => Ok(list(&keys.tokens())),
    }
}

fn pair(role: Option<&str>, keys: &Keys, status: &Json) -> Result<Outcome, String> {
    let find = |word: &str| {
        let role = Role::NAMES
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(word))
            .map(|(_, role)| *role);
        role.ok_or_else(|| {
            format!(
                "{} is not a role; {}",
                quoted(word),
                suggest(word, &Role::NAMES.map(|it| it.0))
            )
        })
    };
    let role = role.map(find).transpose()?;
    let url = status["tunnel"]["url"].as_str().or(status["url"].as_str());
    let url = url.ok_or(status["problem"].as_str().unwrap_or(NOT_RUNNING))?;
    let code = keys.invite(role)?;
    let text = format!("{}\nEnter it at {url}", invitation(&code));
    Ok(Outcome::done(
        text,
        json!({"ok": true, "code": code, "url": url}),
    ))
}

fn list(tokens: &[Token]) -> Outcome {
    let line = |token: &Token| {
        format!("{}  {:6}  {}", token.id, token.role.name(), token.name)
            .trim_end()
            .to_string()
    };
    let text = if tokens.is_empty() {
        "Nothing is paired. `pinward gateway pair` makes a code.".into()
    } else {
        tokens.iter().map(line).collect::<Vec<_>>().join("\n")
    };
    Outcome::done(text, tokens.iter().map(Token::to_json).collect())
}

fn revoke(id: &str, keys: &Keys, bus: &Bus) -> Result<Outcome, String> {
    let revoked = keys.revoke(id)?;
    let text = format!(
        "Revoked {} of the gateway. {}",
        counted(revoked.len(), "token"),
        revoked.join(" ")
    );
    // Any news makes a stream look at its token, so this also ends the streams of these.
    bus.notice(text.trim_end().into());
    Ok(Outcome::done(
        text.trim_end(),
        json!({"ok": true, "revoked": revoked}),
    ))
}
