//! What a profile says of resuming its agent's conversations, so that none is stranded when its tree goes.
//!
//! Every path here is relative to the agent's `home`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::strings::one_or_many;
use crate::model::schema_parts::OneOrMany;

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Resume {
    /// Where a conversation records its folder, if its start hook may be told another.
    pub(crate) folder: Option<RecordedFolder>,
    /// How its model can move into a tree that came back too late for the agent itself.
    pub(crate) enter: Option<String>,
    /// If its hook cannot run without the tree: how to tell that it has a conversation for one. A note
    /// is then left when that tree goes.
    pub(crate) conversations: Option<Conversations>,
    /// Also leave an empty folder at the tree's path, in which its hook can run.
    pub(crate) empty_folder: bool,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct RecordedFolder {
    /// A file of JSON lines, or of YAML. `{id}` is the conversation's id, and a `*` is any one folder.
    pub(crate) file: String,
    /// The key at its top level that names the folder. Of JSON lines, the last that has it counts.
    pub(crate) key: String,
    /// Only the JSON lines that have these values count.
    #[serde(default)]
    pub(crate) when: BTreeMap<String, String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(tag = "form", rename_all = "kebab-case", deny_unknown_fields)]
pub(crate) enum Conversations {
    /// The threads in Codex's database.
    CodexThreads,
    /// `at` has a folder for each project, whose file `marker` holds the project's path. Its
    /// conversations are in the folder `holding`.
    Marked { at: String, marker: String, holding: String },
    /// The same, but each folder is named after that path, with its punctuation changed. `at` may
    /// be several folders, and without `holding` the conversations lie in the project's own.
    Named {
        #[serde(deserialize_with = "one_or_many")]
        #[schemars(with = "OneOrMany")]
        at: Vec<String>,
        #[serde(default)]
        holding: String,
    },
}
