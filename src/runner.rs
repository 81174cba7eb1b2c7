//! Shows each command of a rebuild or a check, and lets its output through.

use std::io;
use std::path::Path;
use std::process::{Command, ExitStatus};

use gleaner_core::Runner;

use crate::console;
use crate::render::Page;
use crate::render::style::{dim, strong};

pub struct Shown<'a> {
    pub home: &'a Path,
    /// Stdout is taken by the JSON result.
    pub on_stderr: bool,
}

impl Runner for Shown<'_> {
    fn run(&mut self, line: &str, folder: &Path, command: &mut Command) -> io::Result<ExitStatus> {
        let page = Page::new(self.home);
        let heading =
            format!("{} {}\n", dim(format!("{} $", page.path(folder))), strong(page.prose(line)));
        if self.on_stderr {
            console::note(&heading);
            command.stdout(io::stderr());
        } else {
            console::print(&heading).map_err(io::Error::other)?;
        }
        command.status()
    }
}
