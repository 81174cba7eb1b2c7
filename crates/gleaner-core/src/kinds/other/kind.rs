//! Other bytes as the pipeline sees them. They are one group, and nothing of it is ever removed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use gleaner_fs::Usage;

use super::Piece;
use super::folders::{self, Folders};
use super::split::{LARGE, Part, choose};
use super::walk::{Claimed, Contents, Node, walk};
use crate::kinds::trees::Origin;
use crate::kinds::{
    ALL, ItemKind, Judged, Planned, Progress, Reading, Round, Subject, Survey, Turn,
};
use crate::model::report::timestamp;
use crate::model::{Item, Kind, Reason, Result, Verdict, trace};

pub(crate) struct Others;

impl ItemKind for Others {
    fn kind(&self) -> Kind {
        Kind::Other
    }

    /// Also sizes what the walk of each tree has passed over, such as a clone's `.git`, and adds that
    /// to its tree. Nobody reads a pass's report, so a pass does neither.
    fn find(&self, survey: &mut Survey, Reading { context, observer }: Reading) {
        if survey.request.unattended {
            return;
        }
        let filled = survey.stores.iter().flat_map(|store| &store.filled);
        let mut claimed = Claimed {
            paths: ALL.iter().flat_map(|kind| kind.claims(survey)).map(Path::as_os_str).collect(),
            contents_of: filled.map(|folder| folder.as_os_str()).collect(),
        };
        let folders =
            if survey.request.wants(Kind::Other) { folders::all(context) } else { Folders::new() };
        let mut starts = folders::starts(&context.env, &folders, &survey.scope);
        starts.retain(|start| !claimed.covers(start));
        claimed.paths.insert(context.env.home().as_os_str());

        let trees = survey
            .trees
            .iter()
            .enumerate()
            .filter(|(_, facts)| facts.tree.origin != Origin::Checkout);
        let (trees, passed_over): (Vec<_>, Vec<_>) = trees
            .flat_map(|(tree, facts)| {
                facts.body.passed_over.iter().map(move |path| (tree, &**path))
            })
            .unzip();
        let roots: Vec<_> = starts.iter().map(PathBuf::as_path).chain(passed_over).collect();
        for root in &roots {
            trace::read("folder", root);
        }
        for (root, piece) in
            pieces(walk(context, &roots, &claimed, observer), &folders, starts.len())
        {
            match root.checked_sub(starts.len()) {
                Some(position) => survey.trees[trees[position]].body.usage.absorb(piece.usage),
                None => survey.others.push(piece),
            }
        }
        survey.others.sort_by(|a, b| a.path.cmp(&b.path));
    }

    fn groups(&self, _: &Survey) -> usize {
        1
    }

    fn judge(&self, survey: &Survey, group: usize, _: &Progress) -> Judged {
        let describe = |(member, piece): (usize, &Piece)| {
            let doubts = piece.doubt.iter().map(Reason::hold).collect();
            let mut item =
                Item::new(Kind::Other, &piece.path, Verdict::keep_for(piece.reason.hold(), doubts));
            item.last_active = piece.modified.map(timestamp);
            Planned { subject: Subject { group, member }, item }
        };
        survey.others.iter().enumerate().map(describe).collect()
    }

    fn usages<'s>(&self, survey: &'s Survey, subject: Subject, usages: &mut Vec<&'s Usage>) {
        usages.push(&survey.others[subject.member].usage);
    }

    fn cost(&self, _: &Survey, _: &Planned) -> u8 {
        u8::MAX
    }

    fn turn(&self, _: &Survey, _: &Planned) -> Turn {
        Turn::Outputs
    }

    fn save(&self, _: &mut Round) -> Result<()> {
        Ok(())
    }

    fn judge_again(&self, _: &mut Round) {}

    fn complete(&self, _: &mut Round) {}
}

/// Each piece with the number of its root. The first `own` roots lie in `folders`.
fn pieces(mut nodes: Vec<Node>, folders: &Folders, own: usize) -> Vec<(usize, Piece)> {
    let parts: Vec<_> = nodes
        .iter()
        .map(|Node { parent, name, is_file, own }| Part {
            parent: *parent,
            name,
            is_file: *is_file,
            bytes: own.usage.gross(),
        })
        .collect();
    let mut named = choose(&parts);
    let mut contents: BTreeMap<usize, Contents> = BTreeMap::new();
    let mut owners = Vec::with_capacity(nodes.len());
    for (index, node) in nodes.iter_mut().enumerate() {
        let owner = node
            .parent
            .filter(|_| !named.contains_key(&index))
            .map_or(index, |above| owners[above]);
        contents.entry(owner).or_default().absorb(std::mem::take(&mut node.own));
        owners.push(owner);
    }
    let piece = |(index, Contents { usage, files, modified, unreadable }): (usize, Contents)| {
        let way: Vec<_> = std::iter::successors(Some(index), |&node| nodes[node].parent).collect();
        let (root, doubt) = (way[way.len() - 1], unreadable.get().cloned().map(Reason::Unread));
        // The folders that merely lead to other items are not worth a line.
        if root < own && files == 0 && doubt.is_none() && usage.gross() < LARGE {
            return None;
        }
        let path: PathBuf = way.iter().rev().map(|&node| &nodes[node].name).collect();
        let tool = path
            .ancestors()
            .find_map(|above| folders.get(above))
            .copied()
            .flatten()
            .map(Into::into);
        let alike = named.remove(&index).flatten();
        Some((
            root,
            Piece {
                path,
                usage,
                modified,
                reason: Reason::Unclaimed { tool, files, alike },
                doubt,
            },
        ))
    };
    contents.into_iter().filter_map(piece).collect()
}
