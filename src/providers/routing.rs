//! `[[routes]]` and `[usage]`, and what a choice like `hint:fast` or `groq/some-model` stands for.

use super::settings::missing;
use super::{ProviderSettings, catalogue};
use crate::base::text::{quoted, suggest};
use crate::base::zone::Zone;
use crate::config::{ConfigError, Section};

pub const HINT: &str = "hint:";
const LONGEST_MODEL: usize = 200;
pub(super) const MOST_TOKENS: usize = 2_000_000_000;

/// A provider's place in the config, and a model. With no model, it is that provider's own chain.
pub type Pick = (usize, Option<String>);

#[derive(Clone)]
pub struct Routing {
    /// Each with its `hint:`. Those that share a hint are tried in order.
    routes: Vec<(String, Pick)>,
    /// For all the providers that are not local, together.
    pub(super) daily_tokens: Option<usize>,
    /// Whose midnight ends a day.
    pub(super) zone: Zone,
}

pub struct Choice {
    pub(super) picks: Vec<Pick>,
    /// How to write it so that it keeps its meaning when the providers change places.
    pub name: String,
    /// The config names it, so the owner has agreed to what it costs.
    pub is_listed: bool,
}

pub(super) fn check_model(name: &str) -> Result<String, String> {
    match name.trim() {
        "" => Err("the model's name is empty; `pinward models` lists the names".into()),
        name if name.starts_with(HINT) => {
            Err("a hint is no model's name; give the hint a [[routes]] entry".into())
        }
        _ => Ok(name.into()),
    }
}

fn place_of(providers: &[ProviderSettings], id: &str) -> Option<usize> {
    providers
        .iter()
        .position(|provider| provider.id.eq_ignore_ascii_case(id))
}

fn not_configured(providers: &[ProviderSettings], id: &str) -> String {
    let ids: Vec<&str> = providers
        .iter()
        .map(|provider| provider.id.as_str())
        .collect();
    let remedy = if ids.is_empty() {
        "add a [[providers]] entry".into()
    } else {
        suggest(id, &ids)
    };
    format!(
        "{} is not among the configured providers; {remedy}",
        quoted(id)
    )
}

impl Routing {
    pub fn read(
        root: &Section,
        providers: &[ProviderSettings],
        zone: Zone,
    ) -> Result<Self, ConfigError> {
        let mut routes = Vec::new();
        for keys in root.sections("routes")? {
            keys.allow(&["hint", "provider", "model"])?;
            let hint = keys
                .word("hint")?
                .ok_or_else(|| missing(&keys, "hint", "fast"))?
                .to_lowercase();
            let hint = hint.trim_start_matches(HINT);
            if hint.is_empty() || hint.contains(char::is_whitespace) {
                return Err(keys.error("hint", "must be one word, like \"fast\""));
            }
            let place = keys.parsed("provider", |id| {
                place_of(providers, id).ok_or(not_configured(providers, id))
            })?;
            let place = place
                .or((providers.len() == 1).then_some(0))
                .ok_or_else(|| missing(&keys, "provider", "groq"))?;
            routes.push((
                format!("{HINT}{hint}"),
                (place, keys.parsed("model", check_model)?),
            ));
        }
        let usage = root.section("usage")?;
        usage.allow(&["daily_tokens"])?;
        Ok(Self {
            routes,
            daily_tokens: usage.count("daily_tokens", 0, MOST_TOKENS)?,
            zone,
        })
    }

    /// Every choice that the config names.
    pub(super) fn listed(&self, providers: &[ProviderSettings]) -> Vec<String> {
        let mut names: Vec<String> = Vec::new();
        let mut add = |name: String| names.extend((!names.contains(&name)).then_some(name));
        self.routes.iter().for_each(|(hint, _)| add(hint.clone()));
        for (place, provider) in providers.iter().enumerate() {
            add(provider.id.clone());
            self.models_of(place, provider)
                .for_each(|model| add(format!("{}/{model}", provider.id)));
        }
        names
    }

    fn models_of<'a>(
        &'a self,
        place: usize,
        provider: &'a ProviderSettings,
    ) -> impl Iterator<Item = &'a String> {
        let routed = self
            .routes
            .iter()
            .filter(move |(_, pick)| pick.0 == place)
            .flat_map(|(_, pick)| &pick.1);
        provider.models.iter().chain(routed)
    }

    /// `text` is `hint:NAME`, `PROVIDER`, `PROVIDER/MODEL`, or `MODEL`: of the provider that lists it, else of the first.
    /// A hint's bare name does too, unless a provider or a listed model has it.
    pub fn resolve(&self, providers: &[ProviderSettings], text: &str) -> Result<Choice, String> {
        let (text, lower) = (text.trim(), text.trim().to_lowercase());
        if lower.starts_with(HINT) {
            let picks: Vec<Pick> = self
                .routes
                .iter()
                .filter(|it| it.0 == lower)
                .map(|it| it.1.clone())
                .collect();
            let hints: Vec<&str> = self.routes.iter().map(|(hint, _)| hint.as_str()).collect();
            return match (picks.is_empty(), hints.is_empty()) {
                (false, _) => Ok(Choice {
                    picks,
                    name: lower,
                    is_listed: true,
                }),
                (_, false) => Err(format!(
                    "{} has no route; {}",
                    quoted(text),
                    suggest(&lower, &hints)
                )),
                (_, true) => Err(format!(
                    "{} has no route; add a [[routes]] entry to the config",
                    quoted(text)
                )),
            };
        }
        if let Some(place) = place_of(providers, text) {
            return Ok(Choice {
                picks: vec![(place, None)],
                name: lower,
                is_listed: true,
            });
        }
        let lists = |place: usize, model: &str| {
            providers
                .get(place)
                .is_some_and(|provider| self.models_of(place, provider).any(|own| own == model))
        };
        let hint = format!("{HINT}{lower}");
        if self.routes.iter().any(|route| route.0 == hint)
            && !(0..providers.len()).any(|place| lists(place, text))
        {
            return self.resolve(providers, &hint);
        }
        let (head, tail) = text.split_once('/').unwrap_or((text, ""));
        // A router's own models are named like `anthropic/claude`, and there the vendor need not be configured.
        let is_routers = !tail.is_empty()
            && providers
                .first()
                .is_some_and(|it| it.models.iter().any(|it| it.contains('/')));
        let (place, model) = match (
            place_of(providers, head),
            (0..providers.len()).find(|at| lists(*at, text)),
        ) {
            (Some(place), _) if lists(place, tail) => (place, tail),
            (_, Some(place)) => (place, text),
            (Some(place), None) => (place, tail),
            _ if catalogue::find(head).is_some() && !is_routers => {
                return Err(not_configured(providers, head));
            }
            _ => (0, text),
        };
        let provider = providers
            .get(place)
            .ok_or("no model is set up; add a [[providers]] entry to the config")?;
        let (model, is_listed) = (check_model(model)?, lists(place, model));
        // It comes from a chat, and goes into the database, the log and replies.
        if !is_listed && (model.len() > LONGEST_MODEL || model.contains(char::is_control)) {
            return Err(format!(
                "a model's name is one line of up to {LONGEST_MODEL} bytes; `pinward models` lists them"
            ));
        }
        Ok(Choice {
            name: format!("{}/{model}", provider.id),
            is_listed,
            picks: vec![(place, Some(model))],
        })
    }
}
