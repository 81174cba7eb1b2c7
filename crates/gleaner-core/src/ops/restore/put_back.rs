//! Puts the strays of one output back from the shelf. This is about the files; `strays` keeps the records.
//!
//! A file is replaced only in a folder that is just as a rebuild left it. An entry counts as back only
//! when each of its files has been compared with what lies at its path.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use gleaner_fs::{FileKind, stat};

use crate::backup::shelf::strays::{Shelved, StrayRecord};
use crate::config::Context;
use crate::git::layout::Checkout;
use crate::kinds::outputs::strays::returned;
use crate::model::{ItemError, ItemResult, cannot};
use crate::state::trash::trash_folders;

/// What becomes of a file that stands where a stray belongs.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum InTheWay {
    Replace,
    Keep,
}

/// `newer` has the names that later entries of the same output have claimed, and gets this one's too.
pub(super) fn entry(
    context: &Context,
    entry: &StrayRecord,
    in_the_way: InTheWay,
    newer: &mut HashSet<PathBuf>,
) -> ItemResult<Vec<Shelved>> {
    entry.check_owner(&context.env)?;
    let (output, mut files) = (entry.output(), entry.files()?);
    let place = output.parent().unwrap_or(output);
    gleaner_fs::Dir::open_exact(place).map_err(|error| cannot("open", place, &error))?;
    if output.is_symlink() {
        return Err(ItemError::BehindALink(output.into()));
    }
    let unclaimed: Vec<_> = files.iter().filter(|file| newer.insert(file.name.clone())).collect();
    // What the rebuild has made just the same is the tool's after all.
    let missing = files.iter().filter(|file| !file.is_back);
    let missing: HashSet<_> = missing.map(|file| file.name.clone()).collect();
    if !missing.is_empty() {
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
        let back = files.iter().filter(|file| file.is_back && missing.contains(&file.name));
        returned::remember(&context.env, output, back.map(|file| &*file.name))?;
    }
    Ok(files)
}

fn unpack(context: &Context, stray: &StrayRecord) -> ItemResult<()> {
    let checkout = Checkout::at(&stray.tree).ok().flatten();
    let trash_folders =
        trash_folders(&context.env, &stray.tree, checkout.as_ref().map(|its| &*its.common_dir));
    let device = |path: &Path| stat(path).ok().map(|found| found.id.device);
    let place = stray.output().parent().unwrap_or(&stray.tree);
    let mut result = Err(cannot("write to", place, &"no folder beside it can hold a draft"));
    for trash_folder in
        trash_folders.iter().filter(|trash_folder| device(trash_folder) == device(place))
    {
        result = stray.entry.put_back_files(&stray.record, stray.output(), trash_folder).map(drop);
        if result.is_ok() {
            break;
        }
    }
    result
}
