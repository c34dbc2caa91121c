//! The logs that Bobber leaves: what their names say, and what its scripts print around each tool.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use shakedown_model::event::Problem;
use shakedown_model::explanation::Fabric;
use shakedown_model::report::Status;
use shakedown_model::scaling::{Details, Flaw, Metric, Reading, mean};
use shakedown_model::settings::Test;
use shakedown_model::units::{Unit, counted};

use crate::fio::text::{self as fio_text, Direction};
use crate::printed::{self, pattern};
use crate::{catalogue, dali, explain, mdtest, nccl_tests};

const PREFIXES: [(&str, Test); 6] = [
    ("stg_bw_", Test::StorageBandwidth),
    ("stg_125k_", Test::Storage125k),
    ("stg_iops_", Test::StorageIops),
    ("stg_meta_", Test::StorageMetadata),
    ("nccl_", Test::Nccl),
    ("dali_", Test::Dali),
];

static NAME: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"_iteration_[0-9]+_(.*)systems_([1-9][0-9]{0,4})_version_([0-9]+(?:_[0-9]+)*)"));
static GPUS: LazyLock<Regex> = LazyLock::new(|| pattern(r"gpus_([0-9]{1,4})_"));
static FIO: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^\S*fio --.*"));

/// A log, as far as its name tells.
#[derive(Clone, Debug)]
pub struct Log {
    pub name: String,
    pub test: Test,
    pub nodes: usize,
    pub version: String,
    /// The flags that the name records.
    flags: String,
}

type Found = Result<Vec<(&'static Metric, f64, Details)>, Problem>;

/// The test whose log a file of this name would be.
pub fn test_of(name: &str) -> Option<Test> {
    PREFIXES.iter().find(|(prefix, _)| name.starts_with(prefix) && name.ends_with(".log")).map(|(_, test)| *test)
}

impl Log {
    pub fn named(name: &str) -> Option<Self> {
        let (test, found) = (test_of(name)?, NAME.captures(name)?);
        let (nodes, version) = (found[2].parse().ok()?, found[3].replace('_', "."));
        Some(Self { name: name.to_owned(), test, nodes, version, flags: found[1].to_owned() })
    }

    /// A log that went wrong anywhere gives no figure at all, but a flaw for each one that it should have given.
    pub fn read(&self, text: &str) -> Vec<Reading> {
        let found = match self.test {
            Test::Nccl => self.nccl(text),
            Test::Dali => self.dali(text),
            Test::StorageMetadata => self.metadata(text),
            _ => self.fio(text),
        };
        match found.and_then(|all| known_failure(text).map_or(Ok(all), Err)) {
            Ok(all) => all.into_iter().map(|(metric, value, more)| self.reading(metric, Ok(value), more)).collect(),
            Err(problem) => self.spoiled(&problem),
        }
    }

    pub fn spoiled(&self, problem: &Problem) -> Vec<Reading> {
        let status = catalogue::describe(&problem.cause).status.max(Status::Error);
        let flaw = Flaw { status, why: problem.detail.clone() };
        Metric::of(self.test).map(|metric| self.reading(metric, Err(flaw.clone()), Details::default())).collect()
    }

    fn reading(&self, metric: &'static Metric, outcome: Result<f64, Flaw>, details: Details) -> Reading {
        // Each call of the fio script makes a folder of its own.
        let options = details.options.iter().filter(|(name, _)| !matches!(name.as_str(), "directory" | "command"));
        let series = format!("{} {:?}", self.flags, Vec::from_iter(options));
        Reading { metric, nodes: self.nodes, hosts: Vec::new(), source: self.name.clone(), series, outcome, details }
    }

    fn fio(&self, text: &str) -> Found {
        // The script lays the files out, writes and reads, and prints each command before its output.
        let calls = FIO.find_iter(text).map(|command| command.as_str().trim()).zip(FIO.split(text).skip(1));
        let calls = calls.map(|(command, output)| Ok((command, fio_text::read(output)?)));
        let calls = calls.collect::<Result<Vec<_>, Problem>>()?;
        let timed: Vec<_> = calls.iter().filter(|(command, _)| !command.contains("--create_only=1")).collect();
        let ([write, read], true) = (&timed[..], text.contains("Done Running FIO Test")) else {
            return Err(printed::failure(text, "the log does not hold one whole write pass and one whole read pass"));
        };
        let figure = |metric: &'static Metric| {
            let ((command, output), direction) =
                if metric.key == "read" { (read, Direction::Read) } else { (write, Direction::Write) };
            let rates: Vec<_> = output.rates.iter().filter(|rate| rate.direction == direction).collect();
            let reported = output.summaries.iter().filter(|summary| **summary == direction).count().min(rates.len());
            if reported != self.nodes || !rates.len().is_multiple_of(reported) {
                let symptom = format!("{reported} of {} gave a {} result", counted(self.nodes, "node"), metric.key);
                return Err(printed::failure(text, &symptom));
            }
            let each =
                rates.iter().map(|rate| if metric.unit == Unit::Iops { rate.iops } else { rate.bytes_per_second });
            Ok((metric, each.sum(), Details { options: fio_options(command), ..Details::default() }))
        };
        Metric::of(self.test).map(figure).collect()
    }

    fn nccl(&self, text: &str) -> Found {
        let (ranks, peak) = nccl_tests::read(text)?;
        let gpus = GPUS.captures(&self.flags).and_then(|found| found[1].parse::<usize>().ok());
        if let Some(planned) = gpus.map(|gpus| gpus * self.nodes).filter(|planned| *planned != ranks) {
            return Err(Problem::new("no-result", format!("{ranks} of {planned} ranks took part")));
        }
        let figure = |(metric, peak): (_, nccl_tests::Peak)| {
            (metric, peak.bytes_per_second(), Details { item_bytes: Some(peak.bytes as f64), ..Details::default() })
        };
        Ok(Metric::of(self.test).zip(peak).map(figure).collect())
    }

    fn metadata(&self, text: &str) -> Found {
        let output = mdtest::read(text)?;
        if let Some(nodes) = output.nodes.filter(|nodes| *nodes != self.nodes) {
            return Err(Problem::new("no-result", format!("{nodes} of {} took part", counted(self.nodes, "node"))));
        }
        let figure = |metric: &'static Metric| Some((metric, *output.rates.get(metric.key)?, Details::default()));
        Ok(Metric::of(self.test).filter_map(figure).collect())
    }

    fn dali(&self, text: &str) -> Found {
        // Only their order tells the data sets apart, so none counts unless all are there.
        let sets: Vec<_> = Metric::of(self.test).filter(|metric| metric.takes_limit()).collect();
        let speeds: Option<Vec<_>> =
            dali::read(text, self.nodes).iter().map(|set| set.warm_speeds(self.nodes)).collect();
        let Some(speeds) = speeds.filter(|speeds| speeds.len() == sets.len()) else {
            return Err(printed::failure(text, "not every node finished all four data sets"));
        };
        let figure = |metric: &'static Metric| {
            let speeds = &speeds[sets.iter().position(|set| set.key == metric.key)?];
            let resolution = metric.key.split(' ').next()?;
            let [item_bytes, data_set_bytes] =
                ["First image size from ", "Directory "].map(|opening| stated_size(text, opening, resolution));
            let factor = self.nodes as f64 * if metric.takes_limit() { 1.0 } else { item_bytes? };
            let slowest = speeds.first().map(|speed| speed * factor);
            let details = Details { item_bytes, data_set_bytes, slowest, ..Details::default() };
            Some((metric, mean(speeds.iter().copied())? * factor, details))
        };
        Ok(Metric::of(self.test).filter_map(figure).collect())
    }
}

/// What the lines around a whole table show. Whether it is whole, and of enough ranks, the log's own reader has judged.
fn known_failure(text: &str) -> Option<Problem> {
    let findings = explain::read("", text.as_bytes(), Fabric::default()).expect("memory can be read").findings;
    let is_judged = |cause: &str| ["no-result", "unknown-log", "ranks-not-joined"].contains(&cause);
    let first = findings.into_iter().find(|found| found.status >= Status::Error && !is_judged(&found.cause))?;
    Some(Problem::new(&first.cause, first.message))
}

/// From the lines that the image generator prints.
fn stated_size(text: &str, opening: &str, resolution: &str) -> Option<f64> {
    let line = text.lines().find(|line| line.starts_with(opening) && line.contains(resolution))?;
    printed::number(line.rsplit_once("in bytes:")?.1.trim())
}

/// Of an option that is given twice, the later wins.
fn fio_options(command: &str) -> BTreeMap<String, String> {
    let options = command.split_whitespace().filter_map(|word| word.strip_prefix("--"));
    let pairs = options.map(|option| option.split_once('=').unwrap_or((option, "1"))).chain([("command", command)]);
    pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}
