//! Finds the runs and logs in a folder, and reads them.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use shakedown_judge::merge::{Import, Merged, Run, Terms};
use shakedown_judge::{merge, totals};
use shakedown_logs::bobber::{self, Log};
use shakedown_model::checklist::Checklist;
use shakedown_model::event::{Problem, Subject};
use shakedown_model::journal::{Entry, Header, Record};
use shakedown_model::report::{Check, Status};
use shakedown_model::scaling::Scaling;
use shakedown_runner::journal;

use crate::exit::Failure;
use crate::outputs::PARAMETERS;

/// Far above any log of Bobber's, even with NCCL's debug output.
const MOST_BYTES: u64 = 512 << 20;

const UNREADABLE: &str = "Restore the file or run its test again, then move the bad one out of the folder.";

#[derive(Default)]
pub struct Contents {
    terms: Terms,
    runs: Vec<Run>,
    /// Whether there are any runs, readable or not.
    pub has_runs: bool,
    /// Whether the folder is itself a run's.
    pub is_one_run: bool,
    pub scaling: Scaling,
    /// One for each journal that could not be read, and each of Bobber's logs that went wrong.
    pub flaws: Vec<Check>,
    pub bobber_logs: usize,
    pub bobber_version: Option<String>,
    /// Logs of something else.
    pub skipped: Vec<String>,
}

/// A run that has lost its journal is still a run, and must not vanish from the verdict.
pub fn is_run(folder: &Path) -> bool {
    let has = |name| folder.join(name).symlink_metadata().is_ok();
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let has_run_id =
        name.split('-').map(str::len).eq([8, 6, 6]) && name.chars().all(|c| c == '-' || c.is_ascii_hexdigit());
    has(journal::FILE) || (has("raw") && has(PARAMETERS)) || (has_run_id && !folder.is_file())
}

fn names(folder: &Path) -> io::Result<Vec<String>> {
    let names = fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
    let mut names = names.collect::<io::Result<Vec<_>>>()?;
    // A run is known by its own name where it also has another.
    names.sort_by_key(|name| (name == "latest", name.clone()));
    Ok(names)
}

/// Oldest first. A journal whose header cannot be read is reported when the rest of it is.
fn headers<'a>(folders: impl Iterator<Item = &'a Path>) -> Vec<Header> {
    let first = |folder: &Path| {
        let line = BufReader::new(File::open(folder.join(journal::FILE)).ok()?).lines().next()?.ok()?;
        let Entry { time, record: Record::Started(header) } = serde_json::from_str(&line).ok()? else { return None };
        Some((time, *header))
    };
    let mut all = Vec::from_iter(folders.filter_map(first));
    all.sort_by_key(|(time, _)| *time);
    all.into_iter().map(|(_, header)| header).collect()
}

/// Without a `checklist`, the runs are judged by their own.
pub fn read(logs: &Path, mixed_versions: bool, checklist: Option<Checklist>) -> Result<Contents, Failure> {
    let names = names(logs).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => Failure::NoLogs(format!("{} does not exist", logs.display())),
        io::ErrorKind::NotADirectory => Failure::BadInput(format!(
            "{} is not a folder; name a folder of logs, or give another tool's log to `shakedown explain`",
            logs.display()
        )),
        _ => Failure::BadInput(format!("{}: {error}; name a folder of logs", logs.display())),
    })?;
    let mut contents = Contents { is_one_run: is_run(logs), ..Contents::default() };
    if contents.is_one_run {
        contents.terms = Terms::new(&headers([logs].into_iter()), checklist);
        contents.add_run(logs, ".");
        return Ok(contents);
    }
    let paths = Vec::from_iter(names.iter().map(|name| logs.join(name)));
    contents.terms = Terms::new(&headers(paths.iter().map(AsRef::as_ref)), checklist);
    let (mut seen, mut versions) = (BTreeSet::new(), BTreeSet::new());
    for (name, path) in names.into_iter().zip(paths) {
        if bobber::test_of(&name).is_some() {
            versions.extend(contents.add_log(&path, &name));
        } else if is_run(&path) {
            if seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())) {
                contents.add_run(&path, &name);
            }
        } else if name.ends_with(".log") {
            contents.skipped.push(name);
        } else if let Some(log) = name.split_once(".log.").and_then(|(stem, _)| Log::named(&format!("{stem}.log")))
            && !logs.join(&log.name).exists()
        {
            contents.bobber_logs += 1;
            let note = format!("{name}: it is not read until it is unpacked as {}", log.name);
            contents.add_flaw(&format!("{}.log", log.test.prefix()), Status::Error, note);
        }
    }
    let versions = Vec::from_iter(versions);
    if versions.len() > 1 && !mixed_versions {
        let versions = versions.join(" and ");
        let why = format!("the logs come from Bobber {versions}; --override-version-check reads them together");
        return Err(Failure::BadInput(why));
    }
    if !contents.has_runs && contents.bobber_logs == 0 {
        return Err(Failure::NoLogs(format!("{} holds no runs and none of Bobber's logs", logs.display())));
    }
    Ok(Contents { bobber_version: versions.into_iter().next_back(), ..contents })
}

/// Tools print stray bytes, which spoil no figure.
fn text(path: &Path) -> io::Result<String> {
    let about = fs::metadata(path)?;
    if !about.is_file() || about.len() > MOST_BYTES {
        return Err(io::Error::other("it is not a file of at most 512 MiB"));
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(MOST_BYTES).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy_owned(bytes))
}

impl Contents {
    /// Takes the runs out. Bobber's logs name no hosts and record no survey, so they give no report.
    pub fn merge(&mut self, imports: Vec<Import>) -> Result<Merged, Failure> {
        if !self.has_runs {
            return Err(Failure::bad_input("the folder holds only Bobber's logs, and this needs a run of shakedown"));
        }
        let (terms, runs) = (std::mem::take(&mut self.terms), std::mem::take(&mut self.runs));
        let mut merged = terms.merge(runs, imports).map_err(Failure::BadInput)?;
        merge::add(&mut merged.report, self.flaws.clone(), "unusable-log", UNREADABLE);
        Ok(merged)
    }

    fn add_flaw(&mut self, id: &str, status: Status, note: String) {
        self.flaws.push(Check::new(Subject::new(id, None), Vec::new(), status, note));
    }

    fn add_run(&mut self, path: &Path, name: &str) {
        self.has_runs = true;
        let mut evidence = match journal::read(path) {
            Ok(evidence) => evidence,
            Err(error) => {
                let note = format!("the run in {} cannot be read: {}", path.display(), error.root_cause());
                return self.add_flaw("node.journal", Status::Error, note);
            }
        };
        let mut run = self.terms.judge(name, &mut evidence);
        run.report.run.running = journal::is_held(path);
        // Copying a folder can turn `latest` into a second copy of its run.
        if !self.runs.iter().any(|other| other.report.run == run.report.run && other.report.checks == run.report.checks)
        {
            self.scaling.readings.extend(totals::readings(&evidence, &run.report));
            self.runs.push(run);
        }
        // Freeing a large run's millions of strings takes a tenth of the command's time.
        std::thread::spawn(|| drop(evidence));
    }

    /// Returns the version of Bobber that wrote it.
    fn add_log(&mut self, path: &Path, name: &str) -> Option<String> {
        self.bobber_logs += 1;
        let id = format!("{}.log", bobber::test_of(name)?.prefix());
        let Some(log) = Log::named(name) else {
            self.add_flaw(&id, Status::Error, format!("{name}: its name lacks the iteration, node count or version"));
            return None;
        };
        let readings = match text(path) {
            Ok(text) => log.read(&text),
            Err(error) => log.spoiled(&Problem::new(Problem::UNEXPLAINED, error)),
        };
        if let Some(flaw) = readings.iter().find_map(|reading| reading.outcome.as_ref().err()) {
            self.add_flaw(&id, flaw.status, format!("{name}: {}", flaw.why));
        }
        self.scaling.readings.extend(readings);
        Some(log.version)
    }
}
