//! The extensions of a repository's format, as `git-config(1)` lists them.
//!
//! One that is not known here may keep refs anywhere, as `refStorage = files://DIR` does. The files in
//! the git folder are then stubs, and only git can answer.

use std::path::Path;

use super::layout::common_dir_of;

/// With these, all that git knows of a checkout lies in its git folder.
const KNOWN: [&str; 9] = [
    "compatObjectFormat",
    "noop",
    "noop-v1",
    "objectFormat",
    "partialClone",
    "preciousObjects",
    "relativeWorktrees",
    "submodulePathConfig",
    "worktreeConfig",
];

/// The first line that sets any other. Git takes them from this one file, and follows no include.
pub(crate) fn unknown_in(git_dir: &Path) -> Option<String> {
    let common_dir = common_dir_of(git_dir).ok()?;
    // Git refuses to work on a repository whose config it cannot read.
    let config = gleaner_fs::read_bounded(&common_dir.join("config"), 64 << 20).ok()?;
    let config = String::from_utf8_lossy(&config);
    let sections = config.split('[').filter_map(|section| section.split_once(']'));
    let ours = sections.filter(|(name, _)| name.eq_ignore_ascii_case("extensions"));
    let mut lines = ours.flat_map(|(_, body)| body.lines());
    lines.find(|line| !is_known(line)).map(|line| line.trim().to_owned())
}

fn is_known(line: &str) -> bool {
    let setting = line.split(['#', ';']).next().unwrap_or_default();
    let (name, value) = setting.split_once('=').unwrap_or((setting, ""));
    let is = |known: &str| name.trim().eq_ignore_ascii_case(known);
    is("")
        || KNOWN.into_iter().any(is)
        || (is("refStorage") && ["files", "reftable"].contains(&value.trim().trim_matches('"')))
}
