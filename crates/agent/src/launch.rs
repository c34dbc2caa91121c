//! Starts a job's process, in a container or on the host.

use std::collections::BTreeMap;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::pin::Pin;
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;
use futures_util::{FutureExt, StreamExt};
use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};
use shakedown_model::event::Problem;
use shakedown_model::job::{GpuRef, Job};
use shakedown_model::protocol::MAX_LINE;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_util::codec::{FramedRead, LinesCodec, LinesCodecError};
use tokio_util::io::ReaderStream;

use crate::container::Containers;
use crate::survey::{process, sysfs};

pub enum Launcher {
    Host,
    Containers(Containers),
}

pub type Events = BoxStream<'static, Result<String, LinesCodecError>>;
pub type Log = BoxStream<'static, std::io::Result<Bytes>>;

pub fn events(reader: impl AsyncRead + Send + 'static) -> Events {
    FramedRead::new(reader, LinesCodec::new_with_max_length(MAX_LINE)).fuse().boxed()
}

pub fn log(reader: impl AsyncRead + Send + 'static) -> Log {
    ReaderStream::new(reader).fuse().boxed()
}

pub struct Process {
    pub input: Pin<Box<dyn AsyncWrite + Send>>,
    pub events: Events,
    pub log: Log,
    /// Its exit status, once it and its container are gone.
    pub ended: BoxFuture<'static, i64>,
    /// Once `input` is closed, kills it and all that it started.
    pub kill: BoxFuture<'static, ()>,
    /// After `ended`, waits until its tools are gone too.
    pub gone: BoxFuture<'static, ()>,
    /// It may end its log, and wait for another job.
    pub stays: bool,
}

/// A process that has done a job and waits for another. It leaves when dropped.
#[derive(Clone, Default)]
pub struct Spare(Arc<Mutex<Option<Waiting>>>);

struct Waiting {
    process: Process,
    /// Those that its environment names.
    gpus: Vec<GpuRef>,
}

impl Spare {
    pub fn keep(&self, process: Process, done: &Job) {
        *self.0.lock().expect("no holder panics") = Some(Waiting { process, gpus: done.gpus().to_vec() });
    }

    /// One that does not suit the job is sent away.
    fn take_for(&self, job: &Job) -> Option<Process> {
        let Waiting { mut process, gpus } = self.0.lock().expect("no holder panics").take()?;
        (may_share_a_process(job) && gpus == job.gpus() && (&mut process.ended).now_or_never().is_none())
            .then_some(process)
    }
}

/// Starting a process is most of what a short job costs. Only a user's command leaves nothing in its job's process: no
/// library, thread or CPU affinity.
fn may_share_a_process(job: &Job) -> bool {
    matches!(job, Job::Custom(_))
}

impl Launcher {
    pub async fn start(&self, job: &Job, spare: &Spare) -> Result<Process, Problem> {
        let spare = spare.take_for(job);
        match (self, job.image()) {
            (Self::Containers(containers), _) if !job.needs_host() => containers.start(job).await,
            (_, Some(image)) => Err(Problem::new("custom-image-missing", format!("{image}: the run uses no engine"))),
            (_, None) => {
                spare.map_or_else(|| on_host(job), Ok).map_err(|error| Problem::new(Problem::UNEXPLAINED, error))
            }
        }
    }

    pub async fn remove_leftovers(&self) -> Result<(), Problem> {
        match self {
            Self::Host => Ok(()),
            Self::Containers(containers) => containers.remove_all().await,
        }
    }
}

/// The job's variables. A site's libraries come before those in `library_path`.
pub fn environment(job: &Job, library_path: Option<String>) -> BTreeMap<String, String> {
    // By UUID, since CUDA numbers the GPUs in another order than NVML does.
    let uuids: Vec<&str> = job.gpus().iter().map(|gpu| gpu.uuid.as_str()).collect();
    let mut variables = BTreeMap::from([("CUDA_VISIBLE_DEVICES".to_owned(), uuids.join(","))]);
    let mut folders = Vec::new();
    // DCGM chooses its GPUs by itself.
    if let Job::Dcgm(_) = job {
        variables.clear();
    }
    if let Job::Nccl(job) = job {
        variables.extend(job.env.clone());
        folders.extend(job.libraries.iter().map(|folder| folder.display().to_string()));
    }
    folders.extend(library_path);
    variables.extend((!folders.is_empty()).then(|| ("LD_LIBRARY_PATH".to_owned(), folders.join(":"))));
    variables
}

fn on_host(job: &Job) -> std::io::Result<Process> {
    let stays = may_share_a_process(job);
    let mut child = tokio::process::Command::new("/proc/self/exe")
        .arg0("shakedown")
        .arg("job")
        .args(stays.then_some("--stay"))
        .envs(environment(job, std::env::var("LD_LIBRARY_PATH").ok()))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .process_group(0)
        .spawn()?;
    let group = child.id().and_then(|id| Pid::from_raw(id.cast_signed())).expect("a new child has an id");
    let send = move |signal| kill_process_group(group, signal).unwrap_or(());
    // A user's command may leave the group. Its job finds it all the same, and kills it when the input closes.
    let stop = if matches!(job, Job::Custom(_)) { Signal::CONT } else { Signal::KILL };
    Ok(Process {
        input: Box::pin(child.stdin.take().expect("it is piped")),
        events: events(child.stdout.take().expect("it is piped")),
        log: log(child.stderr.take().expect("it is piped")),
        kill: async move { send(stop) }.boxed(),
        gone: emptied(group).boxed(),
        stays,
        ended: async move {
            let status = child.wait().await;
            // A job that crashed leaves its tools running.
            send(Signal::KILL);
            status.ok().and_then(|status| status.code().or(status.signal().map(|n| 128 + n))).map_or(-1, i64::from)
        }
        .boxed(),
    })
}

/// A tool that is stuck in the kernel outlives SIGKILL, and the job's own process.
async fn emptied(group: Pid) {
    // Nobody may be there to reap an orphan.
    let is_member =
        |folder: &Path| process::read(folder).is_some_and(|it| it.group == group.as_raw_pid() && !it.is_dead);
    let has_member = || sysfs::children(Path::new("/proc")).iter().any(|(_, folder)| is_member(folder));
    while test_kill_process_group(group).is_ok() && has_member() {
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::CommandExt;

    use tokio::time::timeout;

    use super::*;

    #[tokio::test]
    async fn a_group_is_empty_when_its_last_tool_has_died_though_nobody_has_reaped_it() {
        let start = |group| std::process::Command::new("sleep").arg("60").process_group(group).spawn().unwrap();
        let mut job = start(0);
        let group = Pid::from_child(&job);
        let mut tool = start(group.as_raw_pid());
        job.kill().and_then(|()| job.wait()).unwrap();
        let early = timeout(Duration::from_millis(300), emptied(group)).await;
        tool.kill().unwrap();
        let late = timeout(Duration::from_secs(15), emptied(group)).await;
        tool.wait().unwrap();
        assert!(early.is_err() && late.is_ok());
    }
}
