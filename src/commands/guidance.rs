//! Leads a newcomer to the right command: the groups of the help, and what a wrong word probably meant.

use std::ffi::OsStr;
use std::path::Path;

use gleaner_core::Error;
use gleaner_core::text::quote;

/// Each command that is in no group stands under the second heading.
const GROUPS: [(&str, &[&str]); 4] = [
    ("Everyday commands", &["scan", "apply", "remove", "restore", "why", "setup"]),
    ("More commands", &[]),
    ("Commands for harnesses", &["session", "store", "cache", "hook"]),
    ("Commands for packagers and editors", &["completions", "man", "schema"]),
];

/// What other tools call our commands.
const OTHER_WORDS: [(&[&str], &str); 6] = [
    (&["clean", "cleanup", "prune", "gc", "sweep", "free", "collect", "purge"], "apply"),
    (&["status", "look", "list", "ls", "show", "check", "plan"], "scan"),
    (&["delete", "del", "done"], "remove"),
    (&["recover", "rebuild", "revert"], "restore"),
    (&["install", "init", "enable", "uninstall"], "setup"),
    (&["keep", "protect"], "pin"),
];

/// The least likeness at which a word counts as a mistyped command.
const ALIKE: f64 = 0.8;

/// Clap has only one heading for subcommands, so each group is laid out by a command of its own.
pub fn with_groups(command: clap::Command) -> clap::Command {
    let group = |(heading, names): (&str, &[&str])| {
        let is_listed = |name: &str| GROUPS.iter().any(|(_, names)| names.contains(&name));
        let others =
            command.get_subcommands().filter(|its| names.is_empty() && !is_listed(its.get_name()));
        let own = names.iter().filter_map(|name| command.find_subcommand(name)).chain(others);
        let rows = clap::Command::new("")
            .subcommands(own.cloned().enumerate().map(|(place, its)| its.display_order(place)))
            .disable_help_subcommand(true)
            .help_template("\n{subcommands}")
            .render_help();
        let style = command.get_styles().get_header();
        format!("{style}{heading}:{style:#}\n  {}\n\n", rows.ansi().to_string().trim())
    };
    let style = command.get_styles().get_header();
    let template = format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{}{style}Arguments:{style:#}\n{{positionals}}\n\n\
         {style}Options:{style:#}\n{{options}}{{after-help}}",
        GROUPS.map(group).concat()
    );
    command.help_template(template)
}

/// For a first word that is neither a command nor a path, but close to a command.
pub fn meant_by(word: &OsStr, command: &clap::Command) -> Option<Error> {
    if command.find_subcommand(word).is_some() || Path::new(word).symlink_metadata().is_ok() {
        return None;
    }
    let word = word.to_str().filter(|word| word.chars().all(char::is_alphabetic))?;
    let lower = word.to_lowercase();
    let by_meaning = OTHER_WORDS.iter().find(|(words, _)| words.contains(&&*lower));
    let by_spelling = || {
        let likeness = |its: &clap::Command| strsim::jaro(&lower, its.get_name());
        let nearest = command.get_subcommands().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
        nearest.filter(|its| likeness(its) >= ALIKE)
    };
    let meant =
        by_meaning.and_then(|(_, name)| command.find_subcommand(name)).or_else(by_spelling)?;
    let hint = format!("try gleaner {}. {}", meant.get_name(), meant.get_about()?);
    Some(Error::usage(format!("{} is neither a command nor a folder", quote(word))).with_hint(hint))
}
