//! A job's line to its agent.

use std::fs::File;
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use shakedown_model::event::{Event, Figure, Outcome, Problem, Release, Subject};
use shakedown_model::job::Job;
use shakedown_model::protocol::Instruction;

/// How long work may show no progress before it counts as hung.
pub const PATIENCE: Duration = Duration::from_secs(20);
/// For loading libraries and starting the driver, which takes long on a large node.
pub const START_PATIENCE: Duration = Duration::from_secs(120);

const PROGRESS_PERIOD: Duration = Duration::from_millis(500);

/// The job is killing its tools, and what they say of that is no fault of the node.
static LEAVING: AtomicBool = AtomicBool::new(false);

#[derive(Clone)]
pub struct Control {
    sink: Arc<dyn Fn(Event) + Send + Sync>,
    releases: Arc<Mutex<Receiver<Release>>>,
    last_progress: Arc<Mutex<(String, Duration, Instant)>>,
}

impl Control {
    fn new(sink: impl Fn(Event) + Send + Sync + 'static, releases: Receiver<Release>) -> Self {
        let last_progress = Mutex::new((String::new(), Duration::ZERO, Instant::now()));
        Self { sink: Arc::new(sink), releases: Arc::new(Mutex::new(releases)), last_progress: Arc::new(last_progress) }
    }

    /// For a job that is its own team, and hands its events to `sink`.
    pub fn alone(sink: impl Fn(Event) + Send + Sync + 'static) -> Self {
        let (release, releases) = mpsc::channel();
        let answer = move |event| match event {
            Event::Arrived { token } => drop(release.send(Release { token })),
            other => sink(other),
        };
        Self::new(answer, releases)
    }

    pub(crate) fn connect() -> io::Result<(Receiver<Box<Job>>, Self)> {
        // Libraries print to standard output, so the events get a descriptor that nothing else knows.
        let events = Mutex::new(File::from(rustix::io::fcntl_dupfd_cloexec(io::stdout(), 0)?));
        rustix::stdio::dup2_stdout(io::stderr())?;
        let ((start, jobs), (release, releases)) = (mpsc::channel(), mpsc::channel());
        std::thread::spawn(move || {
            for line in io::stdin().lines().map_while(Result::ok) {
                match serde_json::from_str(&line) {
                    Ok(Instruction::Run(job)) => drop(start.send(job)),
                    Ok(Instruction::Release(signal)) => drop(release.send(signal)),
                    Err(error) => {
                        eprintln!("the job could not be read: {error}");
                        break;
                    }
                }
            }
            leave_with_children();
        });
        let write = move |event| {
            let line = serde_json::to_string(&event).expect("events are plain data") + "\n";
            if !LEAVING.load(Ordering::SeqCst) {
                let _ = events.lock().expect("no writer panics").write_all(line.as_bytes());
            }
        };
        let control = Self::new(write, releases);
        let heart = control.clone();
        std::thread::spawn(move || {
            loop {
                heart.send(Event::Alive);
                std::thread::sleep(Duration::from_secs(1));
            }
        });
        Ok((jobs, control))
    }

    pub fn send(&self, event: Event) {
        (self.sink)(event);
    }

    /// The next job's first progress is then never taken for a repeat.
    pub(crate) fn done(&self) {
        self.last_progress.lock().expect("no reporter panics").0.clear();
        self.send(Event::Done);
    }

    /// Ends the job at once, from any thread: the others may be waiting for a peer that will never answer.
    pub(crate) fn abort(&self, problem: Problem) -> ! {
        eprintln!("{problem}");
        self.send(Event::Failed(problem));
        shakedown_gpu::leave_at_once(1)
    }

    pub fn progress(&self, phase: &str) {
        self.progress_within(phase, PATIENCE);
    }

    pub fn progress_within(&self, phase: &str, patience: Duration) {
        let mut last = self.last_progress.lock().expect("no reporter panics");
        if last.0 != phase || last.1 != patience || last.2.elapsed() >= PROGRESS_PERIOD {
            *last = (phase.to_owned(), patience, Instant::now());
            self.send(Event::Progress { phase: phase.to_owned(), patience });
        }
    }

    /// Waits for the whole team, and returns the token that one of its members brought.
    pub fn meet(&self, token: Option<String>) -> Option<String> {
        self.send(Event::Arrived { token });
        self.releases.lock().expect("no waiter panics").recv().ok().and_then(|release| release.token)
    }

    /// A meeting point at which the job keeps working until the whole team is there.
    pub(crate) fn finish_line(&self) -> FinishLine<'_> {
        FinishLine { control: self, arrived: false, released: false }
    }

    pub fn result(&self, subject: Subject, result: crate::Result<Figure>) {
        match &result {
            Ok(figure) => eprintln!("# {}: {:.6e} ({})", subject.check, figure.value, figure.note),
            Err(problem) => eprintln!("# {}: {}: {problem}", subject.check, problem.cause),
        }
        self.send(Event::Result { subject, outcome: result.map_or_else(Outcome::Problem, Outcome::Figure) });
    }

    pub(crate) fn not_applicable(&self, subject: Subject, why: &str) {
        self.send(Event::Result { subject, outcome: Outcome::NotApplicable(why.to_owned()) });
    }
}

pub(crate) struct FinishLine<'a> {
    control: &'a Control,
    arrived: bool,
    released: bool,
}

impl FinishLine<'_> {
    /// Whether the whole team has finished, this job included.
    pub fn passed(&mut self, finished: bool) -> bool {
        if finished && !std::mem::replace(&mut self.arrived, true) {
            self.control.send(Event::Arrived { token: None });
        }
        self.released |= self.arrived && self.control.releases.lock().expect("no waiter panics").try_recv().is_ok();
        self.released
    }

    /// Waits for the team without working.
    pub fn wait(mut self) {
        if !self.passed(true) {
            let _ = self.control.releases.lock().expect("no waiter panics").recv();
        }
    }
}

/// The agent has gone, or has given the job up. On the host the job leads a process group; in a container, its exit
/// ends all the rest.
fn leave_with_children() -> ! {
    LEAVING.store(true, Ordering::SeqCst);
    crate::offspring::kill_all();
    if rustix::process::getpgrp() == rustix::process::getpid() {
        let _ = rustix::process::kill_current_process_group(rustix::process::Signal::KILL);
    }
    shakedown_gpu::leave_at_once(1)
}

#[test]
fn a_job_reports_its_first_progress_though_the_one_before_had_the_same_phase() {
    let (sender, events) = mpsc::channel();
    let control = Control::alone(move |event| sender.send(event).unwrap());
    control.progress("running");
    control.done();
    control.progress("running");
    std::assert_matches!(
        Vec::from_iter(events.try_iter())[..],
        [Event::Progress { .. }, Event::Done, Event::Progress { .. }]
    );
}

/// Runs a job as its own team. Returns its results as `check device: value or cause`, and then how it ended.
#[cfg(test)]
pub(crate) fn told_by(job: impl FnOnce(&Control) -> crate::Result<()>) -> Vec<String> {
    let (sender, events) = mpsc::channel();
    let ended = job(&Control::alone(move |event| sender.send(event).unwrap()));
    let results = events.try_iter().filter_map(|event| {
        let Event::Result { subject, outcome } = event else { return None };
        let words = match outcome {
            Outcome::Figure(figure) => figure.value.to_string(),
            Outcome::Problem(problem) => problem.cause,
            Outcome::NotApplicable(_) => "not applicable".to_owned(),
        };
        Some(format!("{}{}: {words}", subject.check, subject.device.map(|part| format!(" {part}")).unwrap_or_default()))
    });
    results.chain([ended.map_or_else(|problem| problem.cause, |()| "done".to_owned())]).collect()
}
