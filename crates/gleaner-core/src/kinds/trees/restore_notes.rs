//! Decides where a [`RestoreNote`] stands.
//!
//! People and scripts expect the path of a removed tree to be gone. So one is left only for an agent
//! whose hook cannot bring the tree back by itself, only while that agent has a conversation there, and
//! only while the tree can come back.

use std::path::Path;

use crate::backup::catalogue::Catalogue;
use crate::backup::restore_note::{RestoreNote, is_vacant};
use crate::config::Context;
use crate::git::layout::Checkout;
use crate::holds::agents::conversations::Folders;
use crate::model::text::{inert, quote};
use crate::model::{ItemResult, Kind};
use crate::state::clock::Clock;

/// An agent that needs restore notes.
struct ResumingAgent<'a> {
    title: &'a str,
    needs_a_folder: bool,
    folders: ItemResult<Folders>,
}

fn agents(Context { env, config }: &Context) -> Vec<ResumingAgent<'_>> {
    let agents = config.agent.iter().filter_map(|(name, profile)| {
        let (form, home) = (profile.resume.conversations.as_ref()?, profile.home.resolve(env)?);
        Some(ResumingAgent {
            title: profile.title.as_ref().unwrap_or(name),
            needs_a_folder: profile.resume.empty_folder,
            folders: Folders::read(env, &home, form),
        })
    });
    agents.collect()
}

/// Leaves the notes. Each of `trees` has just been removed, and comes with the parents that go with it. A tree can be
/// restored without its restore note, so a failure here fails nothing.
pub(crate) fn put_up(context: &Context, trees: &[(&Path, Vec<&Path>)]) {
    let agents = if trees.is_empty() { Vec::new() } else { agents(context) };
    for (tree, parents) in trees {
        let has_been_there =
            |agent: &&ResumingAgent| agent.folders.as_ref().is_ok_and(|its| its.any_in(tree));
        let own: Vec<_> = agents.iter().filter(has_been_there).collect();
        let around = Checkout::root_around(tree);
        // There, a note would count as unsaved work, and keep the outer tree.
        let is_in_a_worktree = around.is_some_and(|root| !root.join(".git").is_dir());
        if own.is_empty() || is_in_a_worktree {
            continue;
        }
        let titles: Vec<_> = own.iter().map(|agent| inert(agent.title)).collect();
        let note = RestoreNote {
            tree: (*tree).into(),
            text: text(tree, &titles.join(" and ")),
            parents: parents.iter().map(|&parent| parent.into()).collect(),
        };
        // In an empty folder inside a checkout, git would act on that checkout.
        let with_placeholder = around.is_none() && own.iter().any(|agent| agent.needs_a_folder);
        if let Err(error) = note.put_up(&context.env, with_placeholder) {
            tracing::info!(path = %inert(tree), %error, "no note was left");
        }
    }
}

fn text(tree: &Path, agents: &str) -> String {
    let tree = quote(tree);
    format!(
        "Gleaner removed this idle working copy to free disk space:\n\n    {tree}\n\n\
         There is a conversation for it in {agents}. Before you resume that, bring the working copy back:\n\n    \
         gleaner restore {tree}\n\n\
         This note goes by itself once the working copy is back or can no longer come back. You may delete it.\n"
    )
}

/// Deletes the notes that no longer help anyone. Call it with the run lock held.
pub(crate) fn take_down_spent(context: &Context) {
    let (env, notes) = (&context.env, RestoreNote::all(&context.env));
    if notes.is_empty() {
        return;
    }
    let catalogue = Catalogue::of(env);
    let Ok(mut saved) = catalogue.by_path() else { return };
    let (clock, agents) = (Clock::read(env), agents(context));
    saved.retain(|saved| saved.attic().is_none_or(|attic| !attic.record.is_expired(&clock)));
    for note in notes {
        let tree = &*note.tree;
        let may_come =
            |agent: &ResumingAgent| agent.folders.as_ref().map_or(true, |its| its.any_in(tree));
        let is_of_use = is_vacant(tree)
            && saved.iter().any(|saved| saved.kind == Kind::Tree && saved.real_path == tree)
            && agents.iter().any(may_come);
        if !is_of_use {
            note.take_down(env);
        }
    }
}
