//! Whether a mail is from who it says, and from a person. Anybody can write any From header.

use super::header::{MailHeader, split_items, without_quoted};

/// A mail may have each of these only once. With two, a signature could cover one while we read the other.
const SINGLE_FIELDS: [&str; 7] = [
    "from",
    "to",
    "date",
    "subject",
    "message-id",
    "content-type",
    "content-transfer-encoding",
];
const RESULTS_FIELD: &str = "authentication-results";
const AUTOMATIC_FIELDS: [&str; 5] = [
    "list-id",
    "list-unsubscribe",
    "x-autoreply",
    "x-autorespond",
    "x-failed-recipients",
];

/// Whether it is an out-of-office reply, a bounce or a list's mail. An answer to one of those can start a loop.
pub fn is_automatic(header: &MailHeader) -> bool {
    !matches!(header.word("auto-submitted").as_str(), "" | "no")
        || matches!(
            header.word("precedence").as_str(),
            "bulk" | "junk" | "list" | "auto_reply"
        )
        || header.get("return-path") == "<>"
        || header.word("content-type") == "multipart/report"
        || AUTOMATIC_FIELDS
            .iter()
            .any(|name| !header.all(name).is_empty())
}

/// Checks that the mail was written to the bot's `address`. The error is for the log.
///
/// A mail that an owner sent to somebody else keeps its signature when that person passes it on to us. Cc does not count,
/// since they could add one: many signatures do not cover a field that the mail lacked.
pub fn check_recipient(header: &MailHeader, address: &str) -> Result<(), String> {
    if let Some(name) = SINGLE_FIELDS.iter().find(|name| header.all(name).len() > 1) {
        return Err(format!("it has two {name} headers"));
    }
    if !header.addresses("to").iter().any(|other| other == address) {
        return Err(format!("its To does not name {address}"));
    }
    Ok(())
}

/// Reads an Authentication-Results field: the server's name, and each result as its words,
/// like `dkim=pass` and `header.d=example.org`.
fn parse_results(field: &str) -> Option<(String, Vec<Vec<String>>)> {
    let words = |item: &String| {
        // A quoted string can be the sender's own text, so it counts only if it is a plain name.
        let is_plain = |text: &str| {
            text.chars()
                .all(|c| c.is_ascii_alphanumeric() || "-.@".contains(c))
        };
        let are_plain = item.split('"').skip(1).step_by(2).all(is_plain);
        let item = if are_plain {
            item.replace('"', "")
        } else {
            without_quoted(item)
        };
        item.split_whitespace()
            .map(str::to_ascii_lowercase)
            .collect::<Vec<_>>()
    };
    let mut all = split_items(field, ';')?
        .iter()
        .map(words)
        .collect::<Vec<_>>()
        .into_iter();
    Some((
        all.next()?.into_iter().next()?,
        all.filter(|words| !words.is_empty()).collect(),
    ))
}

/// The `dkim` of `dkim=pass`.
fn method(result: &[String]) -> &str {
    result
        .first()
        .and_then(|word| word.split('=').next())
        .unwrap_or_default()
}

/// Checks that our own mail server, `server`, found the mail to be from the domain of `user`. The error is for the log.
///
/// Its header is above any that came with the mail, so only the top one counts. Some servers write several, and then
/// those that say nothing of the sender are passed over.
pub fn check_authentication(header: &MailHeader, server: &str, user: &str) -> Result<(), String> {
    let domain = user.rsplit('@').next().unwrap_or_default();
    let block = header
        .0
        .iter()
        .skip_while(|(name, _)| name != RESULTS_FIELD)
        .take_while(|(name, _)| name == RESULTS_FIELD);
    for (_, field) in block {
        let (name, results) =
            parse_results(field).ok_or("its Authentication-Results header is malformed")?;
        if name != server && !name.ends_with(&format!(".{server}")) {
            let name = crate::base::text::quoted(&name);
            return Err(format!(
                "its top Authentication-Results header is from {name}, and authserv_id is \"{server}\""
            ));
        }
        let is_unrelated = |name: &str| name.starts_with("x-") || matches!(name, "arc" | "bimi");
        if !results.is_empty() && results.iter().all(|result| is_unrelated(method(result))) {
            continue;
        }
        let passes = |result: &[String], verdict: &str, key: &str| {
            let value = result.iter().find_map(|word| word.strip_prefix(key));
            result.first().is_some_and(|first| first == verdict)
                && value.and_then(|it| it.rsplit('@').next()) == Some(domain)
        };
        let proves = |result: &Vec<String>| {
            passes(result, "dmarc=pass", "header.from=")
                || ["header.d=", "header.i="]
                    .iter()
                    .any(|key| passes(result, "dkim=pass", key))
        };
        let has_failed = results
            .iter()
            .any(|result| result.first().is_some_and(|first| first == "dmarc=fail"));
        if has_failed || !results.iter().any(proves) {
            return Err(format!("{server} found no DMARC or DKIM pass for {domain}"));
        }
        return Ok(());
    }
    Err(format!(
        "it has no Authentication-Results from {server}; if that server writes none, use secret instead"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_proven(fields: &str) -> bool {
        let text = fields.replace("AR:", "Authentication-Results:");
        check_authentication(&MailHeader::parse(text.as_bytes()).0, "mx.org", "ann@a.org").is_ok()
    }

    #[test]
    fn an_aligned_pass_from_our_own_server_is_proof() {
        for fields in [
            "AR: mx.org;\n dkim=pass header.i=@a.org header.b=\"a/b+\";\n spf=pass (mx.org: ok; fine) smtp.mailfrom=a.org",
            "Received: x\nAR: in3.MX.org 1; dmarc=pass (p=NONE) header.from=\"A.org\"",
            "AR: mx.org; x-ptr=pass\nAR: mx.org; arc=none\nAR: mx.org; dkim=fail header.d=b.org; dkim=pass header.d=a.org;",
        ] {
            assert!(is_proven(fields), "{fields}");
        }
    }

    #[test]
    fn nothing_that_a_sender_can_write_is_proof() {
        for fields in [
            "Subject: dmarc=pass header.from=a.org",
            "ARC-AR: mx.org; dmarc=pass header.from=a.org",
            "AR: evilmx.org; dmarc=pass header.from=a.org",
            "AR: mx.org; spf=pass smtp.mailfrom=a.org\nAR: mx.org; dmarc=pass header.from=a.org",
            "AR: mx.org; none\nAR: mx.org; dmarc=pass header.from=a.org",
            "AR: mx.org; arc=none\nReceived: x\nAR: mx.org; dmarc=pass header.from=a.org",
            "AR: mx.org; dkim=pass header.d=evil-a.org; dkim=fail header.d=a.org",
            "AR: mx.org; dkim=pass header.i=a.org@e.org; dmarc=pass header.from=a.org.e.org",
            "AR: mx.org; dkim=pass header.d=e.org header.i=\"x header.d=a.org \"@e.org",
            "AR: mx.org; spf=pass smtp.mailfrom=\"; dmarc=pass header.from=a.org \"@e.org",
            "AR: mx.org; arc=pass (i=1; dmarc=pass header.from=a.org); spf=none",
            "AR: mx.org; spf=none (x); dkim=pass header.d=a.org; (); dmarc=fail header.from=a.org",
            "AR: mx.org; spf=none (x); dkim=pass header.d=a.org; y)",
        ] {
            assert!(!is_proven(fields), "{fields}");
        }
    }
}
