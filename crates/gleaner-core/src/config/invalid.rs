//! What can be wrong with a value that has the right TOML type.

use crate::pattern::PatternError;

/// Most variants that have a text have the value as it is written.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Invalid {
    #[error(transparent)]
    Pattern(#[from] PatternError),
    #[error(transparent)]
    Amount(#[from] crate::model::Error),
    #[error("missing field `{0}`")]
    Missing(&'static str),
    /// The keys of a table do not go together. The text says how they have to.
    #[error("{0}")]
    Keys(&'static str),
    #[error("{0:?} would make every folder below it a tree: write * for each level")]
    PlaceAtAnyDepth(String),
    #[error("{0:?} does not say which level the entries are at: end it in a name or *")]
    EntriesAtAnyDepth(String),
    #[error("{0:?} is not a path inside the store's root")]
    OutsideTheStore(String),
    #[error("{0:?} must have {{stem}} or {{name}} once, and no wildcard")]
    Companion(String),
    #[error("{0:?} has an open quote")]
    OpenQuote(String),
    #[error("{0:?} names no program")]
    NoProgram(String),
    #[error("{0:?} is neither a program's name nor an absolute path")]
    RelativeProgram(String),
    #[error("{0:?} does not say which cache to prune: put {{path}} in it")]
    NoCachePath(String),
    #[error("an API's address looks like https://git.example.org/api/v1, with no password in it")]
    ApiAddress,
}

/// For a table that has `#[serde(remote = "Self")]` and a method `check`: reads it as derived, then checks it.
macro_rules! deserialize_checked {
    ($($name:ty),*) => {$(
        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let table = Self::deserialize(deserializer)?;
                table.check().map(|()| table).map_err(serde::de::Error::custom)
            }
        }
    )*};
}
pub(super) use deserialize_checked;
