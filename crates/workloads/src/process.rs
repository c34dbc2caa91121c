//! The job's own process, and the tools that it starts.

mod lines;

use std::io::ErrorKind;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, setrlimit};
use rustix::thread::{CapabilitySet, CpuSet};
use shakedown_model::event::Problem;
use shakedown_model::job::Cpus;

pub use self::lines::{Lines, NoLine};
use crate::{Result, offspring, unexplained};

const LOOK: Duration = Duration::from_millis(200);
/// What a tool leaves running may hold its output open, which counts as ended after this long without a line.
const LINGER: Duration = Duration::from_secs(2);

/// A running tool. It is killed when dropped.
pub struct Tool {
    child: Child,
    /// Standard output and standard error together. The tool waits once a pipe's worth is unread.
    pub lines: Lines,
}

impl Tool {
    pub fn start(program: &str, arguments: &[String], shown: &str) -> Result<Self> {
        Self::spawn(Command::new(program).args(arguments), shown)
    }

    /// `shown` stands for the arguments in the log.
    pub fn spawn(command: &mut Command, shown: &str) -> Result<Self> {
        let program = command.get_program().to_string_lossy().into_owned();
        eprintln!("$ {program} {}", shown.replace('\n', "\n$ "));
        let mut spawn = || {
            let (reader, writer) = std::io::pipe()?;
            let child = command.stdin(Stdio::piped()).stdout(writer.try_clone()?).stderr(writer).spawn();
            // The command holds the pipe open until it is given another.
            command.stdout(Stdio::null()).stderr(Stdio::null());
            Ok((child?, reader))
        };
        let (child, reader) = spawn().map_err(|error: std::io::Error| match error.kind() {
            ErrorKind::NotFound => Problem::new("tool-missing", format!("{program} is not installed")),
            _ => unexplained(&program, error),
        })?;
        Ok(Self { child, lines: Lines::new(reader) })
    }

    pub fn run(program: &str, arguments: &[String]) -> Result<Self> {
        Self::start(program, arguments, &arguments.join(" "))
    }

    pub fn input(&mut self) -> impl std::io::Write + use<> {
        self.child.stdin.take().expect("input is taken once")
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn interrupt(&self) {
        let _ = rustix::process::kill_process(Pid::from_child(&self.child), Signal::INT);
    }

    /// Copies the output to the log and hands it to `each`, until the tool and its output end. It gets no input.
    pub fn follow(&mut self, deadline: Duration, mut each: impl FnMut(&str)) -> Result<ExitStatus> {
        drop(self.input());
        let (start, mut reaped, mut ended) = (Instant::now(), Instant::now(), None);
        while start.elapsed() < deadline {
            ended = self.child.try_wait().map_err(|error| unexplained("waiting for a tool", error))?;
            if reaped.elapsed() >= LOOK {
                offspring::reap_all_but(Pid::from_child(&self.child));
                reaped = Instant::now();
            }
            match (self.lines.next_within(if ended.is_some() { LINGER } else { LOOK }), ended) {
                (Ok(line), _) => {
                    eprintln!("{line}");
                    each(&line);
                }
                (Err(_), Some(status)) => return Ok(status),
                (Err(NoLine::Closed), None) if matches!(self.child.try_wait(), Ok(None)) => {
                    std::thread::sleep((LOOK / 20).min(start.elapsed() / 4));
                }
                (Err(_), None) => {}
            }
        }
        // A filter that is behind may yet print a failure, and cannot be told from a helper that never ends.
        let what = if ended.is_some() { "it had ended, but what it started still printed" } else { "it was stopped" };
        Err(Problem::new("deadline-missed", format!("{what} after {} s", deadline.as_secs())))
    }

    pub fn wait(&mut self) -> Result<ExitStatus> {
        self.child.wait().map_err(|error| unexplained("waiting for a tool", error))
    }
}

impl Drop for Tool {
    /// The wait is bounded, since a process that is stuck on its storage outlives SIGKILL.
    fn drop(&mut self) {
        let _ = self.child.kill();
        let start = Instant::now();
        while matches!(self.child.try_wait(), Ok(None)) && start.elapsed() < Duration::from_secs(5) {
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}

/// Keeps this thread, and what it starts or allocates, on a device's NUMA node. A cpuset may forbid that; the test is
/// then still valid.
pub fn pin_to(cpus: &Cpus) {
    let mut set = CpuSet::new();
    cpus.iter().filter(|&cpu| cpu < CpuSet::MAX_CPU).for_each(|cpu| set.set(cpu));
    let _ = rustix::thread::sched_setaffinity(None, &set);
}

/// Lifts a soft limit to the hard one, and returns it. `None` is no limit.
pub fn raise_limit(resource: Resource) -> Option<u64> {
    let hard = getrlimit(resource).maximum;
    let _ = setrlimit(resource, Rlimit { current: hard, maximum: hard });
    getrlimit(resource).current
}

/// RDMA registers memory, and under a low limit it fails as if the fabric had.
pub fn require_locked_memory() -> Result<()> {
    const ENOUGH: u64 = 4 << 30;
    let exempt = rustix::thread::capabilities(None).is_ok_and(|held| held.effective.contains(CapabilitySet::IPC_LOCK));
    match raise_limit(Resource::Memlock) {
        Some(limit) if limit < ENOUGH && !exempt => {
            Err(Problem::new("memlock-limit", format!("the job may lock only {limit} bytes")))
        }
        _ => Ok(()),
    }
}
