//! The providers that are known by name. The table is `catalogue.txt`.

const TABLE: &str = include_str!("catalogue.txt");

/// The ways to turn a model's reasoning off or down, as members of the request.
const THINKING_LIMITS: [(&str, &str); 12] = [
    ("type", r#"{"thinking": {"type": "disabled"}}"#),
    ("effort", r#"{"reasoning_effort": "none"}"#),
    ("low", r#"{"reasoning_effort": "low"}"#),
    ("nested", r#"{"reasoning": {"effort": "none"}}"#),
    ("nested-low", r#"{"reasoning": {"effort": "low"}}"#),
    ("enabled", r#"{"reasoning": {"enabled": false}}"#),
    ("flag", r#"{"enable_thinking": false}"#),
    (
        "template",
        r#"{"chat_template_kwargs": {"enable_thinking": false}}"#,
    ),
    // Gemini 3 takes a level, and not every model the lowest. Gemini 2.5 takes a budget, and its Pro none under 128.
    (
        "level",
        r#"{"generationConfig": {"thinkingConfig": {"thinkingLevel": "minimal"}}}"#,
    ),
    (
        "level-low",
        r#"{"generationConfig": {"thinkingConfig": {"thinkingLevel": "low"}}}"#,
    ),
    (
        "budget",
        r#"{"generationConfig": {"thinkingConfig": {"thinkingBudget": 0}}}"#,
    ),
    (
        "budget-low",
        r#"{"generationConfig": {"thinkingConfig": {"thinkingBudget": 128}}}"#,
    ),
];

/// One line of `catalogue.txt`: a known provider's defaults, and the quirks of its API.
#[derive(Clone, Copy, Default)]
pub struct CatalogueEntry {
    pub name: &'static str,
    pub dialect: &'static str,
    /// `None` where the config must give it.
    pub url: Option<&'static str>,
    /// The environment variables that may hold its key, separated by commas.
    key_variables: Option<&'static str>,
    pub model: Option<&'static str>,
    /// It has no default model, and the server picks none.
    pub needs_model: bool,
    /// Names from `THINKING_LIMITS` between commas, in the order to try them.
    thinking_limits: &'static str,
    /// `completion-tokens`: its limit is called `max_completion_tokens`.
    pub completion_tokens: bool,
    /// `local`: it is the owner's own server, and costs nothing.
    pub local: bool,
    /// `serial`: it works on one request at a time.
    pub serial: bool,
    /// `llama-server`: it has `/props`, `/health` and grammars.
    pub llama_server: bool,
    /// `signed`: it refuses a call that does not carry its own signature or reasoning.
    pub signed: bool,
    /// `reasoning`: it wants `reasoning_content` in every answer of the history, if only a blank.
    pub reasoning: bool,
    /// `think-tags`: its reasoning is inside the text, and must come back there.
    pub think_tags: bool,
    /// `no-options`: it has no `stream_options`, and counts tokens unasked or not at all.
    pub no_options: bool,
    /// `open-list`: it lists its models to anyone, so that is no test of a key.
    pub open_list: bool,
}

impl CatalogueEntry {
    /// The environment variables that may hold its key. The vendor's own name comes first.
    pub fn key_variables(&self) -> Vec<&'static str> {
        self.key_variables
            .map(|names| names.split(',').collect())
            .unwrap_or_default()
    }

    /// The members that make its models reason less, after it has `refused` so many other ways to say that.
    pub fn thinking_limit(&self, refused: usize) -> Option<serde_json::Value> {
        let wanted = self.thinking_limits.split(',').nth(refused)?;
        serde_json::from_str(THINKING_LIMITS.iter().find(|(name, _)| *name == wanted)?.1).ok()
    }

    pub fn key_variable(&self) -> Option<&'static str> {
        self.key_variables().first().copied()
    }
}

fn parse(line: &'static str) -> Option<CatalogueEntry> {
    let mut words = line.split_ascii_whitespace();
    let mut next = || words.next().map(|word| (word != "-").then_some(word));
    let (name, dialect, url, key_variables, model, thinking) =
        (next()??, next()??, next()?, next()?, next()?, next()?);
    let mut entry = CatalogueEntry {
        name,
        dialect,
        url,
        key_variables,
        needs_model: model == Some("!"),
        ..CatalogueEntry::default()
    };
    entry.model = model.filter(|_| !entry.needs_model);
    entry.thinking_limits = thinking.unwrap_or_default();
    for quirk in words {
        let flag = match quirk {
            "completion-tokens" => &mut entry.completion_tokens,
            "local" => &mut entry.local,
            "serial" => &mut entry.serial,
            "llama-server" => &mut entry.llama_server,
            "signed" => &mut entry.signed,
            "reasoning" => &mut entry.reasoning,
            "think-tags" => &mut entry.think_tags,
            "no-options" => &mut entry.no_options,
            "open-list" => &mut entry.open_list,
            _ => return None,
        };
        *flag = true;
    }
    Some(entry)
}

fn lines() -> impl Iterator<Item = &'static str> {
    TABLE.lines().filter(|line| !line.starts_with('#'))
}

pub fn all() -> Vec<CatalogueEntry> {
    lines().filter_map(parse).collect()
}

/// Letter case and punctuation make no difference, so `llama.cpp` and `Z.AI` are found.
pub fn find(name: &str) -> Option<CatalogueEntry> {
    let bare = |name: &str| name.replace(['.', '-', '_', ' '], "").to_lowercase();
    let name = bare(name);
    lines()
        .find(|line| {
            line.split(' ')
                .next()
                .is_some_and(|first| bare(first) == name)
        })
        .and_then(parse)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::net::address::Address;

    #[test]
    fn every_line_is_read_and_the_manual_agrees() {
        assert_eq!(all().len(), lines().count());
        let manual = include_str!("../../docs/reference/providers.md");
        for entry in all() {
            let row = manual
                .lines()
                .find(|row| row.starts_with(&format!("| `{}` |", entry.name)))
                .unwrap();
            for fact in entry
                .url
                .into_iter()
                .chain(entry.model)
                .chain(entry.key_variables())
            {
                assert!(row.contains(&format!("`{fact}`")), "{fact} is not in {row}");
            }
            if let Some(url) = entry.url {
                let address =
                    Address::parse(url, &[if entry.local { "http" } else { "https" }], "").unwrap();
                assert_eq!(
                    (address.to_string().as_str(), address.is_local()),
                    (url, entry.local)
                );
            }
            assert!(["openai", "anthropic", "gemini", "azure", "bedrock"].contains(&entry.dialect));
            assert_eq!(find(entry.name).unwrap().url, entry.url);
            assert!(
                (0..entry.thinking_limits.split_terminator(',').count())
                    .all(|at| entry.thinking_limit(at).is_some())
            );
        }
        assert_eq!(
            ["Z.AI", "llama.cpp", "LM Studio"].map(|name| find(name).unwrap().name),
            ["zai", "llamacpp", "lmstudio"]
        );
    }
}
