//! The terminal interface. `app` holds the state and answers keys, `view` draws it, and this file
//! connects the two to the terminal and to the library, whose work runs on another thread.

mod app;
mod detail;
mod dialogs;
mod header;
mod marks;
mod outline;
mod task;
#[cfg(test)]
mod tests;
mod view;

use std::io::{self, IsTerminal};
use std::process::ExitCode;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::Duration;

use gleaner_core::{Error, Gleaner, Request, Result};
use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{
    self, DisableBracketedPaste, EnableBracketedPaste, Event, KeyEvent,
};
use ratatui::crossterm::execute;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};

use app::App;
use task::{Status, Task};

/// How often the screen is drawn while the library works.
const FRAME: Duration = Duration::from_millis(80);

enum Input {
    Key(KeyEvent),
    Paste(String),
    Redraw,
    Signal(i32),
}

/// Returns the receipts of what was done, to be shown once the screen is given back.
pub fn run(gleaner: &Gleaner, request: &Request) -> Result<(ExitCode, Vec<String>)> {
    if !(io::stdin().is_terminal() && io::stdout().is_terminal()) {
        return Err(Error::usage("gleaner ui needs a terminal")
            .with_hint("gleaner scan shows the same as text, or with --json"));
    }
    let failure = |error: io::Error| Error::failed(format!("cannot use the terminal: {error}"));
    let (sender, inputs) = channel();
    listen_for_signals(sender.clone()).map_err(failure)?;
    // This also sees to it that a panic gives the terminal back.
    let terminal = ratatui::try_init().map_err(failure)?;
    let mut screen =
        Screen { terminal, inputs, app: App::new(gleaner.environment().home()), signal: None };
    // So that pasted text is never taken for keys.
    let ran = execute!(io::stdout(), EnableBracketedPaste)
        .and_then(|()| listen_for_keys(sender))
        .and_then(|()| screen.run(gleaner, request));
    let (app, signal) = (std::mem::take(&mut screen.app), screen.signal);
    drop(screen);
    let _ = ratatui::try_restore();
    ran.map_err(failure)?;
    if let Some(error) = app.fatal {
        return Err(error);
    }
    let status =
        signal.map_or(u8::from(app.has_failed), |signal| u8::try_from(128 + signal).unwrap_or(1));
    Ok((ExitCode::from(status), app.summaries))
}

fn listen_for_signals(sender: Sender<Input>) -> io::Result<()> {
    let mut signals =
        signal_hook::iterator::Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP])?;
    let relay = move || signals.forever().try_for_each(|signal| sender.send(Input::Signal(signal)));
    std::thread::Builder::new().spawn(relay).map(drop)
}

fn listen_for_keys(sender: Sender<Input>) -> io::Result<()> {
    let relay = move || {
        while let Ok(event) = event::read() {
            let _ = sender.send(match event {
                Event::Paste(text) => Input::Paste(text),
                other => other.as_key_press_event().map_or(Input::Redraw, Input::Key),
            });
        }
        sender.send(Input::Signal(SIGHUP))
    };
    std::thread::Builder::new().spawn(relay).map(drop)
}

struct Screen {
    terminal: DefaultTerminal,
    inputs: Receiver<Input>,
    app: App,
    signal: Option<i32>,
}

impl Drop for Screen {
    fn drop(&mut self) {
        let _ = execute!(io::stdout(), DisableBracketedPaste);
    }
}

impl Screen {
    fn run(&mut self, gleaner: &Gleaner, request: &Request) -> io::Result<()> {
        let mut next = Some(Task::Scan);
        while !self.app.is_quitting {
            next = match next {
                Some(task) => self.work(gleaner, request, task)?,
                None => self.step(Duration::MAX)?,
            };
        }
        Ok(())
    }

    /// Whatever happens to the terminal meanwhile, the task is stopped in good order and waited for.
    fn work(
        &mut self,
        gleaner: &Gleaner,
        request: &Request,
        task: Task,
    ) -> io::Result<Option<Task>> {
        let status = Status::default();
        self.app.begin(&task);
        let (result, drawn) = std::thread::scope(|scope| {
            let worker = scope.spawn(|| task.run(gleaner, request, &status));
            let mut drawn = Ok(None);
            while !worker.is_finished() && drawn.is_ok() {
                self.app.follow(&status);
                drawn = self.step(FRAME);
                if self.app.is_stopping || self.app.is_quitting || drawn.is_err() {
                    status.stop();
                }
            }
            (worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), drawn)
        });
        let next = self.app.finish(result);
        drawn.map(|_| next)
    }

    /// Draws, and then takes all the input that has come, so that a held key builds no backlog.
    fn step(&mut self, timeout: Duration) -> io::Result<Option<Task>> {
        self.terminal.draw(|frame| view::draw(frame, &mut self.app))?;
        let mut input = self.inputs.recv_timeout(timeout);
        loop {
            match input {
                Ok(Input::Key(key)) => {
                    if let task @ Some(_) = self.app.press(key) {
                        return Ok(task);
                    }
                }
                Ok(Input::Paste(text)) => self.app.paste(&text),
                // Being suspended would leave the terminal as it is now.
                Ok(Input::Redraw | Input::Signal(SIGTSTP)) => {}
                Ok(Input::Signal(signal)) => {
                    (self.signal, self.app.is_quitting) = (Some(signal), true);
                }
                Err(RecvTimeoutError::Timeout | RecvTimeoutError::Disconnected) => return Ok(None),
            }
            input = self.inputs.recv_timeout(Duration::ZERO);
        }
    }
}
