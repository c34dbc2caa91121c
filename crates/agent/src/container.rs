//! Starts each job in a container of its own, and removes it.

mod description;

use bollard::Docker;
use bollard::container::LogOutput;
use bollard::errors::Error;
use bollard::query_parameters::{AttachContainerOptions, WaitContainerOptions};
use futures_util::{FutureExt, StreamExt};
use shakedown_model::event::Problem;
use shakedown_model::job::Job;
use tokio::io::AsyncWriteExt;

use self::description::describe;
use crate::blocking::{self, bounded};
use crate::engine::{self, LABEL, remove_container, remove_labelled};
use crate::launch::{self, Process};
use crate::survey::on_path;

pub struct Containers {
    docker: Docker,
    run: String,
    image_id: String,
    has_toolkit: bool,
}

impl Containers {
    pub async fn new(run: String, image: &str) -> Result<Self, Problem> {
        let docker = engine::connect().await?;
        let has_toolkit = on_path("nvidia-container-runtime-hook").await.is_some();
        Ok(Self { image_id: engine::image_id(&docker, image).await?, docker, run, has_toolkit })
    }

    pub fn image_id(&self) -> &str {
        &self.image_id
    }

    /// Docker looks for the toolkit only when it starts, so one that is installed may still be of no use.
    pub async fn start(&self, job: &Job) -> Result<Process, Problem> {
        let toolkit = self.has_toolkit && !job.gpus().is_empty();
        match self.start_with(job, toolkit).await {
            Err(problem) if toolkit && problem.cause == Problem::UNEXPLAINED => self.start_with(job, false).await,
            started => started,
        }
    }

    async fn start_with(&self, job: &Job, toolkit: bool) -> Result<Process, Problem> {
        let failed = |error: Error| Problem::new(Problem::UNEXPLAINED, format!("Docker: {error}"));
        let image = match job.image() {
            Some(name) => {
                engine::image_id(&self.docker, name).await.map_err(|why| Problem::new("custom-image-missing", why))?
            }
            None => self.image_id.clone(),
        };
        let (run, owned) = (self.run.clone(), job.clone());
        let described = bounded(blocking::LIMIT, move || describe(&owned, image, run, toolkit)).await;
        let body = described.ok_or_else(|| Problem::new("job-hung", "the storage or the GPU driver did not answer"))?;
        let id = self.docker.create_container(None, body).await.map_err(failed)?.id;
        let streams =
            AttachContainerOptions { stream: true, stdin: true, stdout: true, stderr: true, ..Default::default() };
        let mut attached = self.docker.attach_container(&id, Some(streams)).await.map_err(failed)?;
        let ended = tokio::spawn(exit_status(self.docker.clone(), id.clone()));
        self.docker.start_container(&id, None).await.map_err(failed)?;

        let ((events, mut to_events), (log, mut to_log)) = (tokio::io::duplex(1 << 16), tokio::io::duplex(1 << 16));
        tokio::spawn(async move {
            while let Some(Ok(frame)) = attached.output.next().await {
                let target = if matches!(frame, LogOutput::StdOut { .. }) { &mut to_events } else { &mut to_log };
                let _ = target.write_all(frame.as_ref()).await;
            }
        });
        Ok(Process {
            input: attached.input,
            events: launch::events(events),
            log: launch::log(log),
            ended: ended.map(|status| status.unwrap_or(-1)).boxed(),
            kill: remove_container(self.docker.clone(), id).map(drop).boxed(),
            gone: std::future::ready(()).boxed(),
            stays: false,
        })
    }

    /// A death between creating and starting a container leaves it behind.
    pub async fn remove_all(&self) -> Result<(), Problem> {
        remove_labelled(&self.docker, format!("{LABEL}={}", self.run)).await.map(drop)
    }
}

async fn exit_status(docker: Docker, id: String) -> i64 {
    let until_removed = WaitContainerOptions { condition: "removed".to_owned() };
    match docker.wait_container(&id, Some(until_removed)).next().await {
        Some(Ok(response)) => response.status_code,
        Some(Err(Error::DockerContainerWaitError { code, .. })) => code,
        _ => -1,
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Read, Write};
    use std::os::unix::net::{UnixListener, UnixStream};

    use shakedown_model::inventory::Gpu;
    use shakedown_model::job::{GpuRef, PeerCopyJob};

    use super::*;

    /// Answers one request as an engine does that was started before the toolkit was installed.
    fn answer(mut stream: UnixStream) -> Option<()> {
        let mut reader = BufReader::new(&stream);
        let head = Vec::from_iter(reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()));
        let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let mut request = String::new();
        reader.take(length.unwrap_or(0)).read_to_string(&mut request).ok()?;
        let (status, body) = match head.first()? {
            _ if request.contains("DeviceRequests") => ("201 Created", r#"{"Id":"hooked","Warnings":[]}"#),
            line if line.contains("/create") => ("201 Created", r#"{"Id":"plain","Warnings":[]}"#),
            line if line.contains("/attach") => {
                let framing = "Content-Type: application/vnd.docker.multiplexed-stream";
                return write!(
                    stream,
                    "HTTP/1.1 101 UPGRADED\r\nConnection: Upgrade\r\nUpgrade: tcp\r\n{framing}\r\n\r\n"
                )
                .ok();
            }
            line if line.contains("/hooked/start") => ("500 Error", r#"{"message":"could not select device driver"}"#),
            _ => ("204 No Content", ""),
        };
        write!(stream, "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len()).ok()
    }

    #[tokio::test]
    async fn a_gpu_job_starts_where_the_engine_does_not_know_of_the_toolkit() {
        let folder = tempfile::tempdir().unwrap();
        let socket = folder.path().join("engine");
        let listener = UnixListener::bind(&socket).unwrap();
        std::thread::spawn(move || listener.incoming().flatten().for_each(|stream| _ = answer(stream)));
        let docker = Docker::connect_with_unix(socket.to_str().unwrap(), 10, bollard::API_DEFAULT_VERSION).unwrap();
        let containers = Containers { docker, run: String::new(), image_id: String::new(), has_toolkit: true };
        let job = Job::PeerCopy(PeerCopyJob { gpus: vec![GpuRef::from(&Gpu::default())] });
        let refusal = containers.start_with(&job, true).await.err().unwrap();
        assert!(refusal.detail.contains("device driver"), "{refusal}");
        assert_eq!(containers.start(&job).await.err(), None);
    }
}
