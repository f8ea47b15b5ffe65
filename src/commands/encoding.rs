//! A whole command as JSON, for the control socket and for stored approvals: `"Stop"`, or
//! `{"Set": {"device": "pump", "value": "on"}}`.

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value as Json;

use super::{Command, TABLE};
use crate::base::message::Arguments;

impl Command {
    pub fn to_json(&self) -> Json {
        let spec = self.spec();
        if spec.arguments.is_empty() {
            return spec.name.into();
        }
        Json::from_iter([(spec.name, self.arguments())])
    }

    /// `None` for anything that [`Self::to_json`] would not write.
    pub fn from_json(json: &Json) -> Option<Self> {
        let none = Arguments::new();
        let (name, arguments) = match json {
            Json::String(name) => (name, &none),
            Json::Object(object) if object.len() == 1 => {
                let (name, arguments) = object.iter().next()?;
                (name, arguments.as_object()?)
            }
            _ => return None,
        };
        let spec = TABLE.iter().find(|spec| spec.name == name)?;
        // An argument from a newer version must not be ignored: it may be the one that ends a run.
        let is_declared = |key: &String| spec.arguments.iter().any(|argument| argument.name == key);
        if !arguments.keys().all(is_declared) {
            return None;
        }
        Self::from_arguments(spec, arguments).ok()
    }
}

impl Serialize for Command {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_json().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Command {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let command = Self::from_json(&Json::deserialize(deserializer)?);
        command.ok_or_else(|| D::Error::custom("no such command"))
    }
}
