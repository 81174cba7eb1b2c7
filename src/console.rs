//! Results go to stdout; everything else to stderr. Colour is stripped unless it is wanted.

use std::io::{self, IsTerminal, Write};

use gleaner_core::text::inert;
use gleaner_core::{Error, Result};

use crate::render::style::{bad, dim, warning};

/// A reader that has gone, as `head` does, is no failure.
pub fn print(text: &str) -> Result<()> {
    let mut stdout = anstream::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::failed(format!("cannot write the output: {error}")))
        }
        _ => Ok(()),
    }
}

pub fn print_json(value: &impl serde::Serialize) -> Result<()> {
    let json =
        serde_json::to_string_pretty(value).map_err(|error| Error::failed(error.to_string()))?;
    print_json_text(&json)
}

pub fn print_json_text(json: &str) -> Result<()> {
    // JSON lets these control characters stand, and a terminal would act on them.
    let is_active = |character| matches!(character, '\u{7f}'..='\u{9f}');
    let mut text = String::with_capacity(json.len() + 1);
    for character in json.chars() {
        if is_active(character) {
            text.extend(format!("\\u{:04x}", u32::from(character)).chars());
        } else {
            text.push(character);
        }
    }
    print(&(text + "\n"))
}

pub fn note(text: &str) {
    let _ = anstream::stderr().write_all(text.as_bytes());
}

pub fn warn(message: &str) {
    note(&format!("{} {}\n", warning("warning:"), inert(message)));
}

pub fn report_error(error: &Error) {
    note(&format!("{} {}\n", bad("error:"), inert(error.to_string())));
    if let Some(hint) = error.hint() {
        note(&format!("{} {}\n", dim("hint:"), inert(hint)));
    }
}

/// Asks a question that only a person at a terminal may answer.
pub fn confirm(question: &str) -> Result<bool> {
    require_terminal()?;
    note(&format!("{question} [y/N] "));
    let mut answer = String::new();
    io::stdin()
        .read_line(&mut answer)
        .map_err(|error| Error::failed(format!("cannot read the answer: {error}")))?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

pub fn require_terminal() -> Result<()> {
    if io::stdin().is_terminal() {
        return Ok(());
    }
    Err(Error::usage("there is no terminal to ask at, so nothing was changed")
        .with_hint("pass --yes to go ahead"))
}
