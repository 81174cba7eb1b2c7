//! Puts the strays of one output back from the shelf. This is about the files; `strays` keeps the records.
//!
//! A file is replaced only in a folder that is just as a rebuild left it. An entry counts as back only
//! when each of its files has been compared with what lies at its path.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use gleaner_fs::{FileKind, Metadata, stat};

use crate::config::Context;
use crate::git::layout::Checkout;
use crate::kinds::outputs::rebuild::Site;
use crate::kinds::outputs::strays::{Found, PAUSE, search};
use crate::model::threads::in_own_pool;
use crate::model::{Answer, Fault, cannot};
use crate::state::graves::yards;
use crate::state::shelf::strays::{Shelved, StrayEntry};

/// What becomes of a file that stands where a stray belongs.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum InTheWay {
    Replace,
    Keep,
}

/// `newer` has the names that later entries of the same output have claimed, and gets this one's too.
pub(super) fn entry(
    context: &Context,
    entry: &StrayEntry,
    in_the_way: InTheWay,
    newer: &mut HashSet<PathBuf>,
) -> Answer<Vec<Shelved>> {
    let (output, mut files) = (entry.output(), entry.files()?);
    let place = output.parent().unwrap_or(output);
    gleaner_fs::Dir::open_exact(place).map_err(|error| cannot("open", place, &error))?;
    if output.is_symlink() {
        return Err(Fault::BehindALink(output.into()));
    }
    let unclaimed: Vec<_> = files.iter().filter(|file| newer.insert(file.name.clone())).collect();
    if files.iter().any(|file| !file.is_back) {
        for file in unclaimed.iter().filter(|it| !it.is_back && in_the_way == InTheWay::Replace) {
            // Never written over, since it may be a hard link into an installer's store.
            let path = output.join(&file.name);
            if stat(&path).is_ok_and(|found| found.kind != FileKind::Folder) {
                gleaner_fs::remove_own_file(&path)
                    .map_err(|error| cannot("replace", &path, &error))?;
            }
        }
        unpack(context, entry)?;
        files = entry.files()?;
    }
    keep_them_recognisable(context, entry, &files)?;
    Ok(files)
}

fn unpack(context: &Context, stray: &StrayEntry) -> Answer<()> {
    let checkout = Checkout::at(&stray.tree).ok().flatten();
    let yards = yards(&context.env, &stray.tree, checkout.as_ref().map(|its| &*its.common_dir));
    let device = |path: &Path| stat(path).ok().map(|found| found.id.device);
    let place = stray.output().parent().unwrap_or(&stray.tree);
    let mut result = Err(cannot("write to", place, &"no folder beside it can hold a draft"));
    for yard in yards.iter().filter(|yard| device(yard) == device(place)) {
        result = stray.entry.put_back_files(&stray.record, stray.output(), yard).map(drop);
        if result.is_ok() {
            break;
        }
    }
    result
}

/// A file comes back with its old date, by which the next search might take it for a part of the new
/// install. Such a file is dated anew, after a pause.
fn keep_them_recognisable(context: &Context, entry: &StrayEntry, files: &[Shelved]) -> Answer<()> {
    let Some(rule) = context.config.outputs.rule.named(&entry.rule) else { return Ok(()) };
    let output = entry.output();
    let site = Site::of(rule, &[], &entry.tree, output);
    let found = in_own_pool(|| search(context, &site, &[output], &Found::default()))?;
    let found: HashSet<_> = found.strays.iter().map(|stray| &stray.path).collect();
    let is_its_own = |its: Metadata| its.kind == FileKind::File && its.links == 1;
    let unseen = files.iter().filter(|file| file.is_back && !found.contains(&file.name));
    let mut unseen: Vec<_> = unseen.map(|file| output.join(&file.name)).collect();
    unseen.retain(|path| stat(path).is_ok_and(is_its_own));
    if !unseen.is_empty() {
        std::thread::sleep(PAUSE + Duration::from_millis(100));
    }
    unseen.iter().try_for_each(|path| {
        gleaner_fs::open_regular(path)
            .and_then(|file| file.set_modified(context.env.now()).and_then(|()| file.sync_all()))
            .map_err(|error| cannot("date", path, &error))
    })
}
