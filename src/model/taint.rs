//! A taint on a node.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_with::rust::double_option;

use super::effect::Effect;
use super::key::Key;
use super::lenient;
use super::text::Text;

/// Serializes exactly as the API server does, because the guarded write sends the taints that
/// it last saw as a precondition.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Taint {
    #[serde(deserialize_with = "lenient::text")]
    pub key: Text,
    #[serde(
        default,
        deserialize_with = "lenient::text",
        skip_serializing_if = "str::is_empty"
    )]
    pub value: Text,
    pub effect: Effect,
    /// `Some(None)` is Go's zero time, which the server writes as null.
    #[serde(
        default,
        skip_serializing_if = "Option::is_none",
        with = "double_option"
    )]
    pub time_added: Option<Option<Text>>,
}

impl Taint {
    pub fn new(key: impl Into<Text>, value: impl Into<Text>, effect: Effect) -> Self {
        Self {
            key: key.into(),
            value: value.into(),
            effect,
            time_added: None,
        }
    }

    /// Parses kubectl's syntax: `key=value:Effect` or `key:Effect`.
    pub fn parse(text: &str) -> Option<Self> {
        let (pair, effect) = text.rsplit_once(':')?;
        let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
        Some(Self::new(key, value, Effect::parse(effect)?))
    }

    /// The taint's key and effect, without its value.
    pub fn identity(&self) -> Key {
        Key::Taint(self.key.clone(), self.effect)
    }
}

impl fmt::Display for Taint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.identity().with_value(&self.value))
    }
}
