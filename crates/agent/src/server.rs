//! Answers the controller, and cleans up when it says so, falls silent or goes away.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use shakedown_model::event::Problem;
use shakedown_model::plan::TaskId;
use shakedown_model::protocol::{CONTROLLER_SILENCE, Closing, Message, Preparation, Request};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::blocking::{self, bounded, on_storage};
use crate::claim::Claim;
use crate::launch::{Launcher, Spare};
use crate::line::{self, Outbox, Requests};
use crate::logbook::{self, Logbook};
use crate::scratch::{self, Scratch};
use crate::supervisor::{Order, Supervisor};
use crate::{engine, ledger, survey};

const STOP_LIMIT: Duration = Duration::from_secs(30);
const CLEAN_UP_LIMIT: Duration = Duration::from_secs(600);
const LAST_REQUEST_LIMIT: Duration = Duration::from_secs(4);

struct Agent {
    outbox: Outbox,
    claim: Option<Arc<Claim>>,
    /// Ends when this run's next agent has asked for the node.
    doorman: JoinSet<()>,
    launcher: Arc<Launcher>,
    spare: Spare,
    logbook: Logbook,
    scratch: Option<Arc<Scratch>>,
    jobs: HashMap<TaskId, mpsc::UnboundedSender<Order>>,
    supervisors: JoinSet<()>,
}

pub async fn serve() -> anyhow::Result<()> {
    let (mut requests, outbox, mut writer) = line::open()?;
    let mut agent = Agent {
        outbox,
        claim: None,
        doorman: JoinSet::new(),
        launcher: Arc::new(Launcher::Host),
        spare: Spare::default(),
        logbook: Logbook::default(),
        scratch: None,
        jobs: HashMap::new(),
        supervisors: JoinSet::new(),
    };
    let (mut hang_up, mut terminate) = (signal(SignalKind::hangup())?, signal(SignalKind::terminate())?);
    let closed = loop {
        let request = tokio::select! {
            request = requests.next() => request,
            _ = hang_up.recv() => None,
            _ = terminate.recv() => break last_request(&mut requests).await,
            Some(_) = agent.doorman.join_next() => None,
        };
        match request {
            Some(Request::Close(closing)) => break Some(closing),
            Some(request) => agent.handle(request).await,
            None => break None,
        }
    };
    if closed.is_none() {
        // A controller that heard of these jobs' end would not repeat them. One that reads nothing would hold it up.
        writer.abort();
        let _ = (&mut writer).await;
    }
    let outbox = agent.outbox.clone();
    let cleaned = agent.clean_up(closed.clone()).await;
    if closed.is_some() {
        let _ = outbox.send_timeout(Message::Finished(cleaned), CONTROLLER_SILENCE).await;
        drop(outbox);
        let _ = timeout(CONTROLLER_SILENCE, writer).await;
    }
    Ok(())
}

/// Slurm cancels a job by signalling the controller and all agents at once. Only the controller can then tell them that
/// no node reads the shared files any more.
async fn last_request(requests: &mut Requests) -> Option<Closing> {
    let close = async {
        loop {
            if let Request::Close(closing) = requests.next().await? {
                return Some(closing);
            }
        }
    };
    timeout(LAST_REQUEST_LIMIT, close).await.ok()?
}

impl Agent {
    async fn handle(&mut self, request: Request) {
        match request {
            Request::Beat | Request::Close(_) => {}
            Request::Survey(request) => {
                self.answer(async { Message::Surveyed(Box::new(survey::node(request, blocking::LIMIT).await)) });
            }
            Request::Build { flavour, options } => {
                let outbox = self.outbox.clone();
                self.answer(async move { Message::Finished(engine::build(flavour, options, &outbox).await) });
            }
            Request::Claim { run } => {
                let claimed = self.claim(run).await;
                self.answer(async { Message::Finished(claimed) });
            }
            Request::Recall { run, tasks } => {
                self.answer(async { Message::Recalled(logbook::recall(run, tasks).await) })
            }
            Request::Clean => self.answer(async { Message::Cleaned(remove_leftovers().await) }),
            Request::Prepare(preparation) => {
                let prepared = self.prepare(preparation).await;
                self.answer(async { Message::Prepared(prepared) });
            }
            Request::FindSharers => {
                let scratch = self.scratch.clone();
                let find =
                    move || scratch.expect("the controller asks only after it has named a folder").first_sharer();
                self.answer(async { Message::Sharers(on_storage(find).await) });
            }
            Request::Cast(path) => {
                self.answer(async { Message::Finished(on_storage(move || scratch::cast(&path)).await) });
            }
            Request::Start { task, job, estimate } => {
                while self.supervisors.try_join_next().is_some() {}
                self.jobs.retain(|_, orders| !orders.is_closed());
                let (sender, orders) = mpsc::unbounded_channel();
                self.jobs.insert(task, sender);
                let (outbox, logbook, spare) = (self.outbox.clone(), self.logbook.clone(), self.spare.clone());
                let supervisor = Supervisor { task, job: *job, estimate, outbox, logbook, spare };
                self.supervisors.spawn(supervisor.run(Arc::clone(&self.launcher), orders));
            }
            Request::Release { task, release } => self.order(task, Order::Release(release)),
            Request::Cancel { task } => self.order(task, Order::Cancel),
        }
    }

    /// Answers later, so that a slow answer never keeps the agent from noticing that the controller has gone.
    fn answer(&self, message: impl Future<Output = Message> + Send + 'static) {
        let outbox = self.outbox.clone();
        tokio::spawn(async move { outbox.send(message.await).await });
    }

    fn order(&self, task: TaskId, order: Order) {
        // The job may have ended meanwhile.
        let _ = self.jobs.get(&task).map(|orders| orders.send(order));
    }

    async fn claim(&mut self, run: String) -> Result<(), Problem> {
        let claim = Arc::clone(self.claim.insert(Arc::new(Claim::take(run).await?)));
        self.doorman.spawn(async move { claim.superseded().await });
        Ok(())
    }

    async fn prepare(&mut self, Preparation { run, image, folder }: Preparation) -> Result<Option<String>, Problem> {
        self.logbook = Logbook::open(run.clone()).await;
        if let Some(folder) = folder {
            self.scratch = bounded(blocking::LIMIT, || Arc::new(Scratch::create(folder))).await;
            self.scratch.as_ref().ok_or_else(|| Problem::new("storage-stalled", "the run's folder was not made"))?;
        }
        let Some(image) = image else { return Ok(None) };
        let containers = crate::container::Containers::new(run, &image).await?;
        let id = containers.image_id().to_owned();
        self.launcher = Arc::new(Launcher::Containers(containers));
        Ok(Some(id))
    }

    /// `closed` is `None` if the controller went away.
    async fn clean_up(mut self, closed: Option<Closing>) -> Result<(), Problem> {
        self.jobs.clear();
        let stop_all = async { while self.supervisors.join_next().await.is_some() {} };
        let stuck = |_| Problem::new("left-behind", format!("a job had not ended after {} s", STOP_LIMIT.as_secs()));
        let jobs = timeout(STOP_LIMIT, stop_all).await.map_err(stuck);
        drop(self.spare);
        let containers = self.launcher.remove_leftovers().await;
        if closed.as_ref().is_some_and(|closing| closing.for_good) {
            self.logbook.remove().await;
        }
        let files = match self.scratch.filter(|scratch| closed.is_some() || !scratch.is_shared()) {
            Some(scratch) => bounded(CLEAN_UP_LIMIT, move || scratch.remove(&closed.unwrap_or_default().lost))
                .await
                .unwrap_or_else(|| Err(Problem::new("left-behind", "the run's files: the storage did not answer"))),
            None => Ok(()),
        };
        // The node is free by the time that the controller hears of it.
        self.doorman.shutdown().await;
        jobs.and(containers).and(files)
    }
}

/// No run holds the node, so every container of a run is one that was left.
async fn remove_leftovers() -> Vec<Result<String, Problem>> {
    let mut outcomes = engine::remove_containers_of_all_runs().await;
    let stalled = || vec![Err(Problem::new("left-behind", "the storage did not answer"))];
    outcomes.extend(bounded(CLEAN_UP_LIMIT, ledger::settle).await.unwrap_or_else(stalled));
    outcomes
}
