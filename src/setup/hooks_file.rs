//! Adds gleaner's hooks to the text of an agent's settings, or removes them. Every other setting
//! keeps its order, spelling and comments. This module writes no file.

use std::collections::BTreeSet;
use std::path::Path;

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstNode, CstObject, CstRootNode};
use serde::{Deserialize, Serialize};

use super::agents::{Agent, Format};
use super::change::EditError;

/// What setup had to create, so that `--remove` deletes nothing else. It is stored as `setup.json`,
/// which later releases must be able to read: a new field needs a default.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Created {
    pub(super) folders: BTreeSet<String>,
    /// Each profile, and a file that has its hooks.
    pub(super) files: BTreeSet<(String, String)>,
    /// The files that the hooks and the watcher name with `--with`.
    pub(super) added_configs: BTreeSet<String>,
    pub(super) has_watcher: bool,
    /// A file and a key in it. The empty key is the file itself.
    keys: BTreeSet<(String, String)>,
}

/// One agent's settings file, and what is needed to edit it.
pub(super) struct Edit<'a> {
    pub(super) agent: &'a Agent,
    pub(super) file: &'a Path,
    /// How a shell calls gleaner.
    pub(super) program: &'a str,
    pub(super) created: &'a mut Created,
}

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// A hook's command, without its variables and `-v`.
fn words_of(command: &str) -> Vec<String> {
    let words = shlex::split(command).unwrap_or_default().into_iter();
    words
        .skip_while(|word| word == "env" || word.starts_with("XDG_"))
        .filter(|word| !["-v", "-vv", "--verbose"].contains(&word.as_str()))
        .collect()
}

impl Edit<'_> {
    pub(super) fn install(mut self, text: Option<&str>) -> Result<String, EditError> {
        let format = self.agent.format;
        self.created.files.insert((self.agent.profile.into(), self.file.to_string_lossy().into()));
        self.record_created("", text.is_none());
        let (mark, root) = self.parse(text.unwrap_or("{}\n"))?;
        let top = root.object_value_or_create().ok_or(EditError::NotAnObject)?;
        if format.is_versioned() && top.get("version").is_none() {
            self.record_created("version", true);
            top.insert(0, "version", 1.into());
        }
        self.record_created("hooks", top.get("hooks").is_none());
        let hooks = top.object_value_or_create("hooks").ok_or(EditError::HooksNotAnObject)?;
        for (event, action) in format.events() {
            self.record_created(event, hooks.get(event).is_none());
            let list = hooks.array_value_or_create(event).ok_or(EditError::EventNotAList(event))?;
            let command = format!("{} hook {action}", self.program);
            let own = self.own_hooks(&list, action);
            for hook in own.iter().filter(|hook| self.command_of(hook).as_ref() != Some(&command)) {
                super::keeps_its_config(&self.command_of(hook).unwrap_or_default(), &command)?;
                hook.get(format.command_key())
                    .inspect(|old| old.set_value(command.as_str().into()));
            }
            // A start hook with the short limit of an end hook is given its own. Any other limit is the user's choice.
            let ((key, limit), (_, short)) = (format.time_limit(action), format.time_limit("end"));
            for old in own.iter().filter_map(|hook| hook.get(key)).filter(|_| limit != short) {
                if old.value().is_some_and(|value| value.to_string() == short.to_string()) {
                    old.set_value(limit.into());
                }
            }
            if own.is_empty() {
                list.append(format.hook(&command, action));
            }
        }
        Ok(format!("{mark}{root}"))
    }

    /// `None` if the file was gleaner's own, and nothing else has been put into it.
    pub(super) fn remove(self, text: &str) -> Result<Option<String>, EditError> {
        let (mark, root) = self.parse(text)?;
        let Some((top, hooks)) =
            root.object_value().and_then(|top| Some((top.clone(), top.object_value("hooks")?)))
        else {
            return Ok(Some(text.to_owned()));
        };
        for (event, action) in self.agent.format.events() {
            let Some(list) = hooks.array_value(event) else { continue };
            for hook in self.own_hooks(&list, action) {
                // Its group goes with it, unless that has other hooks.
                let siblings = hook.parent().and_then(|parent| parent.as_array());
                let group = list.elements().into_iter().find(|entry| {
                    let inner = entry.as_object().and_then(|entry| entry.array_value("hooks"));
                    inner.zip(siblings.as_ref()).is_some_and(|(inner, siblings)| {
                        inner.elements().len() == 1 && inner.to_string() == siblings.to_string()
                    })
                });
                group.unwrap_or(hook.into()).remove();
            }
            self.prune(&hooks, event, list.elements().is_empty());
        }
        let is_bare = hooks.properties().is_empty();
        self.prune(&top, "hooks", is_bare);
        self.prune(&top, "version", is_bare);
        let is_empty = root.to_string().split_whitespace().collect::<String>() == "{}";
        let is_own = self.was_created("") && !self.file.is_symlink();
        Ok((!(is_empty && is_own)).then(|| format!("{mark}{root}")))
    }

    /// For each of the agent's events, the program that gleaner's hook runs, if there is such a hook.
    pub(super) fn programs(
        &self,
        text: &str,
    ) -> Result<[(&'static str, Option<String>); 2], EditError> {
        let (_, root) = self.parse(text)?;
        let program = |event, action| {
            let list = root.object_value()?.object_value("hooks")?.array_value(event)?;
            words_of(&self.command_of(self.own_hooks(&list, action).first()?)?).into_iter().next()
        };
        Ok(self.agent.format.events().map(|(event, action)| (event, program(event, action))))
    }

    fn parse(&self, text: &str) -> Result<(&'static str, CstRootNode), EditError> {
        let (mark, text) =
            text.strip_prefix(BYTE_ORDER_MARK).map_or(("", text), |rest| (BYTE_ORDER_MARK, rest));
        // No more than the agent itself accepts: a file that it cannot read is the user's to fix.
        let options = ParseOptions {
            allow_comments: self.agent.format == Format::Gemini,
            allow_loose_object_property_names: false,
            allow_trailing_commas: false,
            allow_missing_commas: false,
            allow_single_quoted_strings: false,
            allow_hexadecimal_numbers: false,
            allow_unary_plus_numbers: false,
            allow_bare_decimal_point_numbers: false,
            allow_non_finite_numbers: false,
            allow_extended_string_escapes: false,
        };
        let root = CstRootNode::parse(text, &options)?;
        let members = root.object_value().map(|top| top.properties()).unwrap_or_default();
        if members.iter().filter(|it| it.decoded_name().as_deref() == Some("hooks")).count() > 1 {
            return Err(EditError::HooksTwice);
        }
        Ok((mark, root))
    }

    fn command_of(&self, hook: &CstObject) -> Option<String> {
        hook.get(self.agent.format.command_key())?.value()?.as_string_lit()?.decoded_value().ok()
    }

    /// The hooks that run some gleaner and nothing else, wherever that was installed.
    fn own_hooks(&self, list: &CstArray, action: &str) -> Vec<CstObject> {
        let is_gleaner = |command: String| {
            let words = words_of(&command);
            let words: Vec<_> = words.iter().map(String::as_str).collect();
            let [program, ref options @ .., "hook", its] = words[..] else { return false };
            let names_a_file = |pair: &[&str]| matches!(pair, ["--config" | "--with", _]);
            its == action
                && options.chunks(2).all(names_a_file)
                && (Path::new(program).ends_with("gleaner") || command.starts_with(self.program))
        };
        let is_own = |hook: &CstObject| self.command_of(hook).is_some_and(is_gleaner);
        let objects = |list: &CstArray| {
            list.elements().iter().filter_map(CstNode::as_object).collect::<Vec<_>>()
        };
        let in_group = |entry: CstObject| {
            entry.array_value("hooks").map_or(vec![entry.clone()], |hooks| objects(&hooks))
        };
        objects(list).into_iter().flat_map(in_group).filter(is_own).collect()
    }

    fn key(&self, key: &str) -> (String, String) {
        (self.file.to_string_lossy().into_owned(), key.to_owned())
    }

    fn record_created(&mut self, key: &str, is_new: bool) {
        let key = self.key(key);
        self.created.keys.extend(is_new.then_some(key));
    }

    fn was_created(&self, key: &str) -> bool {
        self.created.keys.contains(&self.key(key))
    }

    fn prune(&self, object: &CstObject, key: &str, is_unused: bool) {
        if let Some(member) = object.get(key).filter(|_| is_unused && self.was_created(key)) {
            member.remove();
        }
    }
}
