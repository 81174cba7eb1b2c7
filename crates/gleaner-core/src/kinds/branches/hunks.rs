//! Whether one version of a file *has* a change: it is exactly as the change left it, or it differs from
//! what the change began with by every one of the change's hunks, at the same lines and to the byte.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::rc::Rc;

use imara_diff::{Algorithm, Diff, InternedInput};
use memchr::memmem::Finder;

use crate::git::content::{Mode, Stored};
use crate::git::history::Change;
use crate::git::objects::Objects;
use crate::model::ItemError;

/// Larger files are compared only as a whole.
const TEXT_LIMIT: usize = 16 << 20;
/// How much text is kept in memory for the next comparisons.
const KEPT_BYTES: usize = 64 << 20;

/// A change that is looked for, with what has been learnt about it.
pub(super) struct Sought<'a> {
    pub(super) change: &'a Change,
    edit: OnceCell<Option<TextEdit>>,
    /// By the id of a version's blob.
    known: HashMap<String, bool>,
}

struct TextEdit {
    before: Rc<[u8]>,
    after: Rc<[u8]>,
    /// A line that the edit brings in. Most versions are ruled out by lacking it, which takes no diff.
    new_line: Finder<'static>,
}

impl<'a> Sought<'a> {
    pub(super) fn new(change: &'a Change) -> Self {
        Self { change, edit: OnceCell::new(), known: HashMap::new() }
    }

    /// Whether a version other than the change's own can have it.
    pub(super) fn is_an_edit(&self) -> bool {
        let is_file = |side: &Option<Stored>| side.as_ref().is_some_and(is_file);
        is_file(&self.change.before) && is_file(&self.change.after)
    }
}

fn is_text(bytes: &[u8]) -> bool {
    bytes.len() <= TEXT_LIMIT && !bytes.contains(&0)
}

fn is_file(stored: &Stored) -> bool {
    matches!(stored.mode, Mode::File | Mode::Executable)
}

pub(super) struct Comparer<'a> {
    pub(super) objects: Objects<'a>,
    /// `None` for what is not text, or could not be read.
    texts: HashMap<String, Option<Rc<[u8]>>>,
    kept_bytes: usize,
    /// How many more versions may be compared line by line.
    pub(super) budget: usize,
    /// Git has failed to answer, so a "no" may not be the last word.
    pub(super) is_unsure: bool,
}

impl<'a> Comparer<'a> {
    pub(super) fn new(objects: Objects<'a>) -> Self {
        Self { objects, texts: HashMap::new(), kept_bytes: 0, budget: 0, is_unsure: false }
    }

    /// For a blob that the repository does not have.
    pub(super) fn learn(&mut self, id: &str, bytes: &[u8]) {
        self.texts.insert(id.into(), is_text(bytes).then(|| bytes.into()));
    }

    /// Has git send the blobs of these versions, which are compared next, without waiting for each.
    pub(super) fn expect<'v>(
        &mut self,
        sought: &Sought,
        versions: impl Iterator<Item = &'v Stored>,
    ) {
        if self.edit(sought).is_none() {
            return;
        }
        let mut seen = HashSet::new();
        let is_new = |id: &&'v str| !self.texts.contains_key(*id) && seen.insert(*id);
        let files = versions.filter(|version| is_file(version));
        let ids: Vec<_> = files.take(self.budget).map(|it| it.id.as_str()).filter(is_new).collect();
        self.objects.expect(ids);
    }

    fn text(&mut self, id: &str) -> Option<Rc<[u8]>> {
        if let Some(known) = self.texts.get(id) {
            return known.clone();
        }
        let read = self.objects.read(id);
        // A blob that a partial clone lacks proves nothing.
        self.is_unsure |=
            read.as_ref().is_err_and(|error| !matches!(error, ItemError::MissingObject(_)));
        let text = read.ok().filter(|text| is_text(text));
        if self.kept_bytes > KEPT_BYTES {
            (self.texts, self.kept_bytes) = (HashMap::new(), 0);
        }
        self.kept_bytes += text.as_ref().map_or(0, Vec::len);
        self.texts.entry(id.to_owned()).or_insert(text.map(Rc::from)).clone()
    }

    fn edit<'s>(&mut self, sought: &'s Sought) -> Option<&'s TextEdit> {
        let read = || {
            let Change { before, after, .. } = sought.change;
            let (before, after) =
                (self.text(&before.as_ref()?.id)?, self.text(&after.as_ref()?.id)?);
            let old: HashSet<_> = before.split(|&byte| byte == b'\n').collect();
            let new = after.split(|&byte| byte == b'\n').filter(|line| !old.contains(line));
            let new_line =
                Finder::new(new.max_by_key(|line| line.len()).unwrap_or_default()).into_owned();
            Some(TextEdit { before, after, new_line })
        };
        sought.edit.get_or_init(read).as_ref()
    }

    pub(super) fn has(&mut self, sought: &mut Sought, version: Option<&Stored>) -> bool {
        let change = sought.change;
        if change.after.as_ref() == version {
            return true;
        }
        let (Some(before), Some(after), Some(version)) = (&change.before, &change.after, version)
        else {
            return false;
        };
        if !sought.is_an_edit()
            || !is_file(version)
            || (before.mode != after.mode && version.mode != after.mode)
        {
            return false;
        }
        if after.id == before.id || after.id == version.id {
            return true;
        }
        if let Some(&known) = sought.known.get(&version.id) {
            return known;
        }
        if self.budget == 0 {
            return false;
        }
        self.budget -= 1;
        let has_it = self.edit(sought).is_some_and(|TextEdit { before, after, new_line }| {
            self.text(&version.id).is_some_and(|text| {
                new_line.find(&text).is_some() && has_hunks(before, after, &text)
            })
        });
        sought.known.insert(version.id.clone(), has_it);
        has_it
    }
}

/// Whether each edit that turns `before` into `after` is among those that turn it into `version`.
fn has_hunks(before: &[u8], after: &[u8], version: &[u8]) -> bool {
    // Either algorithm describes the files exactly; they only cut the same edit differently.
    [Algorithm::Histogram, Algorithm::Myers].into_iter().any(|algorithm| {
        let theirs = hunks(algorithm, before, version);
        hunks(algorithm, before, after).is_subset(&theirs)
    })
}

/// The lines of `before` that each edit replaces, and with what.
fn hunks<'t>(
    algorithm: Algorithm,
    before: &'t [u8],
    after: &'t [u8],
) -> HashSet<(Range<u32>, Vec<&'t [u8]>)> {
    let input = InternedInput::new(before, after);
    let mut diff = Diff::compute(algorithm, &input);
    diff.postprocess_no_heuristic(&input);
    let lines =
        |range: Range<u32>| range.map(|line| input.interner[input.after[line as usize]]).collect();
    diff.hunks().map(|hunk| (hunk.before, lines(hunk.after))).collect()
}

#[cfg(test)]
mod tests {
    use super::has_hunks;

    const BEFORE: &[u8] = b"a\nb\nc\nd\ne\n";

    #[test]
    fn an_edit_is_found_among_others() {
        assert!(has_hunks(BEFORE, b"a\nb\nc\nd\nE\n", b"first\nA\nb\nc\nd\nE\n"));
    }

    #[test]
    fn an_edit_is_compared_to_the_byte_and_in_its_place() {
        let after = b"a\nb\nc\nnew\nd\ne\n";
        for version in [
            &b"a\nb\nc\n new\nd\ne\n"[..],
            b"a\nb\nc\nnew\r\nd\ne\n",
            b"a\nnew\nb\nc\nd\ne\n",
            BEFORE,
        ] {
            assert!(!has_hunks(BEFORE, after, version));
        }
        assert!(!has_hunks(BEFORE, b"a\nb\nc\nd\ne", b"A\nb\nc\nd\ne\n"));
    }
}
