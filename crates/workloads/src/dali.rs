//! DALI's ResNet-50 input pipeline, one process for each GPU, on images read from the storage.

mod cache;
mod images;
mod records;

use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::time::Duration;

use serde_json::json;
use shakedown_logs::catalogue;
use shakedown_model::event::{Event, Figure, Problem};
use shakedown_model::job::DaliJob;
use shakedown_model::settings::DataSet;

use self::images::Files;
use crate::control::{FinishLine, START_PATIENCE};
use crate::meter::Meter;
use crate::process::{NoLine, Tool};
use crate::storage::folder::Folder;
use crate::{Control, Result, unexplained};

const SCRIPT: &str = include_str!("../containers/dali_pipeline.py");
const KILLS: (&str, &str) = ("/proc/vmstat", "oom_kill ");

pub fn run(job: &DaliJob, control: &Control) -> Result<()> {
    control.progress_within("making images", START_PATIENCE);
    let folder = Folder::create(&job.workspace, "dali")?;
    images::make(job, &folder, control)?;
    for &set in &job.data_sets {
        control.meet(None);
        let files = images::list(set, &folder)?;
        let mut finish = control.finish_line();
        let result = cache::while_uncached(&files, job.gpus.len().max(1), || {
            let asked = if set.is_large() { job.batch_large } else { job.batch_small };
            fitting(set, asked, control, |batch| measure(job, set, &files, batch, &mut finish, control))
        });
        finish.wait();
        let bytes = |images: Figure| Figure { value: images.value * files.mean_bytes, ..images };
        control.result(job.bytes(set), result.clone().map(bytes));
        control.result(job.images(set), result);
    }
    Ok(())
}

/// Halves the batch until it fits in memory.
fn fitting(
    set: DataSet,
    asked: u32,
    control: &Control,
    mut measure: impl FnMut(u32) -> Result<Figure>,
) -> Result<Figure> {
    let (mut batch, mut lacking) = (asked, "");
    loop {
        let problem = match measure(batch) {
            Ok(figure) if batch == asked => return Ok(figure),
            Ok(figure) => {
                let detail = format!("{set}: a batch of {asked} ran out of {lacking} memory; {batch} ran");
                control.send(Event::Warning(Problem::new("batch-reduced", detail)));
                return Ok(Figure {
                    note: format!("{}; out of {lacking} memory at {asked}", figure.note).into(),
                    ..figure
                });
            }
            Err(problem) => problem,
        };
        lacking = match problem.cause.as_str() {
            "gpu-out-of-memory" if batch > 1 => "GPU",
            "host-out-of-memory" if batch > 1 => "host",
            _ => return Err(problem),
        };
        batch /= 2;
    }
}

fn measure(
    job: &DaliJob,
    set: DataSet,
    files: &Files,
    batch: u32,
    finish: &mut FinishLine,
    control: &Control,
) -> Result<Figure> {
    let phase = format!("DALI on {set}");
    control.progress_within(&phase, START_PATIENCE);
    let count = job.gpus.len().max(1);
    let start = |shard: usize| {
        let gpu = (!job.gpus.is_empty()).then_some(shard);
        let request = json!({
            "files": files.data, "indexes": files.indexes, "batch": batch, "threads": job.threads,
            "gpu": gpu, "shard": shard, "shards": count,
        });
        Pipeline::start(&request)
    };
    let mut pipelines = (0..count).map(start).collect::<Result<Vec<_>>>()?;
    while !finish.passed(pipelines.iter().all(|pipeline| pipeline.meter.is_finished(job.time)))
        || pipelines.iter().any(|pipeline| pipeline.meter.seconds() == 0.0)
    {
        std::thread::sleep(Duration::from_millis(100));
        for pipeline in &mut pipelines {
            pipeline.read()?;
        }
        // One stalled pipeline must not hide behind the others' progress.
        if pipelines.iter().all(|pipeline| pipeline.advanced) {
            pipelines.iter_mut().for_each(|pipeline| pipeline.advanced = false);
            control.progress_within(&phase, START_PATIENCE);
        }
    }
    let note = format!("batch {batch}, {count} x {} threads, {} images", job.threads, files.images);
    let figures: Vec<Figure> =
        pipelines.iter().map(|pipeline| pipeline.meter.figure_in_team(job.time, &note)).collect();
    figures.iter().enumerate().for_each(|(shard, figure)| eprintln!("pipeline {shard}: {:.1} images/s", figure.value));
    let total = figures.into_iter().reduce(|sum, figure| Figure { value: sum.value + figure.value, ..sum });
    Ok(total.expect("there is at least one pipeline"))
}

struct Pipeline {
    python: Tool,
    meter: Meter,
    advanced: bool,
    bytes_read: Option<String>,
    messages: Vec<String>,
    kills_before: Option<String>,
}

impl Pipeline {
    fn start(request: &serde_json::Value) -> Result<Self> {
        // Python imports from the current folder first, and under Slurm anyone may write there.
        let mut python =
            Tool::spawn(Command::new("python3").args(["-c", SCRIPT]).current_dir("/"), "dali_pipeline.py")?;
        // If Python has already ended, its output says why.
        let _ = python.input().write_all(request.to_string().as_bytes());
        Ok(Self {
            python,
            meter: Meter::new(),
            advanced: false,
            bytes_read: None,
            messages: Vec::new(),
            kills_before: counter(KILLS),
        })
    }

    fn read(&mut self) -> Result<()> {
        // On slow storage one batch may take minutes, so reading counts as progress too.
        let bytes_read = counter((&format!("/proc/{}/io", self.python.id()), "rchar:"));
        self.advanced |= std::mem::replace(&mut self.bytes_read, bytes_read) != self.bytes_read;
        loop {
            let line = match self.python.lines.next_within(Duration::ZERO) {
                Ok(line) => line,
                Err(NoLine::Yet) => return Ok(()),
                Err(NoLine::Closed) => return Err(self.cause_of_death()?),
            };
            if let Some(Ok((seconds, images))) = line.strip_prefix("progress ").map(serde_json::from_str) {
                self.meter.record(seconds, images);
                self.advanced = true;
            } else {
                eprintln!("{line}");
                self.messages.extend(catalogue::is_known(&line).then_some(line));
            }
        }
    }

    /// SIGKILL means that memory ran out only if the kernel counted a kill for that reason.
    fn cause_of_death(&mut self) -> Result<Problem> {
        let status = self.python.wait()?;
        Ok(match status.signal() {
            Some(9) if counter(KILLS) != self.kills_before => {
                Problem::new("host-out-of-memory", "the kernel ended DALI")
            }
            Some(9) => Problem::new("killed", "something sent DALI SIGKILL"),
            _ => catalogue::explain(&unexplained("DALI ended", status), &self.messages),
        })
    }
}

/// The line of one of the kernel's counters, which is only ever compared with an earlier one.
fn counter((file, name): (&str, &str)) -> Option<String> {
    std::fs::read_to_string(file).ok()?.lines().find(|line| line.starts_with(name)).map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_is_halved_for_want_of_either_memory_and_for_nothing_else() {
        let ran = |cause, largest| {
            let measure = |batch: u32| {
                if batch > largest { Err(Problem::new(cause, "")) } else { Ok(Figure::new(1.0, batch.to_string())) }
            };
            let result = fitting(DataSet::SmallJpeg, 512, &Control::alone(drop), measure);
            result.map_or_else(|problem| problem.cause, |figure| figure.note.to_string())
        };
        assert_eq!(ran("gpu-out-of-memory", 200), "128; out of GPU memory at 512");
        assert_eq!(ran("host-out-of-memory", 300), "256; out of host memory at 512");
        assert_eq!([ran("gpu-out-of-memory", 0), ran("killed", 300)], ["gpu-out-of-memory", "killed"]);
    }
}
