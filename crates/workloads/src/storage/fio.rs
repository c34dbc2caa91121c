//! Runs fio and follows its status reports.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use rustix::process::Signal;
use shakedown_logs::catalogue;
use shakedown_logs::fio::{Direction, Piece, Reader, Status, UNREADABLE};
use shakedown_model::event::Problem;
use shakedown_model::settings::Span;

use crate::control::FinishLine;
use crate::meter::Meter;
use crate::process::{NoLine, Tool};
use crate::{Control, Result, unexplained};

/// No I/O for this long is a stall.
const STALL: Duration = Duration::from_secs(30);
/// The job deals with a stall itself, before its agent would.
pub const PATIENCE: Duration = Duration::from_secs(60);

pub struct Measured {
    pub meter: Meter,
    pub totals: Direction,
    pub version: String,
}

/// fio reads a colon as a separator between folders.
pub fn directory(folder: &Path) -> String {
    format!("--directory={}", folder.display().to_string().replace(':', "\\:"))
}

/// Runs until `span` is met and, with a finish line, until the whole team has met it too.
pub fn measure(
    phase: &str,
    options: &[String],
    span: Span,
    mut finish: Option<&mut FinishLine>,
    control: &Control,
) -> Result<Measured> {
    let mut meter = Meter::new();
    let (version, totals) = follow(phase, &endless(options), control, true, |totals| {
        meter.record(totals.milliseconds as f64 / 1e3, totals.io_bytes as f64);
        let finished = meter.is_finished(span);
        finish.as_mut().map_or(finished, |line| line.passed(finished))
    })?;
    Ok(Measured { meter, totals, version })
}

/// Runs fio to its end.
pub fn run(phase: &str, options: &[String], control: &Control) -> Result<Direction> {
    Ok(follow(phase, options, control, true, |_| false)?.1)
}

/// One of thousands of like runs, which leaves fio's messages in the log but not its report.
pub fn repeat(phase: &str, options: &[String], control: &Control, until: Instant) -> Result<Direction> {
    Ok(follow(phase, &endless(options), control, false, |_| Instant::now() >= until)?.1)
}

fn endless(options: &[String]) -> Vec<String> {
    [&["--time_based".to_owned(), "--runtime=100d".to_owned()], options].concat()
}

/// Runs fio to its end, or until `enough` says so. Returns its version and its totals.
fn follow(
    phase: &str,
    options: &[String],
    control: &Control,
    in_full: bool,
    mut enough: impl FnMut(&Direction) -> bool,
) -> Result<(String, Direction)> {
    // Threads, because fio's forked workers leave the process group and could outlive the job.
    let fixed =
        ["--output-format=json", "--status-interval=500ms", "--name=shakedown", "--thread", "--group_reporting"];
    let arguments = [&fixed.map(str::to_owned), options].concat();
    let mut fio = if in_full { Tool::run("fio", &arguments) } else { Tool::start("fio", &arguments, "as before") }?;
    let (mut reader, mut last, mut complained) = (Reader::default(), None, false);
    let (mut operations, mut moved, mut satisfied, mut interrupted) = (0, Instant::now(), false, false);
    loop {
        let line = match fio.lines.next_within(STALL.saturating_sub(moved.elapsed())) {
            Ok(line) if moved.elapsed() < STALL => line,
            Err(NoLine::Closed) => break,
            _ => return Err(Problem::new("storage-stalled", format!("{phase}: no I/O ended for {STALL:?}"))),
        };
        match reader.line(&line) {
            Some(Piece::Message(message)) => {
                complained |= catalogue::is_known(&message);
                // An earlier report would not show a later error.
                last.take_if(|_| message.starts_with(UNREADABLE));
                eprintln!("{message}");
            }
            Some(Piece::Status(status, text)) => {
                if let Some(totals) = totals(&status).filter(|totals| totals.total_ios > 0) {
                    if std::mem::replace(&mut operations, totals.total_ios) != totals.total_ios {
                        moved = Instant::now();
                        control.progress_within(phase, PATIENCE);
                    }
                    satisfied = satisfied || enough(totals);
                    if satisfied && !interrupted && may_interrupt(&status) {
                        interrupted = true;
                        fio.interrupt();
                    }
                }
                last = Some((status, text));
            }
            None => {}
        }
    }
    let exit = fio.wait()?;
    let failed = |why: &dyn std::fmt::Display| unexplained(format!("fio, {phase}"), why);
    let (status, text) = last.ok_or_else(|| failed(&format!("no result, {exit}")))?;
    if in_full {
        eprint!("{text}");
    }
    if let Some(job) = status.jobs.iter().find(|job| job.error != 0) {
        return Err(failed(&std::io::Error::from_raw_os_error(job.error)));
    }
    if !(exit.success() || (interrupted && answers_interrupt(exit, &status, complained))) {
        return Err(failed(&exit));
    }
    let totals = totals(&status).ok_or_else(|| failed(&"no job ran"))?.clone();
    Ok((status.version, totals))
}

/// A fio that is leaving by itself, as 3.33 does after one verified read, may crash on an interrupt. So a reader gets one
/// only once its reports show whether it has ended.
fn may_interrupt(status: &Status) -> bool {
    status.has_ended().map_or_else(|| status.jobs.iter().any(|job| job.write.total_ios > 0), |ended| !ended)
}

/// fio answers with 128. Its handler crashes on freed memory if the signal comes after the final report, and only that
/// crash hides nothing.
fn answers_interrupt(exit: ExitStatus, last: &Status, complained: bool) -> bool {
    let crashed = exit.signal() == Some(Signal::SEGV.as_raw());
    exit.code() == Some(128) || (crashed && last.has_ended() == Some(true) && !complained)
}

/// The one group's totals, in the direction that it works in.
fn totals(status: &Status) -> Option<&Direction> {
    status.jobs.first().map(|job| if job.write.total_ios > 0 { &job.write } else { &job.read })
}

#[cfg(test)]
mod tests {
    use super::*;

    const EARLY: i32 = i32::MAX;

    fn report(eta: i32, writes: u64) -> Status {
        let direction = |count| serde_json::json!({"io_bytes": count, "total_ios": count, "runtime": 1});
        let job = serde_json::json!({"error": 0, "eta": eta, "read": direction(1), "write": direction(writes)});
        serde_json::from_value(serde_json::json!({"fio version": "fio-3.33", "jobs": [job]})).unwrap()
    }

    #[test]
    fn a_crash_counts_as_an_answer_only_after_the_final_report_and_no_complaint() {
        let crash = ExitStatus::from_raw(Signal::SEGV.as_raw());
        assert_eq!([0, 60, EARLY].map(|eta| answers_interrupt(crash, &report(eta, 0), false)), [true, false, false]);
        assert!(!answers_interrupt(crash, &report(0, 0), true));
        assert!(!answers_interrupt(ExitStatus::from_raw(Signal::BUS.as_raw()), &report(0, 0), false));
    }

    #[test]
    fn a_fio_that_may_be_leaving_is_not_interrupted() {
        assert_eq!([0, 60, EARLY].map(|eta| may_interrupt(&report(eta, 0))), [false, true, false]);
        assert_eq!([0, 60, EARLY].map(|eta| may_interrupt(&report(eta, 1))), [false, true, true]);
    }
}
