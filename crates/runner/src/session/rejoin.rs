//! Brings nodes back into a run, after an outage or when the run is resumed.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use shakedown_judge::Evidence;
use shakedown_model::access::Launcher;
use shakedown_model::event::Problem;
use shakedown_model::host::{Host, fold};
use shakedown_model::image::BuildOptions;
use shakedown_model::inventory::Inventory;
use shakedown_model::journal::Record;
use shakedown_model::progress::Progress;
use shakedown_model::protocol::{Message, Recollection, Request};
use shakedown_remote::Connector;

use super::recorder::Recorder;
use super::{Session, Watcher};
use crate::agents::Agents;
use crate::bundle::Archive;
use crate::journal::Journal;
use crate::{Course, RunError};

impl<'a> Session<'a> {
    /// Connects to the nodes that have missed nothing but the step in hand. [`Session::take_up`] comes next.
    pub fn resume(
        (journal, evidence): (Journal, Evidence),
        connector: Connector,
        bundle: Vec<Archive>,
        build: BuildOptions,
        watcher: Watcher<'a>,
    ) -> Self {
        let connector = Arc::new(connector);
        let agents = Agents::start(
            &connector,
            evidence.header.targets.iter().filter(|target| may_return(&evidence, &target.host)),
        );
        Self { connector, agents, recorder: Recorder::resume(journal, evidence, watcher), watcher, bundle, build }
    }

    /// Makes the nodes of a resumed run ready again.
    pub async fn take_up(&mut self) -> Result<Course, RunError> {
        self.recorder.add(Record::Resumed {})?;
        (self.watcher)(Progress::Busy(format!("reconnecting to {}", fold(&self.connected()))));
        self.rejoin(&self.connected(), true).await?;
        Ok(Course::new(&self.fleet()))
    }

    /// The plan has no place for a node without a survey, so the lines that break meanwhile are waited for now.
    pub(super) async fn survey_all(&mut self) -> Result<(), RunError> {
        let mut hosts = self.connected();
        while !hosts.is_empty() {
            let mut any_is_back = false;
            for (host, inventory) in self.survey(&hosts).await? {
                let differs = |before: &Inventory| {
                    (before.boot != inventory.boot).then(restart).or_else(|| change(before, &inventory))
                };
                if let Some(problem) = self.evidence().inventory(&host).and_then(differs) {
                    self.set_aside(vec![(host, problem)])?;
                    continue;
                }
                if self.evidence().node(&host).lost.is_some() && self.agents.is_connected(&host) {
                    self.recorder.rejoin(&host, outage(self.evidence(), &host))?;
                    any_is_back = true;
                }
                self.recorder.add(Record::Surveyed { host, inventory })?;
            }
            if any_is_back {
                self.dial_those_out_of_reach(|_| true);
            }
            hosts = Vec::from_iter(self.agents.admit_redialled());
        }
        Ok(())
    }

    /// When a node is back, the outage may have been one of all, and have ended just after others were given up.
    fn dial_those_out_of_reach(&mut self, is_wanted: impl Fn(&Host) -> bool) {
        let evidence = &self.recorder.evidence;
        for target in evidence.header.targets.iter().filter(|target| is_wanted(&target.host)) {
            let lost = evidence.node(&target.host).lost.as_ref();
            if lost.is_some_and(|problem| ["node-lost", "unreachable"].contains(&&*problem.cause)) {
                self.agents.dial_again(target);
            }
        }
    }

    /// Waits for the nodes whose lines have broken. Returns whether any is back.
    pub(super) async fn recover(&mut self) -> Result<bool, RunError> {
        let (mut any, mut awaited) = (false, HashSet::new());
        loop {
            let redialled = self.agents.admit_redialled();
            if redialled.is_empty() {
                return Ok(any);
            }
            let hosts = Vec::from_iter(self.evidence().hosts().filter(|host| redialled.contains(host)).cloned());
            (self.watcher)(Progress::Busy(format!("waiting for {} to answer again", fold(&hosts))));
            self.rejoin(&hosts, false).await?;
            awaited.extend(redialled);
            if hosts.iter().any(|host| self.agents.is_connected(host)) {
                any = true;
                // One that was given up in an earlier wait has missed more than will be repeated.
                self.dial_those_out_of_reach(|host| awaited.contains(host));
            }
        }
    }

    async fn rejoin(&mut self, hosts: &[Host], resumed: bool) -> Result<(), RunError> {
        self.claim(hosts).await?;
        let (blind, mut unfit) = (self.recall(hosts).await?, Vec::new());
        for (host, now) in self.survey(hosts).await? {
            let (evidence, connected) = (self.evidence(), self.agents.is_connected(&host));
            let Some(before) = evidence.inventory(&host).filter(|_| connected) else { continue };
            let (lost, restarted) = (evidence.node(&host).lost.as_ref(), before.boot != now.boot);
            let outage = outage(evidence, &host);
            // The controller's own machine may have been brought down by the very load that it was under.
            let took_controller = || (evidence.was_cut_off() || lost.is_some()) && may_be_own(evidence, &host, before);
            let gap = blind.contains(&host).then(|| Problem::new("watch-lost", "the node has no record of its end"));
            if restarted && (!resumed || outage.is_some() || took_controller()) {
                unfit.push((host, restart()));
            } else if let Some(change) = change(before, &now) {
                unfit.push((host, change));
            } else if restarted {
                let inventory = Box::new(Inventory { boot: now.boot, ..before.clone() });
                self.recorder.add(Record::Surveyed { host: host.clone(), inventory })?;
                self.recorder.rejoin(&host, gap.or(Some(Problem::new("restarted-between", "it is on a new boot"))))?;
            } else {
                self.recorder.rejoin(&host, gap.or(outage))?;
            }
        }
        self.set_aside(unfit)?;
        let spool = self.folder().map_or_else(std::env::temp_dir, ToOwned::to_owned);
        self.equip(hosts, &spool).await
    }

    /// Records what the jobs that ended out of reach showed. Returns the nodes that cannot tell all of it.
    async fn recall(&mut self, hosts: &[Host]) -> Result<HashSet<Host>, RunError> {
        let (run, unheard) = (self.evidence().header.run.clone(), self.evidence().unheard());
        let mut blind = HashSet::new();
        let mut asked = HashMap::new();
        for (host, tasks) in hosts.iter().filter_map(|host| Some((host, unheard.get(host)?))) {
            if tasks.iter().any(|task| task.job.is_watched()) {
                blind.insert(host.clone());
            }
            asked.insert(host.clone(), Vec::from_iter(tasks.iter().map(|task| task.id)));
        }
        let requests =
            asked.clone().into_iter().map(|(host, tasks)| (host, Request::Recall { run: run.clone(), tasks }));
        for (host, answer) in self.ask(requests).await? {
            let Message::Recalled(Recollection { said, whole }) = answer else { continue };
            for message in said {
                self.recorder.add(match message {
                    Message::Event { task, event } if asked[&host].contains(&task) => Record::Event { task, event },
                    Message::Exit { task, exit } if asked[&host].contains(&task) => Record::Recalled { task, exit },
                    _ => continue,
                })?;
            }
            if whole {
                blind.remove(&host);
            }
        }
        Ok(blind)
    }
}

fn restart() -> Problem {
    Problem::new("node-restarted", "it answers again, from a new boot")
}

/// What is noted of a node whose line broke. Any other loss is that of a login which could not get to it.
fn outage(evidence: &Evidence, host: &Host) -> Option<Problem> {
    let lost = evidence.node(host).lost.as_ref().filter(|problem| problem.cause == "node-lost");
    lost.map(|problem| Problem::new("node-outage", problem))
}

/// Whether the controller may have run on the node. Slurm runs a batch script on the job's first.
fn may_be_own(evidence: &Evidence, host: &Host, node: &Inventory) -> bool {
    let runs_batch = evidence.header.access.launcher == Launcher::Slurm && evidence.hosts().next() == Some(host);
    let is_local = evidence.header.targets.iter().any(|target| target.host == *host && target.is_local());
    runs_batch || is_local || rustix::system::uname().nodename().to_string_lossy() == node.hostname
}

/// Whether the node has missed nothing but the step in hand, for a cause that may have passed.
pub(super) fn may_return(evidence: &Evidence, host: &Host) -> bool {
    let node = evidence.node(host);
    let has_passed = |problem: &Problem| match &*problem.cause {
        "node-restarted" | "node-changed" | "node-garbled" => false,
        "node-lost" | "unreachable" | "unknown-host" | "ssh-key-refused" | "node-in-use" => true,
        // It was ready once, and a resume with a wrong key or a stopped engine must not cost the run's hours.
        _ => node.prepared,
    };
    node.inventory.is_some() && node.lost.as_ref().is_none_or(|problem| node.lost_lately && has_passed(problem))
}

/// What the finished steps have tested must be what the rest will test.
fn change(before: &Inventory, now: &Inventory) -> Option<Problem> {
    let facts = |node: &Inventory| {
        let storage = node.storage.as_ref().and_then(|storage| storage.as_ref().ok());
        [
            ("name", node.hostname.clone()),
            ("GPUs", Vec::from_iter(node.gpus.iter().map(|gpu| gpu.uuid.as_str())).join(", ")),
            ("driver", node.driver.as_ref().map(|driver| driver.version.clone()).unwrap_or_default()),
            (
                "storage",
                storage.map(|storage| format!("{} on {}", storage.source, storage.mount.display())).unwrap_or_default(),
            ),
        ]
    };
    let mut pairs = facts(before).into_iter().zip(facts(now));
    pairs
        .find(|(before, now)| before != now)
        .map(|((name, before), (_, now))| Problem::new("node-changed", format!("{name}: `{now}`, not `{before}`")))
}
