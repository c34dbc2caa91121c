//! The course of a run: survey, plan, prepare, test, close.

mod checkpoint;
mod prepare;
mod recorder;
mod rejoin;
mod stages;

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;

use shakedown_judge::{Evidence, Fleet};
use shakedown_model::event::Problem;
use shakedown_model::host::{Host, fold};
use shakedown_model::image::{BuildOptions, Flavour};
use shakedown_model::inventory::{Engine, Inventory};
use shakedown_model::journal::{Header, Record};
use shakedown_model::layers::InEffect;
use shakedown_model::progress::Progress;
use shakedown_model::protocol::{Closing, Message, Request, SurveyRequest};
use shakedown_model::settings::Runtime;
use shakedown_model::units::counted;
use shakedown_remote::Connector;

pub use self::checkpoint::Checkpoint;
use self::recorder::Recorder;
pub use self::stages::Reach;
use crate::agents::Agents;
use crate::bundle::Archive;
use crate::journal::Journal;
use crate::{RunError, planner};

pub type Watcher<'a> = &'a dyn Fn(Progress);

/// Any of its steps may be dropped half-way, as on Ctrl-C. [`Session::close`] then still leaves the nodes clean.
pub struct Session<'a> {
    connector: Arc<Connector>,
    agents: Agents,
    recorder: Recorder<'a>,
    watcher: Watcher<'a>,
    /// Empty unless the image comes from a file.
    bundle: Vec<Archive>,
    build: BuildOptions,
}

impl<'a> Session<'a> {
    pub fn start(
        header: Header,
        connector: Connector,
        bundle: Vec<Archive>,
        build: BuildOptions,
        watcher: Watcher<'a>,
    ) -> Self {
        let connector = Arc::new(connector);
        let agents = Agents::start(&connector, &header.targets);
        Self { connector, agents, recorder: Recorder::new(header, watcher), watcher, bundle, build }
    }

    pub fn evidence(&self) -> &Evidence {
        &self.recorder.evidence
    }

    /// Keep the journal until the report is written: `stop` and `status` take its release for the end of the run.
    pub fn into_parts(self) -> (Evidence, Option<Journal>) {
        (self.recorder.evidence, self.recorder.journal)
    }

    /// The run's folder, once it has one.
    pub fn folder(&self) -> Option<&Path> {
        self.recorder.folder()
    }

    fn fleet(&self) -> Fleet<'_> {
        Fleet::new(self.evidence()).expect("the run is planned first")
    }

    fn connected(&self) -> Vec<Host> {
        self.evidence().hosts().filter(|host| self.agents.is_connected(host)).cloned().collect()
    }

    /// Returns the answers, and records the loss of any node meanwhile.
    async fn ask(
        &mut self,
        requests: impl IntoIterator<Item = (Host, Request)>,
    ) -> Result<Vec<(Host, Message)>, RunError> {
        let (recorder, mut answers) = (&mut self.recorder, Vec::new());
        let take = |host: &Host, incoming| {
            let answer = recorder.unless_lost(host, incoming)?.filter(Message::is_last);
            answers.extend(answer.map(|answer| (host.clone(), answer)));
            Ok::<_, RunError>(())
        };
        self.agents.ask(requests, take).await?;
        Ok(answers)
    }

    async fn ask_each(&mut self, hosts: &[Host], request: Request) -> Result<Vec<(Host, Message)>, RunError> {
        self.ask(hosts.iter().map(|host| (host.clone(), request.clone()))).await
    }

    /// For requests that only succeed or fail. Sets aside the nodes on which they fail.
    async fn demand(&mut self, requests: impl IntoIterator<Item = (Host, Request)>) -> Result<(), RunError> {
        let failed =
            |(host, answer)| if let Message::Finished(Err(problem)) = answer { Some((host, problem)) } else { None };
        let answers = self.ask(requests).await?;
        self.set_aside(answers.into_iter().filter_map(failed).collect())
    }

    async fn claim(&mut self, hosts: &[Host]) -> Result<(), RunError> {
        let claim = Request::Claim { run: self.evidence().header.run.clone() };
        self.demand(hosts.iter().map(|host| (host.clone(), claim.clone()))).await
    }

    async fn survey(&mut self, hosts: &[Host]) -> Result<Vec<(Host, Box<Inventory>)>, RunError> {
        let settings = self.evidence().settings();
        let survey =
            SurveyRequest { images: self.images(), storage: settings.storage.path.clone(), sudo: settings.sudo };
        let found = |(host, answer)| if let Message::Surveyed(node) = answer { Some((host, node)) } else { None };
        Ok(self.ask_each(hosts, Request::Survey(survey)).await?.into_iter().filter_map(found).collect())
    }

    /// The images that the run may use, best first.
    fn images(&self) -> Vec<String> {
        match &self.evidence().settings().image {
            _ if !self.bundle.is_empty() => self.bundle.iter().rev().map(|archive| archive.image.clone()).collect(),
            Some(name) => vec![name.clone()],
            None => Flavour::ALL.iter().rev().map(|flavour| flavour.image()).collect(),
        }
    }

    /// Surveys the nodes and plans the run. Nothing is stored, and nothing but the agent is put on a node.
    pub async fn plan(&mut self, leaves: BTreeMap<Host, String>, given: Vec<InEffect>) -> Result<(), RunError> {
        (self.watcher)(Progress::Busy(format!("surveying {}", counted(self.evidence().hosts().count(), "node"))));
        self.survey_all().await?;
        let plan = planner::plan(self.evidence(), &self.images(), leaves, given);
        self.recorder.add(Record::Planned(Box::new(plan)))
    }

    /// Refuses input that the survey shows to be wrong, and sets aside the nodes that cannot run containers.
    pub fn admit(&mut self) -> Result<(), RunError> {
        self.refuse_aliases()?;
        self.refuse_absent_storage()?;
        if self.fleet().plan.runtime != Runtime::Docker {
            return Ok(());
        }
        let without_engine = self.evidence().surveyed().filter_map(|(host, node)| match &node.engine {
            Engine::Ready { .. } => None,
            Engine::Unusable(problem) => Some((host.clone(), problem.clone())),
            Engine::Absent => Some((host.clone(), Problem::new("docker-missing", "there is no /var/run/docker.sock"))),
        });
        self.set_aside(without_engine.collect())
    }

    fn refuse_aliases(&self) -> Result<(), RunError> {
        let mut machines = HashMap::new();
        for (host, node) in self.evidence().surveyed() {
            if let Some(other) = machines.insert(&node.boot, host) {
                let (names, name) = (fold([other, host]), &node.hostname);
                return Err(RunError::BadInput(format!("{names} are one machine, {name}; name each node once")));
            }
        }
        Ok(())
    }

    /// A path that only some nodes lack is a fault of those nodes.
    fn refuse_absent_storage(&self) -> Result<(), RunError> {
        let (evidence, fleet) = (self.evidence(), self.fleet());
        let lacks = |(host, _)| matches!(fleet.storage(host), Some(Err(problem)) if problem.cause == "storage-missing");
        let nowhere = evidence.surveyed().next().is_some() && evidence.surveyed().all(lacks);
        if let Some(path) = evidence.settings().storage.path.as_ref().filter(|_| nowhere) {
            let mend = "mount the file system there, or correct the path";
            return Err(RunError::BadInput(format!("no node has the storage folder {}; {mend}", path.display())));
        }
        Ok(())
    }

    fn set_aside(&mut self, nodes: Vec<(Host, Problem)>) -> Result<(), RunError> {
        for (host, problem) in nodes {
            self.agents.hang_up(&host);
            self.recorder.unless_lost(&host, Err(problem))?;
        }
        Ok(())
    }

    /// Stores all that was recorded so far, and all that follows, in a new folder under `logs`.
    pub fn store_in(&mut self, logs: &Path) -> Result<(), RunError> {
        self.recorder.store_in(logs)
    }

    /// Removes what earlier runs left on the nodes that no run is using. Returns what was, or could not be, removed.
    pub async fn clean(&mut self) -> Result<Vec<(Host, Result<String, Problem>)>, RunError> {
        self.claim(&self.connected()).await?;
        let answers = self.ask_each(&self.connected(), Request::Clean).await?;
        let listed = answers.into_iter().flat_map(|(host, answer)| {
            let outcomes = if let Message::Cleaned(outcomes) = answer { outcomes } else { Vec::new() };
            outcomes.into_iter().map(move |outcome| (host.clone(), outcome))
        });
        Ok(listed.collect())
    }

    /// Has every agent stop its jobs and remove what it made, and waits until each has. The nodes are cleaned even if
    /// the journal can no longer be written.
    pub async fn close(&mut self, interrupted: bool) -> Result<(), RunError> {
        (self.watcher)(Progress::Busy("cleaning up".to_owned()));
        let mut written = if interrupted { self.recorder.add(Record::Stopping {}) } else { Ok(()) };
        let lost = self.evidence().hosts().filter(|host| !self.agents.is_connected(host)).cloned().collect();
        let for_good = !interrupted || self.evidence().all_steps().next().is_none();
        let close = Request::Close(Closing { lost, for_good });
        loop {
            let requests = Vec::from_iter(self.connected().into_iter().map(|host| (host, close.clone())));
            let recorder = &mut self.recorder;
            let take = |host: &Host, incoming| {
                let recorded = match incoming {
                    Ok(Message::Finished(Err(problem))) => recorder.add(Record::Dirty { host: host.clone(), problem }),
                    Ok(message) => recorder.of_job(host, message),
                    Err(problem) => recorder.unless_lost(host, Err(problem)).map(drop),
                };
                if written.is_ok() {
                    written = recorded;
                }
                Ok::<_, RunError>(())
            };
            self.agents.ask(requests, take).await?;
            if interrupted || written.is_err() || !self.recover().await? {
                return written.and(self.recorder.end(interrupted));
            }
        }
    }
}
