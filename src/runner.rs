//! Runs the commands of a rebuild or of a session's check. Each command is printed before it runs,
//! and its own output is passed through.

use std::io;
use std::path::Path;
use std::process::{Command, ExitStatus};

use gleaner_core::Runner;

use crate::console;
use crate::render::Page;
use crate::render::style::{dim, strong};

pub struct EchoingRunner<'a> {
    pub home: &'a Path,
    /// With `--json`, stdout is for the result, so the commands' output goes to stderr.
    pub stdout_is_taken: bool,
}

impl Runner for EchoingRunner<'_> {
    fn run(&mut self, line: &str, folder: &Path, command: &mut Command) -> io::Result<ExitStatus> {
        let page = Page::new(self.home);
        let heading =
            format!("{} {}\n", dim(format!("{} $", page.path(folder))), strong(page.prose(line)));
        if self.stdout_is_taken {
            console::note(&heading);
            command.stdout(io::stderr());
        } else {
            console::print(&heading).map_err(io::Error::other)?;
        }
        gleaner_fs::run_in_foreground(command)
    }
}
