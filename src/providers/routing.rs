//! `[[routes]]` and `[usage]`, and what a choice like `hint:fast` or `groq/some-model` stands for.

use super::settings::{MOST_TOKENS, check_model, missing};
use super::{HINT, ProviderSettings, catalogue};
use crate::base::text::{quoted, suggest};
use crate::base::zone::Zone;
use crate::config::{ConfigError, Section};

/// The limit, in bytes, on the name of a model that the config does not list.
pub const LONGEST_MODEL: usize = 200;

/// A provider's index in the config, and one of its models. With no model, it stands for all the models that the config
/// lists for that provider.
pub type ModelPick = (usize, Option<String>);

/// The config's `[[routes]]` and its shared daily cap.
#[derive(Clone)]
pub struct Routing {
    /// Each route's name, like `hint:fast`, and its model. Routes that share a name are tried in order.
    routes: Vec<(String, ModelPick)>,
    /// The cap for all the providers that are not local, together.
    pub(super) daily_tokens: Option<usize>,
    /// The counts start anew at midnight in this zone.
    pub(super) zone: Zone,
}

/// The models that a choice like `hint:fast` or `groq/some-model` stands for.
pub struct ModelChoice {
    pub(super) picks: Vec<ModelPick>,
    /// How to write it so that it keeps its meaning when the providers change places.
    pub name: String,
    /// The config names it, so the owner has agreed to what it costs.
    pub is_listed: bool,
}

/// Why a person's choice of model names nothing.
pub enum ChoiceError {
    /// No route has this hint. `known` lists the hints that have one.
    NoRoute {
        hint: String,
        known: Vec<String>,
    },
    /// The catalogue has this provider, and the config does not. `known` lists the config's.
    UnknownProvider {
        id: String,
        known: Vec<String>,
    },
    NoProviders,
    EmptyModel,
    /// A hint stands where a model's name belongs, as in `groq/hint:fast`.
    HintAsModel,
    /// The model's name is over [`LONGEST_MODEL`], or has a control code.
    UnusableModel,
}

fn index_of(providers: &[ProviderSettings], id: &str) -> Option<usize> {
    providers
        .iter()
        .position(|provider| provider.id.eq_ignore_ascii_case(id))
}

/// The mistake of a route that names an unknown provider.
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
            let index = keys.parsed("provider", |id| {
                index_of(providers, id).ok_or(not_configured(providers, id))
            })?;
            let index = index
                .or((providers.len() == 1).then_some(0))
                .ok_or_else(|| missing(&keys, "provider", "groq"))?;
            routes.push((
                format!("{HINT}{hint}"),
                (index, keys.parsed("model", check_model)?),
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
        let mut add = |name: String| {
            if !names.contains(&name) {
                names.push(name);
            }
        };
        self.routes.iter().for_each(|(hint, _)| add(hint.clone()));
        for (index, provider) in providers.iter().enumerate() {
            add(provider.id.clone());
            self.models_of(index, provider)
                .for_each(|model| add(format!("{}/{model}", provider.id)));
        }
        names
    }

    fn models_of<'a>(
        &'a self,
        index: usize,
        provider: &'a ProviderSettings,
    ) -> impl Iterator<Item = &'a String> {
        let routed = self
            .routes
            .iter()
            .filter(move |(_, pick)| pick.0 == index)
            .flat_map(|(_, pick)| &pick.1);
        provider.models.iter().chain(routed)
    }

    /// Finds what `text` stands for. It is one of `hint:NAME`, `PROVIDER`, `PROVIDER/MODEL` and `MODEL`. A bare model
    /// belongs to the provider that lists it, or else to the first. A hint may be written without `hint:`, unless a
    /// provider or a listed model has the same name.
    pub fn resolve(
        &self,
        providers: &[ProviderSettings],
        text: &str,
    ) -> Result<ModelChoice, ChoiceError> {
        let (text, lower) = (text.trim(), text.trim().to_lowercase());
        if lower.starts_with(HINT) {
            let picks: Vec<ModelPick> = self
                .routes
                .iter()
                .filter(|it| it.0 == lower)
                .map(|it| it.1.clone())
                .collect();
            if picks.is_empty() {
                let known = self.routes.iter().map(|(hint, _)| hint.clone()).collect();
                return Err(ChoiceError::NoRoute {
                    hint: text.into(),
                    known,
                });
            }
            return Ok(ModelChoice {
                picks,
                name: lower,
                is_listed: true,
            });
        }
        if let Some(index) = index_of(providers, text) {
            return Ok(ModelChoice {
                picks: vec![(index, None)],
                name: lower,
                is_listed: true,
            });
        }
        let lists = |index: usize, model: &str| {
            providers
                .get(index)
                .is_some_and(|provider| self.models_of(index, provider).any(|own| own == model))
        };
        let hint = format!("{HINT}{lower}");
        if self.routes.iter().any(|route| route.0 == hint)
            && !(0..providers.len()).any(|index| lists(index, text))
        {
            return self.resolve(providers, &hint);
        }
        let (head, tail) = text.split_once('/').unwrap_or((text, ""));
        // A router's own models are named like `anthropic/claude`, and there the vendor need not be configured.
        let is_routers = !tail.is_empty()
            && providers
                .first()
                .is_some_and(|it| it.models.iter().any(|it| it.contains('/')));
        let (index, model) = match (
            index_of(providers, head),
            (0..providers.len()).find(|at| lists(*at, text)),
        ) {
            (Some(index), _) if lists(index, tail) => (index, tail),
            (_, Some(index)) => (index, text),
            (Some(index), None) => (index, tail),
            _ if catalogue::find(head).is_some() && !is_routers => {
                let known = providers.iter().map(|it| it.id.clone()).collect();
                return Err(ChoiceError::UnknownProvider {
                    id: head.into(),
                    known,
                });
            }
            _ => (0, text),
        };
        let provider = providers.get(index).ok_or(ChoiceError::NoProviders)?;
        let is_listed = lists(index, model);
        let model = match model.trim() {
            "" => return Err(ChoiceError::EmptyModel),
            name if name.starts_with(HINT) => return Err(ChoiceError::HintAsModel),
            name => name.to_string(),
        };
        // It comes from a chat, and goes into the database, the log and replies.
        if !is_listed && (model.len() > LONGEST_MODEL || model.contains(char::is_control)) {
            return Err(ChoiceError::UnusableModel);
        }
        Ok(ModelChoice {
            name: format!("{}/{model}", provider.id),
            is_listed,
            picks: vec![(index, Some(model))],
        })
    }
}
