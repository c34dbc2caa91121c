//! A user's own command, and the figures in its output.

use std::net::{Ipv4Addr, TcpListener};
use std::process::Command;
use std::time::Instant;

use regex::Regex;
use shakedown_model::event::{Figure, Problem};
use shakedown_model::host::parse_list;
use shakedown_model::job::CustomJob;
use shakedown_model::settings::{CustomFigure, CustomTest, Scope};

use crate::control::PATIENCE;
use crate::process::{self, Tool};
use crate::{Control, Result, offspring, unexplained};

/// How much of a line a report shows.
const QUOTED: usize = 200;

pub fn run(job: &CustomJob, control: &Control) -> Result<()> {
    let test = &job.test;
    let regex = |pattern: &str| Regex::new(pattern).map_err(|error| unexplained("a pattern", error));
    let fails_on = test.fails_on.as_deref().map(regex).transpose()?;
    let seeker = |figure| Ok(Seeker { figure, regex: regex(&figure.pattern)?, matches: 0, last: None });
    let mut seekers = test.figures.values().map(seeker).collect::<Result<Vec<_>>>()?;
    process::raise_limit(rustix::process::Resource::Memlock);

    let port = (job.rank == 0).then(free_port).transpose()?;
    let port = if test.scope == Scope::Cluster { control.meet(port) } else { port };
    let mut command = command(job, &port.ok_or_else(|| unexplained("the first node", "named no port"))?)?;
    control.progress_within(&format!("running {}", job.name), test.deadline + PATIENCE);
    let (start, mut failure) = (Instant::now(), None);
    let mut read = |text: &str, is_whole: bool| {
        // A progress bar rewrites its line.
        for line in text.split('\r') {
            seekers.iter_mut().for_each(|seeker| seeker.see(line, is_whole));
            if failure.is_none() && fails_on.as_ref().is_some_and(|regex| regex.is_match(line)) {
                let problem = failure.insert(Problem::new("custom-failed", quoted(line)));
                // At once, so that it outlasts a stop. In a team, the line may only mean that a partner was stopped.
                if test.scope == Scope::Node {
                    control.result(job.subject(CustomTest::RUN), Err(problem.clone()));
                }
            }
        }
    };
    let mut tool = Tool::spawn(&mut command, &test.command.0[1..].join(" "))?;
    let ended = tool.follow(test.deadline, |line| read(line, true));
    // While something that the command started keeps its output open, the last line may be cut anywhere.
    if let Some(text) = tool.lines.unfinished() {
        eprintln!("{text}");
        read(&text, false);
    }
    drop(tool);
    if offspring::any() {
        control.progress_within("ending what the command started", offspring::KILL_LIMIT + PATIENCE);
    }
    let all_ended = offspring::kill_all();
    if let Some(problem) = failure {
        return Err(problem);
    }
    let status = ended?;
    if !status.success() {
        return Err(unexplained(&job.name, status));
    }
    if !all_ended {
        return Err(Problem::new("job-hung", "a process that the command started outlived SIGKILL"));
    }
    for (name, seeker) in test.figures.keys().zip(&seekers).filter(|(_, seeker)| seeker.matches > 0) {
        control.result(job.subject(name), seeker.figure());
    }
    let image = std::env::var(CustomJob::IMAGE_VARIABLE).map(|id| format!(", in image {id}")).unwrap_or_default();
    let ran = Figure::new(start.elapsed().as_secs_f64(), format!("exit status 0{image}"));
    control.result(job.subject(CustomTest::RUN), Ok(ran));
    Ok(())
}

fn free_port() -> Result<String> {
    let free = TcpListener::bind((Ipv4Addr::UNSPECIFIED, 0)).and_then(|listener| listener.local_addr());
    Ok(free.map_err(|error| unexplained("finding a free port", error))?.port().to_string())
}

fn command(job: &CustomJob, port: &str) -> Result<Command> {
    let (program, arguments) =
        job.test.command.0.split_first().ok_or_else(|| unexplained("the command", "is empty"))?;
    let targets = parse_list(&job.hosts).map_err(|error| unexplained("the team's hosts", error))?;
    let hosts = Vec::from_iter(targets.iter().map(|target| target.host.as_str()));
    let mut command = Command::new(program);
    command.args(arguments).envs([
        ("NNODES", hosts.len().to_string()),
        ("NODE_RANK", job.rank.to_string()),
        ("MASTER_ADDR", job.master.to_string()),
        ("MASTER_PORT", port.to_owned()),
        ("SHAKEDOWN_HOSTS", hosts.join(",")),
        ("SHAKEDOWN_GPUS", job.gpus.len().to_string()),
        ("SHAKEDOWN_HCAS", job.ports.join(",")),
        ("SHAKEDOWN_INTERFACE", job.interface.clone().unwrap_or_default()),
    ]);
    command.envs(&job.test.env);
    if let Ok(driver) = std::env::var(CustomJob::DRIVER_VARIABLE) {
        let own = job.test.env.get("LD_LIBRARY_PATH").cloned().or_else(|| std::env::var("LD_LIBRARY_PATH").ok());
        command.env("LD_LIBRARY_PATH", Vec::from_iter(own.into_iter().chain([driver])).join(":"));
    }
    Ok(command)
}

fn quoted(text: &str) -> String {
    text.trim().chars().take(QUOTED).collect()
}

/// Follows one figure through the output. The last line that matches holds it.
struct Seeker<'a> {
    figure: &'a CustomFigure,
    regex: Regex,
    matches: u64,
    /// `None` if its line had not ended.
    last: Option<String>,
}

impl Seeker<'_> {
    fn see(&mut self, line: &str, is_whole: bool) {
        if let Some(found) = self.regex.captures(line) {
            self.matches += 1;
            self.last = is_whole.then(|| quoted(found.iter().last().flatten().map_or("", |part| part.as_str())));
        }
    }

    fn figure(&self) -> Result<Figure> {
        let Self { matches, last, .. } = self;
        let cut = || Problem::new("figure-missing", "its last line had no end, and the output was still open");
        let last = last.as_ref().ok_or_else(cut)?;
        let Some(one) = self.figure.one() else { return Ok(Figure::new(*matches as f64, format!("printed `{last}`"))) };
        let value = last.parse::<f64>().ok().map(|number| number * one.value).filter(|value| value.is_finite());
        let value = value.ok_or_else(|| Problem::new("figure-missing", format!("`{last}` is not a number")))?;
        Ok(Figure::new(value, if *matches > 1 { format!("the last of {matches} lines") } else { String::new() }))
    }
}

#[cfg(test)]
mod tests;
