//! The words for what the self-check tries.

use gleaner_fs::Ability;

/// Its check's name in `gleaner doctor`.
pub(crate) fn name(ability: Ability) -> &'static str {
    match ability {
        Ability::SeeFolder => "process-folder",
        Ability::SeeOpenFile => "process-file",
        Ability::SeeMapping => "process-mapping",
        Ability::SeeScript => "process-script",
        Ability::TellLiveness => "process-life",
        Ability::SeeLocks => "locks",
        Ability::Bury => "burial",
    }
}

/// What follows "gleaner can".
pub(crate) fn in_words(ability: Ability) -> &'static str {
    match ability {
        Ability::SeeFolder => "see a process by its working folder",
        Ability::SeeOpenFile => "see a process by a file that it has open",
        Ability::SeeMapping => "see a process by a file that it has mapped",
        Ability::SeeScript => "see a process by its script",
        Ability::TellLiveness => "tell a live process from one that has ended",
        Ability::SeeLocks => "see that a file is locked",
        Ability::Bury => "set a folder aside, see who is in it, and move it back",
    }
}

pub(crate) fn remedy(ability: Ability) -> &'static str {
    match ability {
        Ability::SeeFolder
        | Ability::SeeOpenFile
        | Ability::SeeMapping
        | Ability::SeeScript
        | Ability::TellLiveness => {
            "run gleaner outside any sandbox, or give the sandbox its own /proc; if there is none, report this as a bug"
        }
        Ability::SeeLocks => {
            "put XDG_STATE_HOME and TMPDIR on a filesystem whose locks work, such as a local disk"
        }
        Ability::Bury => {
            "put XDG_STATE_HOME and TMPDIR on a filesystem that can rename folders, such as a local disk"
        }
    }
}
