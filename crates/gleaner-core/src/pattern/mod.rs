//! The small languages in which the config, and other tools' files, name things.
//!
//! | Type | Names | Example |
//! |---|---|---|
//! | [`NameGlob`] | one file or folder | `*.log` |
//! | [`PathPattern`] | paths below a folder, which an [`Expander`] finds on the disk | `projects/*/logs/` |
//! | [`Location`] | the folder at which a path starts, and the rest of it | `{cache}/app` |
//! | [`Patterns`] | what lies in a folder, as `.gitignore` does | `["*.key", "/notes/"]` |
//! | [`KeepPattern`] | paths that never go | `~/code/demo/**` |
//! | [`DottedKey`] | values in a JSON or TOML document | `projects.*.servers` |
//!
//! Matching is case-sensitive, and a name always matches itself, even if it has brackets in it.

mod keep;
mod key;
mod list;
mod location;
mod name;
mod path;
pub(crate) mod strings;

pub(crate) use keep::{KeepPattern, KeepSetting};
pub(crate) use key::DottedKey;
pub(crate) use list::{BranchPatterns, Patterns};
pub(crate) use location::{Choices, Location, Start};
pub(crate) use name::{NameGlob, glob, glob_with_forms, has_wildcard};
pub(crate) use path::{Expander, Hidden, Links, Match, PathPattern};

/// Why a text is no pattern or location. Most variants have that text.
#[derive(Debug, thiserror::Error)]
pub(crate) enum PatternError {
    #[error(transparent)]
    Glob(#[from] globset::Error),
    #[error("a pattern may have {most} bytes, and this has {0}", most = name::LONGEST_PATTERN)]
    TooLong(usize),
    #[error("the pattern is too complicated")]
    TooComplicated,
    #[error("{0:?} has too many name forms in one name")]
    TooManyForms(String),
    #[error("the path is empty")]
    Empty,
    #[error("{0:?} is a relative path: start it with / or ~/")]
    Relative(String),
    #[error("{0:?} ends in a space")]
    TrailingSpace(String),
    #[error("{0:?} names no variable: write it like $NAME/folder")]
    NoVariable(String),
    #[error("{0} is none of {{temp}}, {{cache}}, {{config}}, {{data}} and {{state}}")]
    UnknownStart(String),
    #[error("{0:?} names nothing inside a folder")]
    NotInside(String),
    #[error("{0:?} has no fixed depth: write * for each level")]
    NoFixedDepth(String),
}
