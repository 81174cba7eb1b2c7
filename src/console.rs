//! Writes to stdout and stderr, and asks for confirmation.
//!
//! Only results go to stdout, so that it can be piped. Warnings, errors and questions go to stderr.
//! Colour is removed unless the stream is a terminal or the user has asked for it.

use std::io::{self, BufWriter, IsTerminal, Write};

use gleaner_core::text::inert;
use gleaner_core::{Error, Result};
use serde::Serialize;

use crate::render::style::{bad, dim, warning};

pub fn print(text: &str) -> Result<()> {
    let mut stdout = anstream::stdout().lock();
    printed(stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()))
}

/// For another program to read: nothing is escaped or removed.
pub fn print_bytes(bytes: &[u8]) -> Result<()> {
    let mut stdout = io::stdout().lock();
    printed(stdout.write_all(bytes).and_then(|()| stdout.flush()))
}

/// A closed pipe, as when the output goes to `head`, is not a failure.
fn printed(written: io::Result<()>) -> Result<()> {
    match written {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::failed(format!("cannot write the output: {error}")))
        }
        _ => Ok(()),
    }
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    print_with(|output| serde_json::to_writer_pretty(output, value))
}

pub fn print_json_line(value: &impl Serialize) -> Result<()> {
    print_with(|output| serde_json::to_writer(output, value))
}

fn print_with(
    write: impl FnOnce(&mut BufWriter<InertJson>) -> serde_json::Result<()>,
) -> Result<()> {
    let mut output = BufWriter::with_capacity(64 << 10, InertJson(io::stdout().lock()));
    let written = write(&mut output).map_err(io::Error::from);
    printed(written.and_then(|()| output.write_all(b"\n")).and_then(|()| output.flush()))
}

/// Escapes the control characters that JSON lets stand, and that a terminal would act on. It is
/// given whole characters, since a buffer passes on only whole writes.
struct InertJson(io::StdoutLock<'static>);

impl Write for InertJson {
    fn write(&mut self, json: &[u8]) -> io::Result<usize> {
        if json.is_ascii() && !json.contains(&0x7f) {
            return self.0.write_all(json).map(|()| json.len());
        }
        let mut text = String::with_capacity(json.len());
        for character in String::from_utf8_lossy(json).chars() {
            match character {
                '\u{7f}'..='\u{9f}' => {
                    text.extend(format!("\\u{:04x}", u32::from(character)).chars());
                }
                _ => text.push(character),
            }
        }
        self.0.write_all(text.as_bytes()).map(|()| json.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Writes to stderr what is no result, and no warning either.
pub fn tell(text: &str) {
    let _ = anstream::stderr().write_all(text.as_bytes());
}

pub fn warn(message: &str) {
    tell(&format!("{} {}\n", warning("warning:"), inert(message)));
}

pub fn report_error(error: &Error) {
    tell(&format!("{} {}\n", bad("error:"), in_short(&inert(error.to_string()))));
    if let Some(hint) = error.hint() {
        tell(&format!("{} {}\n", dim("hint:"), inert(hint)));
    }
}

/// The first few, unless `-v` asks for all.
pub fn report_errors(errors: &[String]) {
    let shown = if is_verbose() { errors.len() } else { errors.len().min(MOST_ERRORS) };
    errors[..shown].iter().for_each(|error| report_error(&Error::failed(error)));
    if errors.len() > shown {
        tell(&format!("and {} more (-v shows them)\n", errors.len() - shown));
    }
}

const MOST_ERRORS: usize = 5;
/// In characters, at each end of a message: its start says what failed, and its end says why.
const KEPT_OF_AN_ERROR: usize = 240;

fn is_verbose() -> bool {
    tracing::enabled!(tracing::Level::INFO)
}

fn in_short(message: &str) -> String {
    let letters: Vec<_> = message.chars().collect();
    if is_verbose() || letters.len() <= 2 * KEPT_OF_AN_ERROR + 80 {
        return message.to_owned();
    }
    let start = String::from_iter(&letters[..KEPT_OF_AN_ERROR]);
    let end = String::from_iter(&letters[letters.len() - KEPT_OF_AN_ERROR..]);
    format!("{start} … {end} (-v shows all of it)")
}

/// Asks a question that only a person at a terminal may answer.
pub fn confirm(question: &str) -> Result<bool> {
    Ok(matches!(&*answer_to(&format!("{question} [y/N] "))?, "y\n" | "yes\n"))
}

/// The same, where Enter alone is a yes.
pub fn confirm_by_default(question: &str) -> Result<bool> {
    Ok(matches!(&*answer_to(&format!("{question} [Y/n] "))?, "y\n" | "yes\n" | "\n"))
}

/// In lower case and with its newline, or empty if the input has ended.
fn answer_to(question: &str) -> Result<String> {
    require_terminal()?;
    tell(question);
    let mut answer = String::new();
    let read = io::stdin()
        .read_line(&mut answer)
        .map_err(|error| Error::failed(format!("cannot read the answer: {error}")))?;
    Ok(if read == 0 { answer } else { answer.trim().to_lowercase() + "\n" })
}

pub fn require_terminal() -> Result<()> {
    if io::stdin().is_terminal() {
        return Ok(());
    }
    Err(Error::usage("there is no terminal to ask at, so nothing was changed")
        .with_hint("pass --yes to go ahead"))
}
