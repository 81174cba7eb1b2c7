//! The documents that `--json` prints where the library has no type for the whole, and the names of
//! all schemas.
//!
//! Each schema is derived from the type that is printed, so the two cannot drift apart. A new output
//! needs a type, a variant of [`SchemaName`], and a line in `tests/cli/json.rs`.

use gleaner_core::internal::{Settings, schemas};
use gleaner_core::{
    Boot, Error, Pin, Report, Restoration, Session, Shelf, ShelfEntry, Survivor, Undo,
};
use schemars::JsonSchema;
use serde::Serialize;

use crate::pass_record::PassFailure;
use crate::setup::offers::Offer;
use crate::setup::{Change, Direction};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum SchemaName {
    /// The config file
    Config,
    /// A plan or a receipt: scan, apply, remove, why, compact, watch and log RUN
    Report,
    /// A failure of any command
    Error,
    /// store boot
    Boot,
    /// doctor
    Doctor,
    /// log
    Log,
    /// pin PATH
    Pin,
    /// pin
    PinList,
    /// unpin
    Unpin,
    /// restore and session resume
    Restore,
    /// schema, without a name
    Schema,
    /// session start, add, heartbeat, pause and end
    Session,
    /// session list
    SessionList,
    /// config
    Settings,
    /// setup
    Setup,
    /// shelf
    Shelf,
    /// shelf drop
    ShelfDrop,
    /// store boot --survivors
    Survivors,
    /// completions and man
    Text,
    /// undo
    Undo,
}

impl SchemaName {
    pub fn schema(self) -> serde_json::Value {
        match self {
            Self::Config => schemas::config(),
            Self::Report => schemas::report(),
            Self::Error => schemas::of::<Failed>(),
            Self::Boot => schemas::of_fallible::<Boot>(),
            Self::Doctor => schemas::of_fallible::<gleaner_core::Diagnosis>(),
            Self::Log => schemas::of::<Log>(),
            Self::Pin => schemas::of::<Pinned>(),
            Self::PinList => schemas::of::<PinList>(),
            Self::Unpin => schemas::of::<Unpinned>(),
            Self::Restore => schemas::of_fallible::<Restoration>(),
            Self::Schema => schemas::of::<SchemaList>(),
            Self::Session => schemas::of::<Session>(),
            Self::SessionList => schemas::of::<SessionList>(),
            Self::Settings => schemas::of::<Settings>(),
            Self::Setup => schemas::of_fallible::<Setup>(),
            Self::Shelf => schemas::of::<Shelf>(),
            Self::ShelfDrop => schemas::of::<Dropped>(),
            Self::Survivors => schemas::of_fallible::<SurvivorList>(),
            Self::Text => schemas::of::<Text>(),
            Self::Undo => schemas::of_fallible::<Undo>(),
        }
    }
}

/// The version of this JSON.
#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
pub struct Version(u32);

pub const VERSION: Version = Version(1);

/// A command's result, and why it did not succeed if it did not.
#[derive(Serialize)]
pub struct WithError<'a, T> {
    #[serde(flatten)]
    pub result: &'a T,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<&'a Error>,
}

/// What a command prints when it fails.
#[derive(Serialize, JsonSchema)]
pub struct Failed {
    pub schema: Version,
    pub error: Error,
}

/// The past runs.
#[derive(Serialize, JsonSchema)]
pub struct Log<'a> {
    pub schema: Version,
    /// A receipt for each, the latest first, without the items that were kept.
    #[schemars(with = "Vec<Report>")]
    #[serde(serialize_with = "each_run")]
    pub runs: &'a gleaner_core::Gleaner,
    /// The latest failed pass, unless a good one has come since.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_pass_failure: Option<&'a PassFailure>,
}

/// Reads and writes one at a time, so that a long log takes no more memory than a short one.
fn each_run<S: serde::Serializer>(
    gleaner: &gleaner_core::Gleaner,
    serializer: S,
) -> std::result::Result<S::Ok, S::Error> {
    use serde::ser::{Error, SerializeSeq};
    let mut list = serializer.serialize_seq(None)?;
    for run in gleaner_core::internal::each_run(gleaner).map_err(S::Error::custom)?.1 {
        list.serialize_element(&run.map_err(S::Error::custom)?)?;
    }
    list.end()
}

/// The pin that was added.
#[derive(Serialize, JsonSchema)]
pub struct Pinned<'a> {
    pub schema: Version,
    pub pinned: &'a Pin,
}

/// All pins.
#[derive(Serialize, JsonSchema)]
pub struct PinList<'a> {
    pub schema: Version,
    pub pins: &'a [Pin],
}

/// The pin that was taken back.
#[derive(Serialize, JsonSchema)]
pub struct Unpinned<'a> {
    pub schema: Version,
    pub unpinned: &'a Pin,
}

/// The names that `gleaner schema` takes.
#[derive(Serialize, JsonSchema)]
pub struct SchemaList<'a> {
    pub schema: Version,
    pub names: &'a [String],
}

/// All sessions, the oldest first.
#[derive(Serialize, JsonSchema)]
pub struct SessionList<'a> {
    pub schema: Version,
    pub sessions: &'a [Session],
}

/// What `setup` would change, or has changed.
#[derive(Serialize, JsonSchema)]
pub struct Setup<'a> {
    pub schema: Version,
    pub mode: gleaner_core::Mode,
    pub direction: Direction,
    pub changes: &'a [Change],
    /// What the user still has to do, or should know.
    pub notes: &'a [String],
    /// The settings that the user could still switch on.
    pub offers: &'a [Offer],
    /// What the first pass would remove.
    pub first_pass: Option<&'a Report>,
}

/// What was deleted from the shelf.
#[derive(Serialize, JsonSchema)]
#[expect(clippy::struct_field_names, reason = "the names are the keys of the JSON")]
pub struct Dropped<'a> {
    pub schema: Version,
    /// The entry that was named. There is none with `--older-than`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dropped: Option<&'a ShelfEntry>,
    /// All that were deleted.
    pub entries: &'a [ShelfEntry],
}

/// What is left in a store.
#[derive(Serialize, JsonSchema)]
pub struct SurvivorList<'a> {
    pub schema: Version,
    /// The newest first.
    pub survivors: &'a [Survivor],
    /// The time ran out. What was due and could not be removed by then is among the survivors.
    pub timed_out: bool,
}

/// A generated file.
#[derive(Serialize, JsonSchema)]
pub struct Text<'a> {
    pub schema: Version,
    /// Empty if it was written into a folder.
    pub text: &'a str,
}
