//! A file in which commands that run without a daemon tell each other which providers have timed out. Without it, each
//! command would wait out the same timeout.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Map, Value as Json, json};

use crate::base::clock::Timestamp;
use crate::base::files;

/// An older timeout is forgotten.
const KEPT_FOR: Duration = Duration::from_secs(600);

/// The path of a JSON object that has the [`Timestamp`] of each URL's last timeout.
pub struct HangsFile(pub PathBuf);

impl HangsFile {
    /// How long ago the provider at `url` timed out, if it did so lately.
    pub fn age(&self, url: &str) -> Option<Duration> {
        recent_age(self.read().get(url)?)
    }

    /// Notes that the provider at `url` has just timed out, or that it has not.
    pub fn record(&self, url: &str, timed_out: bool) {
        let mut hangs = self.read();
        hangs.retain(|other, timestamp| other != url && recent_age(timestamp).is_some());
        if timed_out {
            hangs.insert(url.into(), json!(Timestamp::now()));
        }
        // Losing this costs the next command one timeout, and no more.
        let _ = files::update(&self.0, Json::Object(hangs).to_string().as_bytes());
    }

    /// A map of timestamps would be plainer, but each type of map adds several kB to the binary.
    fn read(&self) -> Map<String, Json> {
        match serde_json::from_slice(&files::read(&self.0).unwrap_or_default()) {
            Ok(Json::Object(hangs)) => hangs,
            _ => Map::new(),
        }
    }
}

fn recent_age(timestamp: &Json) -> Option<Duration> {
    let timestamp: Timestamp = serde_json::from_slice(timestamp.to_string().as_bytes()).ok()?;
    Some(timestamp.age()).filter(|age| *age < KEPT_FOR)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timeout_is_kept_until_it_is_old_or_its_provider_answers() {
        let folder = tempfile::tempdir().unwrap();
        let hangs = HangsFile(folder.path().join("hangs.json"));
        let old = r#"{"http://old": {"boot": "earlier", "at": 0, "unix": 0}}"#;
        std::fs::write(&hangs.0, old).unwrap();
        assert_eq!(hangs.age("http://old"), None);
        hangs.record("http://one", true);
        hangs.record("http://other", true);
        hangs.record("http://other", false);
        assert!(hangs.age("http://one").is_some());
        assert_eq!(hangs.read().keys().collect::<Vec<_>>(), ["http://one"]);
    }
}
