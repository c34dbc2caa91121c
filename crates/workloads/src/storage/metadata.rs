//! Rates of creating, looking up and removing files and folders, through fio's metadata engines.

use std::time::{Duration, Instant};

use shakedown_model::event::Figure;
use shakedown_model::job::MetadataJob;
use shakedown_model::units::median;

use super::fio;
use super::folder::Folder;
use crate::{Control, Result, unexplained};

pub fn run(job: &MetadataJob, control: &Control) -> Result<()> {
    control.progress_within("preparing", fio::PATIENCE);
    let folder = Folder::create(&job.workspace, "stg-meta")?;
    let count = job.entries();
    folder.room(count * 2, count * 8192)?;
    let mut rates = MetadataJob::OPERATIONS.map(|_| Ok(Vec::new()));
    let round = || {
        for (operation, rates) in MetadataJob::OPERATIONS.iter().zip(&mut rates) {
            control.meet(None);
            if let Ok(so_far) = rates {
                match measure(job, operation, &folder, control) {
                    Ok(rate) => so_far.push(rate),
                    Err(problem) => *rates = Err(problem),
                }
            }
        }
    };
    let rounds = repeat_if_short(MetadataJob::LONG_ROUND, control, round);
    for (operation, rates) in MetadataJob::OPERATIONS.iter().zip(rates) {
        let note = format!("{} threads, {count} entries, {rounds}", job.threads);
        let rate = rates.map(|rates| median(rates).unwrap_or(0.0));
        let figure = rate.map(|rate| Figure { indicative: rate > job.highest_rate(), ..Figure::new(rate, note) });
        control.result(MetadataJob::subject(operation), figure);
    }
    folder.remove();
    Ok(())
}

/// The team repeats the round together or not at all. Returns how the figures came about.
fn repeat_if_short(long: Duration, control: &Control, mut round: impl FnMut()) -> String {
    control.meet(None);
    let start = Instant::now();
    round();
    if control.meet((start.elapsed() >= long).then(|| "enough".to_owned())).is_some() {
        return "one round".to_owned();
    }
    (1..MetadataJob::ROUNDS).for_each(|_| round());
    format!("median of {} rounds", MetadataJob::ROUNDS)
}

fn measure(job: &MetadataJob, operation: &str, folder: &Folder, control: &Control) -> Result<f64> {
    let kind = if operation.starts_with("dir") { "dir" } else { "file" };
    let options = [
        fio::directory(&folder.own),
        format!("--filename_format={kind}.$jobnum.$filenum"),
        format!("--ioengine={operation}"),
        format!("--numjobs={}", job.threads),
        format!("--nrfiles={}", job.files),
        "--filesize=4k".to_owned(),
        "--fallocate=none".to_owned(),
        "--openfiles=1".to_owned(),
        // Otherwise fio writes every file before it starts the clock.
        "--create_on_open=1".to_owned(),
    ];
    let start = Instant::now();
    let totals = fio::run(operation, &options, control)?;
    let planned = job.entries();
    if totals.total_ios != planned {
        return Err(unexplained(
            operation,
            format!("fio did {} of {planned} in {:?}", totals.total_ios, start.elapsed()),
        ));
    }
    Ok(planned as f64 / (totals.milliseconds.max(1) as f64 / 1e3))
}

#[test]
fn only_a_short_round_is_repeated() {
    let rounds = |long| {
        let mut count = 0;
        (repeat_if_short(long, &Control::alone(drop), || count += 1), count)
    };
    assert_eq!(rounds(Duration::MAX), ("median of 3 rounds".to_owned(), 3));
    assert_eq!(rounds(Duration::ZERO), ("one round".to_owned(), 1));
}
