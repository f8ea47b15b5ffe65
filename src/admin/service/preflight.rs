//! Whether the config would work as the service will see it: perhaps on another board, and without the shell's variables.

use super::system::TargetSystem;
use crate::config::{ConfigError, Document, Home};
use crate::daemon::CONFIG;
use crate::daemon::settings::Settings;
use crate::hardware::boards::Board;
use crate::providers;

pub fn check_config(system: &TargetSystem, home: &Home) -> Result<(), ConfigError> {
    let Err(error) = Settings::load(home) else {
        return Ok(());
    };
    let (mut document, _) = Settings::document(home)?;
    let is_board_unknown = !system.is_this_machine()
        && document
            .root()
            .word("board")?
            .is_none_or(|board| board == "auto");
    // An image will detect its board when it boots, so here it is enough that the config suits some board.
    let suits = |board: &str| {
        document
            .override_from(
                [("PINWARD_BOARD".into(), board.into())].into_iter(),
                &["board"],
            )
            .is_ok()
            && Settings::check(&document, home).is_ok()
    };
    if is_board_unknown && Board::names().into_iter().any(suits) {
        Ok(())
    } else {
        Err(error)
    }
}

/// A warning for each provider whose key is in this shell's variables alone.
pub fn keys_only_in_shell(system: &TargetSystem, home: &Home) -> Vec<String> {
    let Ok(Some(document)) = Document::load(&home.file(CONFIG)) else {
        return Vec::new();
    };
    let file = system.environment_file();
    let lines = std::fs::read_to_string(&file).unwrap_or_default();
    let is_in_file = |name: &str| {
        lines.lines().any(|line| {
            line.trim_start()
                .trim_start_matches("export ")
                .starts_with(&format!("{name}="))
        })
    };
    let mut warnings = Vec::new();
    for (index, keys) in document
        .root()
        .sections("providers")
        .unwrap_or_default()
        .iter()
        .enumerate()
    {
        let vendor =
            providers::catalogue_entry(&keys.word("name").ok().flatten().unwrap_or_default())
                .unwrap_or_default();
        let name = vendor.name;
        let own = format!("PINWARD_PROVIDERS__{index}__API_KEY");
        let login = (name == "bedrock").then_some("AWS_SECRET_ACCESS_KEY");
        let mut names = [own.as_str()]
            .into_iter()
            .chain(vendor.key_variables())
            .chain(login)
            .chain((index == 0).then_some("PINWARD_API_KEY"));
        if !["api_key", "api_keys", "secret_access_key"]
            .iter()
            .any(|key| keys.has(key))
            && !names.clone().any(is_in_file)
            && let Some(variable) =
                names.find(|name| std::env::var_os(name).is_some_and(|key| !key.is_empty()))
        {
            warnings.push(format!(
                "Warning: the key for {name} is only in this shell, which the service does not see. \
                 Put {variable}=... in {}, with mode 600, and install again.",
                file.display()
            ));
        }
    }
    warnings
}
