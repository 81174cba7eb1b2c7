//! Files that a tool writes into a tree. The name says only where to look: the content is the proof
//! that nothing of the user's is in one. Whatever cannot be read is no proof.

use std::path::Path;
use std::str::FromStr;

use gleaner_fs::{Entry, FileKind, MoreMetadata};
use globset::GlobMatcher;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::go_programs;
use crate::pattern::strings::deserialize_from_str;
use crate::pattern::{PatternError, Patterns, glob_with_forms};

const TEXT_LIMIT: u64 = 16 << 20;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ToolFile {
    /// Where its tool writes it.
    at: Patterns,
    /// What must be in the file for it to be the tool's alone.
    content: ToolContent,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum ToolContent {
    Empty,
    /// Each of its lines is blank, or matches one of these.
    Lines(#[schemars(with = "Vec<String>")] Vec<LineGlob>),
    /// It has this text, which only its tool writes.
    Has(String),
    /// It is JSON, and the main checkout's file has every value in it.
    PartOfMain,
    /// Go has built it from a package of the tree.
    GoProgram,
}

#[derive(Debug)]
struct LineGlob(globset::Glob);

impl FromStr for LineGlob {
    type Err = PatternError;

    fn from_str(text: &str) -> Result<Self, PatternError> {
        glob_with_forms(text).map(Self)
    }
}

deserialize_from_str!(LineGlob);

pub(crate) enum Proven {
    /// With the bytes that were read, which undo is to bring back.
    Text(Vec<u8>),
    /// A build makes it again.
    Product,
}

impl ToolFile {
    /// For a `file` in `tree` that git does not track. `mains` are the checkouts that outlive the tree.
    pub(crate) fn prove(&self, tree: &Path, file: &Path, mains: &[&Path]) -> Option<Proven> {
        let (folder, path) = (file.parent()?, tree.join(file));
        let entry = Entry { name: file.file_name()?, kind: FileKind::File };
        self.at.matches(folder, folder.iter().count(), entry).then_some(())?;
        let found = path.symlink_metadata().ok().filter(std::fs::Metadata::is_file)?;
        let read = |file: &Path| gleaner_fs::read_bounded(file, TEXT_LIMIT).ok();
        let if_text = |is_its_own: &dyn Fn(&str) -> bool| {
            read(&path).filter(|it| str::from_utf8(it).is_ok_and(is_its_own)).map(Proven::Text)
        };
        match &self.content {
            ToolContent::Empty => if_text(&str::is_empty),
            ToolContent::Lines(forms) => if_text(&|text| {
                let forms: Vec<GlobMatcher> =
                    forms.iter().map(|it| it.0.compile_matcher()).collect();
                let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
                lines.all(|line| forms.iter().any(|form| form.is_match(line)))
            }),
            ToolContent::Has(mark) => if_text(&|text| text.contains(mark)),
            ToolContent::PartOfMain => if_text(&|text| {
                let outside =
                    mains.iter().filter_map(|it| gleaner_fs::real_path(it.join(file)).ok());
                let mut theirs = (outside.filter(|theirs| !theirs.starts_with(tree)))
                    .filter_map(|theirs| serde_json::from_slice(&read(&theirs)?).ok());
                serde_json::from_str(text).is_ok_and(|own| theirs.any(|all| is_part(&own, &all)))
            }),
            ToolContent::GoProgram => (found.mode() & 0o100 != 0
                && go_programs::is_built_in(tree, &path))
            .then_some(Proven::Product),
        }
    }
}

fn is_part(part: &Value, whole: &Value) -> bool {
    match (part, whole) {
        (Value::Object(part), Value::Object(_)) => {
            part.iter().all(|(key, value)| is_part(value, &whole[key]))
        }
        (Value::Array(part), Value::Array(whole)) => part.iter().all(|value| whole.contains(value)),
        (Value::Array(part), Value::Null) => part.is_empty(),
        _ => part == whole,
    }
}
