//! `fleet`: asking the nodes on the broker.

use crate::base::message::Outcome;
use crate::channels::mqtt::{MqttSettings, Survey};
use crate::config::Home;
use crate::daemon::Failure;
use crate::daemon::settings::Settings;

/// It reads the `[mqtt]` section alone, so that a mistake elsewhere cannot hold up a stop.
pub fn fleet(home: &Home, survey: &Survey) -> Result<Outcome, Failure> {
    let (document, _) = Settings::document(home)?;
    Ok(survey.run(&MqttSettings::read(
        &document.root().section("mqtt")?,
        home,
    )?))
}
