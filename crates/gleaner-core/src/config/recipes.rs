//! The parts of an output's rule that rebuild it as it was.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::manifest::Words;
use crate::pattern::Patterns;
use crate::pattern::strings::one_or_many;

/// The code that understands one kind of output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Reader {
    Node,
    Python,
    Cargo,
    Cmake,
    Dotnet,
}

/// Takes the place of a rule's plain commands.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Recipe {
    /// It applies only if the lockfile that was found is one of these.
    #[serde(default)]
    pub(crate) lockfile: Patterns,
    /// It applies only if each of these has a value.
    #[serde(default, deserialize_with = "one_or_many")]
    #[schemars(with = "Patterns")]
    pub(crate) when: Vec<String>,
    pub(crate) run: Vec<Words>,
    #[serde(default)]
    pub(crate) env: BTreeMap<String, String>,
    /// The name of one of the rule's fix-ups.
    #[serde(rename = "mend")]
    pub(crate) fix_up: Option<String>,
}

/// A command for what a recipe left different. It may fail: the comparison has the last word.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct FixUp {
    /// It runs only if this has values. If it fails for all at once, it is run for each.
    pub(crate) each: String,
    pub(crate) run: Words,
}
