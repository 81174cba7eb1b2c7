//! The interface's state, and what each key does to it. It touches neither disk nor terminal.

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;

use gleaner_core::text::count;
use gleaner_core::{Consent, Error, ErrorKind, Kind, RestoreOutcome, Result};
use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::dialogs::{self, Dialog};
use super::marks::Marks;
use super::outline::{Filter, Key, Node, Order, Outline};
use super::task::{Done, Status, Task};
use crate::progress::describe;
use crate::render::Page;

/// What the library is doing.
pub struct Activity {
    pub text: String,
    /// It changes things, so the list is out of date.
    pub is_changing: bool,
    pub frames: usize,
}

#[derive(Default)]
#[expect(clippy::struct_excessive_bools, reason = "independent states")]
pub struct App {
    home: PathBuf,
    pub outline: Outline,
    /// `None` until the first scan is done.
    pub marks: Option<Marks>,
    pub work: Option<Activity>,
    /// Lies over the list, and takes the keys.
    pub dialog: Option<Dialog>,
    pub cursor: usize,
    /// The first row on the screen, and how many fit.
    pub window: (usize, usize),
    pub order: Order,
    pub filter: Filter,
    pub is_typing: bool,
    /// Shown until the next key.
    pub message: Option<String>,
    /// The cursor keeps to the top while a survey reorders the rows, unless it was moved.
    has_moved: bool,
    /// The last run that was made from here. Others may have come since.
    own_run: Option<String>,
    pub is_stopping: bool,
    pub is_quitting: bool,
    pub has_failed: bool,
    pub fatal: Option<Error>,
    /// A line for each run, which stays in the terminal afterwards.
    pub summaries: Vec<String>,
}

impl App {
    pub fn new(home: &Path) -> Self {
        Self { home: home.into(), ..Self::default() }
    }

    pub fn page(&self) -> Page<'_> {
        Page::new(&self.home)
    }

    pub fn selected(&self) -> Option<&Node> {
        self.outline.rows.get(self.cursor).map(|&node| &self.outline.nodes[node])
    }

    pub fn begin(&mut self, task: &Task) {
        let is_changing =
            matches!(task, Task::Apply(_) | Task::ApplyNow(_) | Task::Shelve(..) | Task::Undo(_));
        let text = if matches!(task, Task::Undo(_)) { "Bringing it back" } else { "Working" };
        self.work = Some(Activity { text: text.into(), is_changing, frames: 0 });
    }

    pub fn follow(&mut self, status: &Status) {
        if let Some(work) = &mut self.work {
            work.frames += 1;
            if let Some(stage) = *status.stage.lock().unwrap() {
                let files = usize::try_from(status.files.load(Ordering::Relaxed))
                    .ok()
                    .filter(|&files| files > 0);
                work.text = describe(stage).to_owned()
                    + &files.map(|files| format!(": {}", count(files, "file"))).unwrap_or_default();
            }
        }
        if self.marks.is_none() {
            let discoveries = status.discoveries.lock().unwrap().clone();
            self.show(Outline::of_discoveries(&discoveries, &self.page()));
        }
    }

    /// Takes in the result of a task, and returns the task that has to follow it.
    pub fn finish(&mut self, result: Result<Done>) -> Option<Task> {
        let work = self.work.take();
        self.is_stopping = false;
        match result {
            Ok(Done::Scanned(scan)) => {
                let earlier = self.marks.take();
                self.show(Outline::of(scan.report(), &self.page()));
                self.marks = Some(Marks::new(scan, &self.outline, earlier.as_ref()));
                return None;
            }
            Ok(Done::Applied(receipt)) => {
                self.has_failed |= receipt.has_failures();
                self.own_run.clone_from(&receipt.run);
                self.summaries.push(dialogs::summary(self.page(), &receipt));
                self.dialog = Some(dialogs::receipt(self.page(), &receipt));
            }
            Ok(Done::Pinned(is_pinned)) => {
                self.message =
                    Some(if is_pinned { "Pinned. p takes that back." } else { "Unpinned." }.into());
            }
            Ok(Done::PreviewedUndo(undo)) => {
                self.dialog = Some(dialogs::undo(self.page(), &undo));
                return None;
            }
            Ok(Done::PreviewedShelving(plan)) => {
                let shelve = Task::Shelve(plan.looked.paths[0].clone(), Consent::to(&plan).into());
                self.dialog = Some(dialogs::review(self.page(), &plan, shelve));
                return None;
            }
            Ok(Done::Undone(undo)) => {
                self.has_failed |= undo.has(RestoreOutcome::Failed);
                self.dialog = Some(dialogs::undo(self.page(), &undo));
            }
            Err(error) if self.marks.is_none() => {
                self.is_quitting = true;
                self.fatal = Some(error).filter(|error| error.kind() != ErrorKind::Interrupted);
            }
            Err(error) => {
                self.has_failed |= error.kind() != ErrorKind::Interrupted
                    && work.is_some_and(|work| work.is_changing);
                self.dialog = Some(dialogs::error(self.page(), &error));
                return None;
            }
        }
        Some(Task::Scan)
    }

    fn show(&mut self, mut outline: Outline) {
        outline.open_like(&self.outline);
        let selected =
            self.selected().filter(|_| self.has_moved).and_then(|node| outline.find(&node.key));
        self.outline = outline;
        self.arrange(selected);
    }

    /// Lists the rows anew, with the cursor on `node` if that is among them.
    fn arrange(&mut self, node: Option<usize>) {
        self.outline.arrange(&self.filter, self.order);
        if let Some(marks) = &mut self.marks {
            marks.count(&self.outline);
        }
        let row = self.outline.rows.iter().position(|&its| Some(its) == node);
        self.cursor = row.unwrap_or(self.cursor).min(self.outline.rows.len().saturating_sub(1));
    }

    pub fn press(&mut self, key: KeyEvent) -> Option<Task> {
        self.message = None;
        let is_control = key.modifiers.intersects(KeyModifiers::CONTROL | KeyModifiers::ALT);
        let is_interrupt = is_control && key.code == KeyCode::Char('c');
        if self.work.as_ref().is_some_and(|work| work.is_changing) {
            self.is_stopping |=
                is_interrupt || matches!(key.code, KeyCode::Esc | KeyCode::Char('q'));
        } else if is_control {
            self.is_quitting |= is_interrupt;
        } else if self.dialog.is_some() {
            return self.press_on_dialog(key.code);
        } else if self.is_typing {
            self.type_filter(key.code);
        } else {
            return self.press_on_list(key.code);
        }
        None
    }

    fn press_on_dialog(&mut self, key: KeyCode) -> Option<Task> {
        let dialog = self.dialog.as_mut()?;
        match key {
            _ if let Some(step) = rows_to_move(key, self.window.1) => {
                dialog.scroll = dialog.scroll.saturating_add_signed(step);
            }
            // Not Enter, which opened the question and may still be held down.
            KeyCode::Enter if dialog.on_yes.is_some() => {}
            KeyCode::Char('y') if dialog.on_yes.is_some() => {
                return self.dialog.take()?.on_yes;
            }
            KeyCode::Char('u') if dialog.on_yes.is_none() => {
                self.dialog = None;
                return self.press_on_list(key);
            }
            KeyCode::Char('q') if dialog.on_yes.is_none() => self.is_quitting = true,
            KeyCode::Enter | KeyCode::Esc | KeyCode::Char('n' | 'q' | '?' | ' ') => {
                self.dialog = None;
            }
            _ => {}
        }
        None
    }

    pub fn paste(&mut self, text: &str) {
        if self.is_typing {
            self.filter.words.push_str(text.trim());
            self.arrange(None);
        }
    }

    fn type_filter(&mut self, key: KeyCode) {
        match key {
            KeyCode::Char(letter) => self.filter.words.push(letter),
            KeyCode::Backspace => drop(self.filter.words.pop()),
            KeyCode::Esc => (self.filter.words, self.is_typing) = (String::new(), false),
            KeyCode::Enter | KeyCode::Down => self.is_typing = false,
            _ => {}
        }
        self.cursor = 0;
        self.arrange(None);
    }

    fn press_on_list(&mut self, key: KeyCode) -> Option<Task> {
        let node = self.outline.rows.get(self.cursor).copied();
        match key {
            _ if let Some(step) = rows_to_move(key, self.window.1) => {
                self.cursor = self
                    .cursor
                    .saturating_add_signed(step)
                    .min(self.outline.rows.len().saturating_sub(1));
                self.has_moved = true;
            }
            KeyCode::Right | KeyCode::Char('l') => self.fold(node?, true),
            KeyCode::Left | KeyCode::Char('h') => self.fold(node?, false),
            KeyCode::Char('/') => self.is_typing = true,
            KeyCode::Esc => {
                self.filter = Filter::default();
                self.arrange(node);
            }
            KeyCode::Tab => {
                self.filter.next_section();
                self.cursor = 0;
                self.arrange(None);
            }
            KeyCode::Char('s') => {
                self.order = self.order.next();
                self.arrange(node.filter(|_| self.has_moved));
            }
            KeyCode::Char('?') => self.dialog = Some(dialogs::help(self.page())),
            KeyCode::Char('q') => self.is_quitting = true,
            KeyCode::Enter | KeyCode::Char(' ' | 'a' | 'p' | 'r' | 'u' | 'v')
                if self.work.is_some() =>
            {
                self.message = Some("Wait for the scan to finish.".into());
            }
            KeyCode::Char(' ') => self.toggle(Some(node?)),
            KeyCode::Char('a') => self.toggle(None),
            KeyCode::Char('p') => return self.pin(),
            KeyCode::Char('v') => return self.shelve(),
            KeyCode::Char('r') => return Some(Task::Scan),
            KeyCode::Char('u') => return Some(Task::PreviewUndo(self.own_run.clone())),
            KeyCode::Enter => match &self.marks.as_ref()?.plan {
                plan if plan.has_work() => {
                    let apply = if self.marks.as_ref()?.has_recent() {
                        Task::ApplyNow
                    } else {
                        Task::Apply
                    };
                    self.dialog =
                        Some(dialogs::review(self.page(), plan, apply(Consent::to(plan).into())));
                }
                _ => {
                    self.message = Some(
                        "Nothing is marked. Space marks a row, and a marks all that can go.".into(),
                    );
                }
            },
            _ => {}
        }
        None
    }

    /// Closing a row that is not open closes the one above it.
    fn fold(&mut self, node: usize, open: bool) {
        let Node { parent, is_open, ref children, .. } = self.outline.nodes[node];
        let node = parent.filter(|_| !open && (!is_open || children.is_empty())).unwrap_or(node);
        (self.outline.nodes[node].is_open, self.has_moved) = (open, true);
        self.arrange(Some(node));
    }

    fn toggle(&mut self, top: Option<usize>) {
        let Some(marks) = &mut self.marks else { return };
        self.message = match marks.toggle(
            self.outline.items_in(top),
            top.and_then(|node| self.outline.nodes[node].item),
            &self.outline,
        ) {
            None if top.is_some() => Some("That is held, so it cannot be marked.".into()),
            None => Some("Nothing here can go.".into()),
            Some(0) => None,
            Some(others) => Some(format!(
                "That needs {} to go first, now marked too.",
                count(others, "other item")
            )),
        };
    }

    fn shelve(&mut self) -> Option<Task> {
        let item = self
            .selected()?
            .item
            .zip(self.marks.as_ref())
            .map(|(item, marks)| &marks.report().items[item]);
        let tree = item.filter(|item| item.kind == Kind::Tree).map(|item| item.path.clone());
        self.message = tree.is_none().then(|| "Only a tree can be shelved.".into());
        tree.map(Task::PreviewShelving)
    }

    fn pin(&mut self) -> Option<Task> {
        self.has_moved = true;
        match &self.selected()?.key {
            Key::Path(path) => return Some(Task::Pin(path.clone(), None)),
            Key::Branch(path, name) => return Some(Task::Pin(path.clone(), Some(name.clone()))),
            _ => {
                self.message =
                    Some("A tree, an output, a branch or an entry can be pinned.".into());
            }
        }
        None
    }
}

/// How many rows a key moves by.
fn rows_to_move(key: KeyCode, page: usize) -> Option<isize> {
    Some(match key {
        KeyCode::Down | KeyCode::Char('j') => 1,
        KeyCode::Up | KeyCode::Char('k') => -1,
        KeyCode::PageDown => page.cast_signed(),
        KeyCode::PageUp => -page.cast_signed(),
        KeyCode::End | KeyCode::Char('G') => isize::MAX,
        KeyCode::Home | KeyCode::Char('g') => isize::MIN,
        _ => return None,
    })
}
