//! Finishes with an attic record once its run has removed what it could, or was killed trying.

use std::io;

use gleaner_fs::TrashEntry;

use super::AtticRecord;
use super::contents::{AtticContents, SavedBranch};
use crate::backup::life::Backup;
use crate::git::Git;
use crate::git::refs::HEADS;
use crate::model::error::if_present;
use crate::model::paths::is_in_place;
use crate::model::{Environment, ItemResult, OrCannot};
use crate::state::clock::Clock;

impl AtticRecord {
    /// Drops the settings of the branches that went, and strikes out those that did not. Returns the
    /// attic record's own trash entry if that leaves nothing in it.
    pub(crate) fn settle(
        &self,
        env: &Environment,
        mut contents: AtticContents,
    ) -> ItemResult<Option<TrashEntry>> {
        if !contents.branches.is_empty() {
            let git = Git::in_git_dir(env, &contents.common_dir);
            let refs = git.refs(&["refs/heads"])?;
            let tip = |name: &str| refs.get(&format!("{HEADS}{name}")).map(|found| &found.id);
            contents.branches.retain(|branch| tip(&branch.name) != Some(&branch.tip));
            let has_left_settings =
                |it: &&SavedBranch| !it.settings.is_empty() && tip(&it.name).is_none();
            let gone = contents.branches.iter().filter(has_left_settings);
            let gone: Vec<_> = gone.map(|branch| branch.name.as_str()).collect();
            if !gone.is_empty() {
                git.remove_sections(&gone)?;
            }
        }
        let settled = if contents.is_empty() {
            self.discard(env).map(Some)
        } else {
            let contents = AtticContents { finished: true, ..contents };
            self.write_contents(&contents)
                .and_then(|()| self.drop_struck_trees(env, &contents))
                .map(|()| None)
        };
        settled.or_cannot("write to", &self.folder)
    }

    /// What was saved of a tree that stayed is only a second link to each of its files.
    fn drop_struck_trees(&self, env: &Environment, contents: &AtticContents) -> io::Result<()> {
        for entry in if_present(self.folder.join("trees").read_dir())?.into_iter().flatten() {
            let folder = entry?.path();
            if contents.trees.iter().all(|tree| self.tree_folder(tree.number) != folder) {
                let _ = TrashEntry::move_own_aside(&folder, env.state_folder())?.purge();
            }
        }
        Ok(())
    }

    /// Recovers what killed runs began, and says where it could not. What this moves aside is found with the
    /// rest of the trash.
    pub(crate) fn recover_all(
        env: &Environment,
        clock: &Clock,
        errors: &mut Vec<String>,
        warnings: &mut Vec<String>,
    ) {
        for mut record in Self::all(env).into_iter().filter(|record| !record.is_expired(clock)) {
            let dated = record.bring_date_back(clock).or_cannot("rename", &record.folder);
            warnings.extend(dated.err().map(String::from));
            match record.contents() {
                // No later run could do more about it, so it must not make each of them fail.
                Err(why) => warnings.push(format!("{why}; that run cannot be undone")),
                Ok(_) => errors.extend(record.recover(env).err().map(|error| error.to_string())),
            }
        }
    }

    /// Settles it for a run that was killed, by what the disk shows.
    pub(crate) fn recover(&self, env: &Environment) -> ItemResult<()> {
        let Some(mut contents) = self.contents()? else {
            return self.discard(env).map(drop).or_cannot("remove", &self.folder);
        };
        if contents.finished || !contents.common_dir.is_dir() {
            return Ok(());
        }
        Backup::Attic(self.clone(), contents.clone().into()).unregister_the_removed(env)?;
        contents.trees.retain(|tree| !is_in_place(&tree.path, &tree.identity));
        self.settle(env, contents).map(drop)
    }
}
