//! The table. Its columns have changed over the years, so they are taken from its header. It is read cell by cell,
//! since debug lines split its rows and pastes join them.

use shakedown_model::units::Bytes;

use crate::notes::{Notes, Sign};
use crate::printed;

const TYPES: [&str; 9] = ["float", "half", "double", "bfloat16", "int", "uint", "char", "f8e", "fp8"];
const MOST_COLUMNS: usize = 32;

#[derive(Clone, Copy, Debug)]
pub struct Peak {
    pub bytes: u64,
    pub busbw_gbs: f64,
}

impl Peak {
    pub fn bytes_per_second(self) -> f64 {
        self.busbw_gbs * 1e9
    }

    pub fn best(one: Option<Self>, other: Option<Self>) -> Option<Self> {
        one.into_iter().chain(other).max_by(|a, b| a.busbw_gbs.total_cmp(&b.busbw_gbs))
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Column {
    Root,
    Algorithm,
    Bus,
    Wrong,
    /// The largest rounding error of older versions, which only the closing line judges.
    Error,
    Other,
}

impl Column {
    fn named(name: &str) -> Option<Self> {
        Some(match name {
            "root" => Self::Root,
            "algbw" => Self::Algorithm,
            "busbw" => Self::Bus,
            "#wrong" | "wrong" => Self::Wrong,
            "error" | "res" => Self::Error,
            // These come before the numbers, may be blank, or come after all that matters.
            "redop" | "op" | "timestamp" => return None,
            _ => Self::Other,
        })
    }
}

/// A row from its first number after the type on. `None` is N/A.
#[derive(Default)]
struct Row {
    bytes: u64,
    reduces: bool,
    cells: Vec<Option<f64>>,
}

/// What tells the collectives apart, from the largest row.
#[derive(Default)]
struct Shape {
    bus_over_algorithm: f64,
    reduces: bool,
    root: Option<f64>,
    checks_in_place: bool,
}

#[derive(Default)]
pub struct Table {
    columns: Option<Vec<Column>>,
    row: Option<Row>,
    shape: Shape,
    pub rows: usize,
    pub damaged: usize,
    pub last_bytes: u64,
    pub largest_bytes: u64,
    /// The better of the largest row's rates.
    pub at_largest: Option<Peak>,
    pub peak: Option<Peak>,
    pub out_of_place: Option<Peak>,
    pub is_checked: bool,
}

fn words(text: &str) -> Vec<&str> {
    text.split([' ', '\t', '|']).filter(|word| !word.is_empty()).collect()
}

/// The size, if these words open a row.
fn opening(words: &[&str]) -> Option<u64> {
    let [size, count, kind, ..] = words else { return None };
    size.parse().ok().filter(|_| count.parse::<u64>().is_ok() && TYPES.iter().any(|name| kind.starts_with(name)))
}

pub fn starts_row(text: &str) -> bool {
    text.trim_start().starts_with(|c: char| c.is_ascii_digit() || c == '|') && opening(&words(text)).is_some()
}

fn is_cell(word: &str) -> bool {
    word == "N/A" || word.parse::<f64>().is_ok()
}

/// The cell in a word that runs on into a message, as `-1node7:12:12` does. A host's name may begin with digits, but
/// only a root or an error is printed before a message, and no count but 0 begins with 0.
fn glued_cell(word: &str) -> Option<Option<f64>> {
    let length = if word.starts_with('0') { 1 } else { word.find(|c: char| !c.is_ascii_digit() && c != '-')? };
    if word.starts_with("N/A") { Some(None) } else { word[..length].parse().ok().map(Some) }
}

impl Table {
    pub fn line(&mut self, text: &str, notes: &mut Notes) {
        let words = words(text);
        if text.contains("busbw") {
            self.header(&words);
        }
        // A message that opens with a number does not go on with a row.
        let mut in_row = self.row.is_some() && words.iter().take(3).all(|word| is_cell(word));
        let mut at = 0;
        while at < words.len() {
            if let Some(bytes) = opening(&words[at..]) {
                self.damaged += usize::from(self.row.replace(Row { bytes, ..Row::default() }).is_some());
                in_row = !words[at + 2].contains([':', '[']);
                at += 2;
            } else if in_row {
                in_row = self.cell(words[at], notes);
            }
            at += 1;
        }
    }

    fn header(&mut self, words: &[&str]) {
        let after_type = words.iter().skip_while(|word| **word != "type").skip(1).take(MOST_COLUMNS);
        let names = after_type.take_while(|word| **word != "#" && !word.starts_with('(') && !is_cell(word));
        let mut columns: Vec<_> = names.filter_map(|name| Column::named(name)).collect();
        let last = columns.iter().rposition(|column| matches!(column, Column::Wrong | Column::Error));
        columns.truncate(last.map_or(0, |last| last + 1));
        self.columns = columns.contains(&Column::Bus).then_some(columns);
    }

    /// Returns whether the next word belongs to the row too.
    fn cell(&mut self, word: &str, notes: &mut Notes) -> bool {
        let Some(row) = &mut self.row else { return false };
        if is_cell(word) {
            row.cells.push(word.parse().ok());
        } else if row.cells.is_empty() && word.starts_with(char::is_alphabetic) {
            row.reduces = !word.starts_with("none");
            return word.bytes().all(|byte| byte.is_ascii_lowercase());
        } else {
            row.cells.extend(glued_cell(word));
        }
        let columns = self.columns.clone().unwrap_or_else(|| usual_columns(row));
        if let Some(row) = self.row.take_if(|row| row.cells.len() >= columns.len()) {
            self.add(&row, &columns, notes);
        }
        is_cell(word)
    }

    fn add(&mut self, row: &Row, columns: &[Column], notes: &mut Notes) {
        let under = |wanted| columns.iter().zip(&row.cells).filter(move |(column, _)| **column == wanted).map(|c| *c.1);
        let figures = |wanted| under(wanted).map(|cell| cell.filter(|&number| printed::is_possible(number)));
        if under(Column::Wrong).flatten().any(|count| count != 0.0) {
            notes.add(Sign::new("wrong-values", &format!("NCCL delivered wrong values at {}", Bytes(row.bytes))));
        }
        let checks = Vec::from_iter(under(Column::Wrong).chain(under(Column::Error)).map(|cell| cell.is_some()));
        self.is_checked |= checks.contains(&true);
        let Some(rates) = figures(Column::Bus).collect::<Option<Vec<_>>>() else {
            self.damaged += 1;
            return;
        };
        let peak = |&busbw_gbs| Some(Peak { bytes: row.bytes, busbw_gbs });
        self.out_of_place = Peak::best(self.out_of_place, rates.first().and_then(peak));
        self.peak = rates.iter().map(peak).fold(self.peak, Peak::best);
        (self.rows, self.last_bytes) = (self.rows + 1, row.bytes);
        if row.bytes >= self.largest_bytes {
            (self.largest_bytes, self.at_largest) = (row.bytes, rates.iter().map(peak).fold(None, Peak::best));
            self.shape = Shape {
                bus_over_algorithm: rates[0] / figures(Column::Algorithm).next().flatten().unwrap_or(f64::NAN),
                reduces: row.reduces,
                root: under(Column::Root).next().flatten().filter(|root| *root >= 0.0),
                checks_in_place: checks != [true, false],
            };
        }
    }

    pub fn counts_wrong(&self) -> bool {
        self.columns.as_ref().is_some_and(|columns| columns.contains(&Column::Wrong))
    }

    /// For versions that do not print it. Each collective has its own ratio of bus to algorithm bandwidth.
    pub fn collective(&self) -> &'static str {
        let Shape { bus_over_algorithm: ratio, reduces, root, checks_in_place } = self.shape;
        let is_one = (ratio - 1.0).abs() < 0.002;
        match (reduces, root.is_some(), checks_in_place) {
            _ if !ratio.is_finite() => "unknown",
            _ if ratio > 1.1 => "all_reduce",
            (true, true, _) => "reduce",
            (false, true, _) if is_one => "broadcast",
            (false, true, _) => "unknown",
            (true, false, false) => "sendrecv",
            (true, false, true) if is_one => "all_reduce",
            (true, false, true) => "reduce_scatter",
            (false, false, false) => "alltoall",
            (false, false, true) => "all_gather",
        }
    }
}

/// For an excerpt without its header. A time is above 0, and a root, unless one was asked for, is not. Only
/// versions that count wrong values print the root -1.
fn usual_columns(row: &Row) -> Vec<Column> {
    let has_root = row.cells.first().copied().flatten().is_none_or(|first| first <= 0.0);
    let check = if row.cells.first() == Some(&Some(-1.0)) { Column::Wrong } else { Column::Error };
    let half = [Column::Other, Column::Algorithm, Column::Bus, check];
    has_root.then_some(Column::Root).into_iter().chain(half).chain(half).collect()
}
