//! Follows one job from its start to its exit, and enforces its deadlines.

mod watchdog;

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use shakedown_logs::catalogue;
use shakedown_model::event::{Ending, Event, Exit, Outcome, Release};
use shakedown_model::health::thinned;
use shakedown_model::job::Job;
use shakedown_model::plan::TaskId;
use shakedown_model::protocol::{Instruction, LOG_END, Message};
use shakedown_model::report::Status;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{Instant, sleep_until, timeout};

use self::watchdog::Watchdog;
use crate::launch::{Events, Launcher, Log, Process, Spare};
use crate::line::Outbox;
use crate::logbook::{Line, Logbook};
use crate::output::Output;
use crate::watch::Watch;

/// How long a killed job may take to go.
const KILL_LIMIT: Duration = Duration::from_secs(15);

/// Slurm's SIGTERM reaches a job sooner than the controller's word that the run is being stopped.
const TERMINATED: Ending = Ending::Status(128 + 15);
const CANCEL_LAG: Duration = Duration::from_secs(4);

/// How often the agent looks at a job. After a much longer time it was itself held up, by a node that was frozen or a
/// controller that did not read, and the job's silence meanwhile says nothing.
const LOOK: Duration = Duration::from_secs(1);

pub enum Order {
    Release(Release),
    Cancel,
}

pub struct Supervisor {
    pub task: TaskId,
    pub job: Job,
    pub estimate: Duration,
    pub outbox: Outbox,
    pub logbook: Logbook,
    pub spare: Spare,
}

/// What a job has told and printed so far.
struct Heard {
    watchdog: Watchdog,
    output: Output,
}

impl Supervisor {
    /// The job is cancelled when `orders` closes.
    pub async fn run(self, launcher: Arc<Launcher>, orders: UnboundedReceiver<Order>) {
        let began = Instant::now();
        if self.job.is_watched() {
            self.logbook.write(Line::Watching(self.task)).await;
        }
        let watch = Watch::begin(&self.job).await;
        let mut exit = match launcher.start(&self.job, &self.spare).await {
            Ok(process) => self.follow(process, orders).await,
            Err(problem) => Exit::new(Ending::NotStarted(problem)),
        };
        (exit.gpus, exit.ports) = watch.end().await;
        let samples = if let Job::Gpu(job) = &self.job { job.samples } else { 0 };
        exit.gpus.iter_mut().for_each(|gpu| gpu.samples = thinned(&gpu.samples, samples));
        exit.lasted = Some(began.elapsed());
        let message = Message::Exit { task: self.task, exit: Box::new(exit) };
        if self.job.is_watched() {
            self.logbook.write(Line::Said(message.clone())).await;
        }
        self.tell(message).await;
    }

    /// A controller that has stopped reading must not keep a job from being killed.
    async fn tell(&self, message: Message) {
        let _ = self.outbox.send_timeout(message, shakedown_model::protocol::CONTROLLER_SILENCE).await;
    }

    fn next_piece(&self, output: &mut Output) -> Message {
        Message::Output { task: self.task, text: output.take_piece() }
    }

    async fn follow(&self, mut process: Process, mut orders: UnboundedReceiver<Order>) -> Exit {
        let mut heard = Heard { watchdog: Watchdog::new(Instant::now(), self.estimate), output: Output::default() };
        let exit = match self.attend(&mut process, &mut orders, &mut heard).await {
            Some(ending) => self.see_off(process, ending, orders, &mut heard).await,
            None => {
                self.spare.keep(process, &self.job);
                Exit { phase: heard.watchdog.phase().to_owned(), ..Exit::new(Ending::Status(0)) }
            }
        };
        let Heard { watchdog, mut output } = heard;
        output.finish();
        while output.has_unsent() {
            self.tell(self.next_piece(&mut output)).await;
        }
        // They only serve to explain a failure, and would be a tenth of a journal.
        let is_needed = exit.ending != Ending::Status(0) || !watchdog.told_only_of_success();
        Exit { evidence: if is_needed { output.evidence() } else { Vec::new() }, ..exit }
    }

    /// Returns why the job is over, or `None` if it is done and its process waits for another.
    async fn attend(
        &self,
        Process { input, events, log, ended, stays, .. }: &mut Process,
        orders: &mut UnboundedReceiver<Order>,
        Heard { watchdog, output }: &mut Heard,
    ) -> Option<Ending> {
        write_line(input, &Instruction::Run(Box::new(self.job.clone()))).await;
        let (mut looked, mut log_ended) = (Instant::now(), false);
        while !(log_ended && watchdog.is_finished()) {
            let now = Instant::now();
            let away = now - std::mem::replace(&mut looked, now);
            if away > LOOK * 2 {
                watchdog.excuse(away);
            }
            if now >= watchdog.deadline() {
                return Some(watchdog.verdict(now));
            }
            tokio::select! {
                Some(line) = events.next() => self.relay(line.ok(), watchdog).await,
                Some(Ok(bytes)) = log.next() => {
                    let last = bytes.strip_suffix(&[LOG_END]).filter(|_| *stays);
                    log_ended = last.is_some();
                    output.push(last.unwrap_or(&bytes));
                }
                Ok(room) = self.outbox.reserve(), if output.has_unsent() => room.send(self.next_piece(output)),
                order = orders.recv() => match order {
                    Some(Order::Release(release)) => {
                        watchdog.released(Instant::now());
                        write_line(input, &Instruction::Release(release)).await;
                    }
                    Some(Order::Cancel) | None => return Some(Ending::Cancelled),
                },
                status = &mut *ended => return Some(Ending::Status(status)),
                () = sleep_until(watchdog.deadline().min(now + LOOK)) => {}
            }
        }
        None
    }

    /// Kills the process unless it has ended, and waits until all that it started is gone.
    async fn see_off(
        &self,
        Process { input, events, log, ended, kill, gone, .. }: Process,
        ending: Ending,
        mut orders: UnboundedReceiver<Order>,
        heard: &mut Heard,
    ) -> Exit {
        drop(input);
        let mut exit = Exit { phase: heard.watchdog.phase().to_owned(), ..Exit::new(ending) };
        if !matches!(exit.ending, Ending::Status(_)) {
            exit.frozen = heard.watchdog.is_frozen(Instant::now());
            exit.stuck = timeout(KILL_LIMIT, async { tokio::join!(kill, ended) }).await.is_err();
        }
        exit.stuck = exit.stuck || timeout(KILL_LIMIT, gone).await.is_err();
        let cancelled = async { while let Some(Order::Release(_)) = orders.recv().await {} };
        if exit.ending == TERMINATED && timeout(CANCEL_LAG, cancelled).await.is_ok() {
            exit.ending = Ending::Cancelled;
        }
        self.hear_out(events, log, heard).await;
        exit
    }

    /// What the job wrote last may still be on its way.
    async fn hear_out(&self, mut events: Events, mut log: Log, Heard { watchdog, output }: &mut Heard) {
        let mut lines = Vec::new();
        let last_events = async {
            while let Some(line) = events.next().await {
                lines.push(line.ok());
            }
        };
        let last_words = async {
            while let Some(Ok(bytes)) = log.next().await {
                output.push(bytes.strip_suffix(&[LOG_END]).unwrap_or(&bytes));
            }
        };
        let _ = timeout(Duration::from_secs(5), async { tokio::join!(last_events, last_words) }).await;
        for line in lines {
            self.relay(line, watchdog).await;
        }
    }

    async fn relay(&self, line: Option<String>, watchdog: &mut Watchdog) {
        let Some(event) = line.and_then(|line| serde_json::from_str(&line).ok()) else { return };
        watchdog.observe(&event, Instant::now());
        if let Event::Failed(problem) | Event::Result { outcome: Outcome::Problem(problem), .. } = &event
            && catalogue::describe(&catalogue::explain(problem, &[]).cause).status == Status::Fail
        {
            self.logbook.write(Line::Said(Message::Event { task: self.task, event: event.clone() })).await;
        }
        if !matches!(event, Event::Alive | Event::Progress { .. }) {
            self.tell(Message::Event { task: self.task, event }).await;
        }
    }
}

/// A job that does not read has died or frozen, and its exit or the watchdog will say so.
async fn write_line(input: &mut (impl AsyncWrite + Unpin), value: &Instruction) {
    let line = serde_json::to_string(value).expect("jobs and releases are plain data") + "\n";
    let write = async {
        input.write_all(line.as_bytes()).await?;
        input.flush().await
    };
    let _ = timeout(Duration::from_secs(5), write).await;
}
