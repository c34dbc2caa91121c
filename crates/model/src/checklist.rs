//! A contract's acceptance criteria.

mod checks;
mod limit;
mod needs;
mod parse;

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use self::checks::{Measure, Scope, can_be_slow, known_ids, test_of};
pub use self::limit::{Bound, Limit};
pub use self::parse::explain as explain_yaml;
use crate::explanation::Tool;
use crate::host::{Host, Target};
use crate::report::Signature;

pub const DEFAULT: &str = include_str!("../suites/checklists/default.yaml");

/// A journal stores the file as it was typed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "File", into = "File")]
pub struct Checklist {
    file: File,
    pub title: String,
    /// The contracted nodes. Without any, they are all the nodes that were tested.
    pub targets: Vec<Target>,
    lines: Vec<Line>,
    /// The positions of the lines, by their check.
    index: BTreeMap<String, Vec<usize>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct File {
    source: String,
    text: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Line {
    pub reference: String,
    pub wording: String,
    /// `None` for an item that a person ticks.
    pub criterion: Option<Criterion>,
    pub ticked: Option<Signature>,
    pub waiver: Option<Waiver>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Criterion {
    /// A check's id, or with [`Measure::Group`] the start of several.
    pub check: String,
    pub measure: Measure,
    /// The parts of which each needs evidence.
    pub scope: Scope,
    pub limit: Limit,
    pub typed_limit: String,
    pub conditions: Conditions,
    /// Only this tool's imported logs are evidence. Without one, only our own runs are.
    pub tool: Option<Tool>,
}

/// What a run must have used for its figure to count.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Conditions {
    pub path: Option<PathBuf>,
    pub threads: Option<u32>,
    pub batch: Option<u32>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Waiver {
    pub signature: Signature,
    /// Without any, it holds for all.
    pub hosts: Vec<Host>,
    /// It also excuses a line that was not tested.
    pub untested: bool,
}

impl Waiver {
    /// What concerns no host in particular concerns all.
    pub fn covers(&self, hosts: &[Host]) -> bool {
        self.hosts.is_empty() || (!hosts.is_empty() && hosts.iter().all(|host| self.hosts.contains(host)))
    }
}

impl Checklist {
    /// An error names the file, the line and, where one is close, the right spelling.
    pub fn parse(source: &str, text: &str) -> Result<Self, String> {
        let text = text.trim_start_matches('\u{feff}');
        let (title, targets, lines) = parse::document(text).map_err(|why| format!("{source}: {why}"))?;
        let file = File { source: source.to_owned(), text: text.to_owned() };
        let mut checklist = Self { file, title, targets, lines: Vec::new(), index: BTreeMap::new() };
        lines.into_iter().for_each(|line| checklist.push(line));
        Ok(checklist)
    }

    fn push(&mut self, line: Line) {
        if let Some(criterion) = &line.criterion {
            self.index.entry(criterion.check.clone()).or_default().push(self.lines.len());
        }
        self.lines.push(line);
    }

    pub fn source(&self) -> &str {
        &self.file.source
    }

    pub fn lines(&self) -> &[Line] {
        &self.lines
    }

    pub fn criteria(&self) -> impl DoubleEndedIterator<Item = &Criterion> {
        self.lines.iter().filter_map(|line| line.criterion.as_ref())
    }

    /// The lines that name this check or a group that holds it, each with its position.
    pub fn about<'a>(&'a self, id: &'a str) -> impl Iterator<Item = (usize, &'a Criterion)> {
        let starts = id.match_indices('.').map(|(at, _)| &id[..at]).chain([id]);
        let positions = starts.filter_map(|start| self.index.get(start)).flatten();
        let all = positions.filter_map(|&position| Some((position, self.lines[position].criterion.as_ref()?)));
        all.filter(move |(_, criterion)| criterion.measure == Measure::Group || criterion.check == id)
    }

    /// Adds the terms of an earlier checklist that this one lacks, so that a laxer file cannot undo a stricter one.
    /// Ticks and waivers of the lines that both have are this one's.
    pub fn keep_terms_of(&mut self, earlier: &Self) {
        let before = self.lines.len();
        for line in &earlier.lines {
            if !self.lines.iter().any(|own| own.reference == line.reference && own.criterion == line.criterion) {
                self.push(line.clone());
            }
        }
        if self.lines.len() > before && self.file.source != earlier.file.source {
            self.file.source += &format!(" and {}", earlier.file.source);
        }
        let known: std::collections::HashSet<Host> = self.targets.iter().map(|target| target.host.clone()).collect();
        self.targets.extend(earlier.targets.iter().filter(|target| !known.contains(&target.host)).cloned());
    }
}

impl TryFrom<File> for Checklist {
    type Error = String;

    fn try_from(file: File) -> Result<Self, String> {
        Self::parse(&file.source, &file.text)
    }
}

impl From<Checklist> for File {
    fn from(checklist: Checklist) -> Self {
        checklist.file
    }
}
