//! One way in which a folder is not what was noted, and the words for it.

use std::collections::BTreeMap;
use std::fmt;

use crate::model::text::inert;

/// A sentence names this many differences, and counts the rest.
const MOST_NAMED: usize = 12;

/// A value is a version or a setting. It is empty for what is merely there or not.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Difference {
    Missing { name: String, was: String },
    Changed { name: String, was: String, is: String },
    Added { name: String, is: String },
}

impl Difference {
    /// Something that has no value is not there.
    pub(super) fn missing(name: impl Into<String>) -> Self {
        Self::Missing { name: name.into(), was: String::new() }
    }

    pub(super) fn between(
        noted: &BTreeMap<String, String>,
        now: &BTreeMap<String, String>,
    ) -> Vec<Self> {
        let lost = noted.iter().filter_map(|(name, was)| {
            let (name, was) = (name.clone(), was.clone());
            match now.get(&name) {
                None => Some(Self::Missing { name, was }),
                Some(is) => (*is != was).then(|| Self::Changed { name, was, is: is.clone() }),
            }
        });
        let added = now.iter().filter(|(name, _)| !noted.contains_key(*name));
        lost.chain(added.map(|(name, is)| Self::Added { name: name.clone(), is: is.clone() }))
            .collect()
    }

    pub(super) fn name(&self) -> &str {
        let (Self::Missing { name, .. } | Self::Changed { name, .. } | Self::Added { name, .. }) =
            self;
        name
    }

    pub(super) fn is_loss(&self) -> bool {
        matches!(self, Self::Missing { .. })
    }

    pub(super) fn is_addition(&self) -> bool {
        matches!(self, Self::Added { .. })
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let with = |name: &str, value: &str| format!("{name} {value}").trim_end().to_owned();
        let shown = |value: &'_ str| if value.is_empty() { "empty" } else { value }.to_owned();
        f.write_str(&inert(match self {
            Self::Missing { name, was } => format!("{} is missing", with(name, was)),
            Self::Changed { name, was, is } => {
                format!("{name} was {} and is {}", shown(was), shown(is))
            }
            Self::Added { name, is } => format!("{} was not there before", with(name, is)),
        }))
    }
}

pub(crate) fn summary(differences: &[Difference]) -> String {
    let mut named: Vec<_> = differences.iter().take(MOST_NAMED).map(ToString::to_string).collect();
    if differences.len() > MOST_NAMED {
        named.push(format!("and {} more", differences.len() - MOST_NAMED));
    }
    named.join("; ")
}
