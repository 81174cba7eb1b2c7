//! The `[cache]` tables of the config: where a package manager keeps what all projects share, and
//! its own command for pruning that.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;
use std::str::FromStr;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::evidence::Clues;
use super::invalid::Invalid;
use crate::model::schema_parts::OneOrMany;
use crate::model::text::quote;
use crate::model::units::TimeLimit;
use crate::pattern::strings::{deserialize_from_str, one_or_many};
use crate::pattern::{Choices, Patterns};

pub(crate) const BUILT_IN: &str = include_str!("caches.toml");

const PATH: &str = "{path}";
const SCRATCH: &str = "{scratch}";

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct SharedCache {
    /// The name of its tool, if that is not the table's.
    pub(crate) title: Option<String>,
    /// Each of these folders that exists is a cache.
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "OneOrMany")]
    pub(crate) at: Vec<Choices>,
    /// The names that the tool writes at the top of that folder. Without it, all are the tool's.
    #[serde(default)]
    pub(crate) own: Patterns,
    /// A folder is a cache only if one of these names is at its top.
    #[serde(default)]
    pub(crate) holding: Patterns,
    /// For a tool whose names people use too. Where a variable has chosen the folder, it is pruned only
    /// if one of these paths is in it, and nothing at its top but what `own` names.
    #[serde(default)]
    pub(crate) marks: Clues,
    /// Names at the top that projects run from. A cache that has one is not pruned.
    #[serde(default)]
    pub(crate) installed: Patterns,
    /// The command, with `{path}` for the cache. Of several, the first that is installed counts.
    #[serde(default, deserialize_with = "one_or_many")]
    #[schemars(with = "OneOrMany")]
    pub(crate) prune: Vec<Template>,
    /// What the command drops, in words.
    pub(crate) drops: Option<String>,
    /// The command drops all that no project has a hard link to.
    #[serde(default)]
    pub(crate) drops_unlinked: bool,
    /// The command spares what projects have hard links to, so a short disk runs it with no flag.
    #[serde(default)]
    pub(crate) prune_when_short: bool,
    /// The tool's command for emptying the cache. It is offered, and never run.
    #[schemars(with = "Option<String>")]
    pub(crate) empty: Option<Template>,
    /// The command leaves alone what `own` does not name.
    #[serde(default)]
    pub(crate) spares_others: bool,
    /// Set for the command, to keep it from waiting, asking or downloading.
    #[serde(default)]
    pub(crate) variables: BTreeMap<String, String>,
    /// A command that fails with one of these complaints is not the tool of this cache.
    #[serde(default, deserialize_with = "one_or_many")]
    #[schemars(with = "OneOrMany")]
    pub(crate) absent_if: Vec<String>,
    /// A command that has not finished by then is ended.
    #[serde(default = "half_an_hour")]
    pub(crate) timeout: TimeLimit,
    /// What the user can do about a cache that has no command.
    pub(crate) advice: Option<String>,
}

fn half_an_hour() -> TimeLimit {
    TimeLimit(Some(Duration::from_mins(30)))
}

/// A command line with placeholders. It is split into words first, so that no path can add one.
#[derive(Debug)]
pub(crate) struct Template {
    variables: Vec<(String, String)>,
    pub(crate) program: String,
    arguments: Vec<String>,
}

impl FromStr for Template {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let words = shlex::split(text).ok_or_else(|| Invalid::OpenQuote(text.into()))?;
        let assignment = |word: &String| {
            let (name, value) = word.split_once('=')?;
            let is_name = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
            (is_name && !name.is_empty()).then(|| (name.to_owned(), value.to_owned()))
        };
        let variables: Vec<_> = words.iter().map_while(assignment).collect();
        let [program, arguments @ ..] = &words[variables.len()..] else {
            return Err(Invalid::NoProgram(text.into()));
        };
        if program.contains('/') && !program.starts_with('/') {
            return Err(Invalid::RelativeProgram(program.clone()));
        }
        let template = Self { variables, program: program.clone(), arguments: arguments.into() };
        if !template.has(PATH) {
            return Err(Invalid::NoCachePath(text.into()));
        }
        Ok(template)
    }
}

deserialize_from_str!(Template);

impl Template {
    fn has(&self, placeholder: &str) -> bool {
        let values = self.variables.iter().map(|(_, value)| value);
        values.chain(&self.arguments).any(|word| word.contains(placeholder))
    }

    pub(crate) fn fill(&self, cache: &Path, scratch: &Path) -> PruneCommand {
        let fill = |word: &String| {
            let around_path = word.split(PATH).map(|part| {
                let parts: Vec<_> = part.split(SCRATCH).map(OsString::from).collect();
                parts.join(scratch.as_os_str())
            });
            around_path.collect::<Vec<_>>().join(cache.as_os_str())
        };
        PruneCommand {
            variables: self.variables.iter().map(|(name, its)| (name.clone(), fill(its))).collect(),
            program: self.program.clone(),
            arguments: self.arguments.iter().map(fill).collect(),
            needs_scratch: self.has(SCRATCH),
        }
    }
}

/// The command for one cache. It is shown as a shell would take it.
#[derive(Clone, Debug)]
pub(crate) struct PruneCommand {
    pub(crate) variables: Vec<(String, OsString)>,
    pub(crate) program: String,
    pub(crate) arguments: Vec<OsString>,
    pub(crate) needs_scratch: bool,
}

impl std::fmt::Display for PruneCommand {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        for (name, value) in &self.variables {
            write!(f, "{name}={} ", quote(value))?;
        }
        f.write_str(&quote(&self.program))?;
        self.arguments.iter().try_for_each(|word| write!(f, " {}", quote(word)))
    }
}
