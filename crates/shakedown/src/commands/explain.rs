//! `explain`: figures, verdict and cause from other tools' logs.

use std::io::{self, BufRead, IsTerminal};
use std::path::{Path, PathBuf};

use clap::Args;
use serde::Serialize;
use shakedown_logs::explain;
use shakedown_model::explanation::{Explanation, Fabric};
use shakedown_model::report::Verdict;
use shakedown_model::units::LinkRate;
use shakedown_report::explanation;
use walkdir::WalkDir;

use super::results::folder::is_run;
use crate::exit::{Failure, Outcome};
use crate::printing::{deliver, deliver_json, fitted};

const STANDARD_INPUT: &str = "-";
const GENERATIONS: [(&str, f64); 5] = [("fdr", 56.0), ("edr", 100.0), ("hdr", 200.0), ("ndr", 400.0), ("xdr", 800.0)];

const EXAMPLES: &str = "\
Examples:
  shakedown explain all_reduce.log
  shakedown explain --nics 8 --link-rate 400Gb/s slurm-1234.out
  dmesg | shakedown explain";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// Logs, folders of logs, or - for standard input [default: a pipe into the command]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    /// The compute ports of each node, to hold NCCL and lists of ports to
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u16).range(1..=256))]
    nics: Option<u16>,
    /// Each port's rate, such as 400Gb/s or NDR, to hold NCCL, perftest and ibstat to
    #[arg(long, value_name = "RATE", value_parser = link_rate)]
    link_rate: Option<LinkRate>,
}

#[derive(Serialize)]
struct Document {
    verdict: Verdict,
    files: Vec<Explanation>,
}

fn link_rate(text: &str) -> Result<LinkRate, &'static str> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    // GB/s is eight times as much, so it is not taken for a slip.
    let is_gigabits = ["", "g", "gb", "gb/s", "gbps", "gbit", "gbit/s", "gbe"].contains(&&*unit.trim().to_lowercase());
    let typed = number.trim().parse().ok().filter(|_| is_gigabits && !unit.starts_with("GB"));
    let named = GENERATIONS.iter().find(|(name, _)| name.eq_ignore_ascii_case(text)).map(|(_, rate)| *rate);
    let gigabits = named.or(typed).filter(|rate| (1.0..=6400.0).contains(rate));
    let rate = gigabits.map(|gigabits| LinkRate { megabits: (gigabits * 1e3) as u32 });
    rate.ok_or("give gigabits a second, such as 400Gb/s, or one of FDR, EDR, HDR, NDR and XDR")
}

pub fn run(arguments: Arguments) -> Outcome {
    let fabric = Fabric { nics: arguments.nics.map(usize::from), link_rate: arguments.link_rate };
    let paths = logs(&arguments.files)?;
    let (mut verdicts, mut files) = (Vec::new(), Vec::new());
    for path in &paths {
        let log = if path == Path::new(STANDARD_INPUT) {
            explain::read(STANDARD_INPUT, io::stdin().lock(), fabric)
        } else {
            explain::file(path, fabric)
        };
        let log = log.map_err(|error| unreadable(path, error))?;
        verdicts.push(log.verdict);
        if arguments.json {
            files.push(Explanation { results: Vec::new(), ..log });
        } else {
            let text = explanation::text(&log) + if paths.len() > 1 { "\n" } else { "" };
            deliver(&*fitted(io::stdout(), &text))?;
        }
    }
    let verdict = verdicts.iter().copied().max().unwrap_or(Verdict::Incomplete);
    if arguments.json {
        deliver_json(&Document { verdict, files })?;
    } else if paths.len() > 1 {
        deliver(explanation::summary(&verdicts))?;
    }
    Ok(verdict)
}

fn unreadable(path: &Path, error: impl std::fmt::Display) -> Failure {
    Failure::BadInput(format!("cannot read {}: {error}", path.display()))
}

fn logs(named: &[PathBuf]) -> Result<Vec<PathBuf>, Failure> {
    if named.is_empty() {
        let mut input = io::stdin().lock();
        if input.is_terminal() || input.fill_buf().is_ok_and(<[u8]>::is_empty) {
            return Err(Failure::bad_input("name a log or a folder, or pipe a log in"));
        }
        return Ok(vec![STANDARD_INPUT.into()]);
    }
    let mut paths = Vec::new();
    for path in named {
        if path == Path::new(STANDARD_INPUT) || !path.metadata().map_err(|error| unreadable(path, error))?.is_dir() {
            paths.push(path.clone());
            continue;
        }
        if is_run(path) || is_run(&path.join("latest")) {
            let why = "holds shakedown's own results, which `shakedown parse-results` reads";
            return Err(Failure::BadInput(format!("{} {why}", path.display())));
        }
        let is_hidden = |found: &Path| {
            found != path && found.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
        };
        let before = paths.len();
        let walk = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
        for entry in walk.filter_entry(|entry| !is_hidden(entry.path())) {
            let found = match entry {
                Err(error) if error.loop_ancestor().is_some() || error.path().is_some_and(is_hidden) => continue,
                entry => entry.map_err(|error| unreadable(path, error))?.into_path(),
            };
            // A pipe or a device in a folder might never end.
            if found.is_file() {
                paths.push(found);
            }
        }
        if paths.len() == before {
            return Err(Failure::NoLogs(format!("{} holds no file", path.display())));
        }
    }
    Ok(paths)
}
