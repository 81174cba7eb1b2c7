//! The words for each thing that the self-check tries.

use gleaner_fs::Ability;

pub(crate) struct AbilityWords {
    /// The name of its check in `gleaner doctor`, and in that command's JSON.
    pub(crate) check: &'static str,
    /// What follows "gleaner can".
    pub(crate) action: &'static str,
    pub(crate) remedy: &'static str,
}

impl AbilityWords {
    pub(crate) fn of(ability: Ability) -> Self {
        const OUTSIDE: &str = "run gleaner outside any sandbox, or give the sandbox its own /proc; if there is none, report this as a bug";
        let (check, action, remedy) = match ability {
            Ability::SeeFolder => {
                ("process-folder", "see a process by its working folder", OUTSIDE)
            }
            Ability::SeeOpenFile => {
                ("process-file", "see a process by a file that it has open", OUTSIDE)
            }
            Ability::SeeMapping => {
                ("process-mapping", "see a process by a file that it has mapped", OUTSIDE)
            }
            Ability::SeeScript => ("process-script", "see a process by its script", OUTSIDE),
            Ability::TellLiveness => {
                ("process-life", "tell a live process from one that has ended", OUTSIDE)
            }
            Ability::SeeLocks => (
                "locks",
                "see that a file is locked",
                "put XDG_STATE_HOME and TMPDIR on a filesystem whose locks work, such as a local disk",
            ),
            Ability::MoveAside => (
                "burial",
                "set a folder aside, see who is in it, and move it back",
                "put XDG_STATE_HOME and TMPDIR on a filesystem that can rename folders, such as a local disk",
            ),
        };
        Self { check, action, remedy }
    }
}
