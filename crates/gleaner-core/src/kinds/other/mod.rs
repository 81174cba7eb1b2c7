//! Whatever lies in an agent's folders or in a temp folder, and in no other item.
//!
//! Such bytes never go, unless they are [scraps](super::scraps). They are items so that a leak which no profile knows still shows. Each byte is in
//! exactly one item, so an item's size leaves out the items that lie inside it.

mod elsewhere;
mod split;
mod survey;
mod walk;

use std::path::PathBuf;
use std::time::SystemTime;

use gleaner_fs::Usage;

pub(crate) use split::MANY;

use crate::model::{Reason, Verdict};

/// The facts of one item.
pub(crate) struct OtherFacts {
    pub(crate) path: PathBuf,
    pub(crate) usage: Usage,
    pub(crate) modified: Option<SystemTime>,
    /// That no rule covers it.
    reason: Reason,
    /// That a part of it could not be read.
    doubt: Option<Reason>,
}

impl OtherFacts {
    pub(crate) fn verdict(&self) -> Verdict {
        Verdict::keep_for(self.reason.hold(), self.doubt.iter().map(Reason::hold).collect())
    }
}
