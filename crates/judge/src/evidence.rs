//! A journal, sorted for look-up.

mod repeats;
mod results;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, OnceLock};

use chrono::{DateTime, Utc};
use shakedown_logs::catalogue;
use shakedown_model::checklist::Checklist;
use shakedown_model::event::{CurvePoint, Ending, Event, Exit, Outcome, Problem};
use shakedown_model::host::Host;
use shakedown_model::inventory::Inventory;
use shakedown_model::journal::{Entry, Header, Record};
use shakedown_model::plan::{Plan, Step, Task, TaskId};
use shakedown_model::settings::Settings;

use self::results::Results;
use crate::aside::Settled;

pub struct Evidence {
    pub header: Header,
    pub plan: Option<Plan>,
    /// The checklist by which a stored run is judged again, in place of its own.
    pub amended: Option<Checklist>,
    pub times: (DateTime<Utc>, DateTime<Utc>),
    /// When the last step began, or began anew.
    pub step_began: DateTime<Utc>,
    /// Whether the run was interrupted, once it has ended.
    pub ended: Option<bool>,
    stopping: bool,
    cut_off: bool,
    nodes: HashMap<Host, NodeEvidence>,
    steps: BTreeMap<usize, Vec<Step>>,
    tasks: HashMap<TaskId, Box<TaskEvidence>>,
    /// Kept here because only a new record can make it stale.
    pub(crate) settled: Settled,
    /// The first host of each GPU that several have, likewise.
    shared_gpus: OnceLock<HashMap<String, Host>>,
}

#[derive(Default)]
pub struct NodeEvidence {
    pub inventory: Option<Arc<Inventory>>,
    pub prepared: bool,
    pub image_id: Option<String>,
    pub storage_group: Option<Result<String, Problem>>,
    pub lost: Option<Problem>,
    /// Whether no step has begun without it since.
    pub lost_lately: bool,
    /// The times that it came back.
    pub outages: Vec<Problem>,
    pub dirty: Option<Problem>,
}

#[derive(Default)]
pub(crate) struct TaskEvidence {
    pub results: Results,
    pub curves: Vec<(String, Vec<CurvePoint>)>,
    pub ranks: Option<u32>,
    pub transport: Option<String>,
    pub warnings: Vec<Problem>,
    pub failed: Option<Problem>,
    pub done: bool,
    pub exit: Option<Exit>,
    /// When its step began, and when its exit came.
    pub began: DateTime<Utc>,
    pub ended: Option<DateTime<Utc>>,
    /// The controller was stopping the run when the task went wrong.
    interrupted: bool,
    /// What the agent saw during its earlier starts.
    earlier: Vec<Exit>,
}

impl Evidence {
    pub fn new(header: Header, time: DateTime<Utc>) -> Self {
        let nodes = header.targets.iter().map(|target| (target.host.clone(), NodeEvidence::default())).collect();
        let (steps, tasks) = (BTreeMap::new(), HashMap::new());
        Self {
            header,
            plan: None,
            amended: None,
            times: (time, time),
            step_began: time,
            ended: None,
            stopping: false,
            cut_off: false,
            nodes,
            steps,
            tasks,
            settled: Settled::default(),
            shared_gpus: OnceLock::new(),
        }
    }

    pub fn add(&mut self, Entry { time, record }: Entry) {
        self.times.1 = time;
        if !matches!(record, Record::Step(_) | Record::Event { .. } | Record::Exit { .. }) {
            self.settled = Settled::default();
        }
        match record {
            Record::Started(_) => {}
            Record::Surveyed { host, inventory } => {
                self.node_mut(host).inventory = Some(inventory.into());
                self.shared_gpus.take();
            }
            Record::Planned(plan) => self.plan = Some(*plan),
            Record::Prepared { host, image_id, storage_group } => {
                let node = self.node_mut(host);
                (node.prepared, node.image_id, node.storage_group) = (true, image_id, storage_group);
            }
            Record::Lost { host, problem } => {
                let (node, problem) = (self.node_mut(host), catalogue::explain(&problem, &[]));
                node.lost_lately |= node.lost.is_none();
                // That a node had restarted says more than that it fell silent; a failed login after that says less.
                if node.lost.is_none() || ["node-restarted", "node-changed"].contains(&&*problem.cause) {
                    node.lost = Some(problem);
                }
            }
            Record::Rejoined { host, outage } => {
                let node = self.node_mut(host);
                node.lost = None;
                node.outages.extend(outage);
            }
            Record::Repeated { tasks } => self.repeat(&tasks, time),
            Record::Abandoned { tasks } => self.abandon(&tasks),
            Record::Stopping {} => self.stopping = true,
            Record::Resumed {} => (self.cut_off, self.stopping) = (self.ended.take().is_none(), false),
            Record::Step(mut step) => {
                step.shrink_to_fit();
                self.step_began = time;
                self.nodes.values_mut().for_each(|node| node.lost_lately = false);
                self.tasks.extend(
                    step.tasks()
                        .map(|task| (task.id, Box::new(TaskEvidence { began: time, ..TaskEvidence::default() }))),
                );
                self.steps.entry(step.stage).or_default().push(step);
            }
            Record::Event { task, event } => {
                let seen = self.tasks.entry(task).or_default();
                seen.interrupted |= self.stopping && seen.failed.is_none() && matches!(event, Event::Failed(_));
                seen.add(event);
            }
            Record::Exit { task, mut exit } => {
                exit.shrink_to_fit();
                let seen = self.tasks.entry(task).or_default();
                seen.interrupted |= self.stopping && seen.failed.is_none() && exit.ending != Ending::Status(0);
                (seen.exit, seen.ended) = (Some(*exit), Some(time));
            }
            Record::Recalled { task, exit } => self.tasks.entry(task).or_default().keep(*exit),
            Record::Dirty { host, problem } => self.node_mut(host).dirty = Some(problem),
            Record::Ended { interrupted } => self.ended = Some(interrupted),
        }
    }

    fn node_mut(&mut self, host: Host) -> &mut NodeEvidence {
        self.nodes.entry(host).or_default()
    }

    /// The first host that has this GPU, if several do.
    pub(crate) fn first_owner(&self, uuid: &str) -> Option<&Host> {
        let find_shared = || {
            let mut owners = HashMap::new();
            let all = self.surveyed().flat_map(|(host, node)| node.gpus.iter().map(move |gpu| (&gpu.uuid, host)));
            let shared = all.map(|(uuid, host)| (uuid, host, *owners.entry(uuid).or_insert(host)));
            shared
                .filter(|(_, host, first)| host != first)
                .map(|(uuid, _, first)| (uuid.clone(), first.clone()))
                .collect()
        };
        self.shared_gpus.get_or_init(find_shared).get(uuid)
    }

    /// Whether the run had no orderly end before it was last resumed.
    pub fn was_cut_off(&self) -> bool {
        self.cut_off
    }

    pub fn settings(&self) -> &Settings {
        &self.header.settings
    }

    /// In the user's order.
    pub fn hosts(&self) -> impl Iterator<Item = &Host> + Clone {
        self.header.targets.iter().map(|target| &target.host)
    }

    pub fn node(&self, host: &Host) -> &NodeEvidence {
        static UNKNOWN: NodeEvidence = NodeEvidence {
            inventory: None,
            prepared: false,
            image_id: None,
            storage_group: None,
            lost: None,
            lost_lately: false,
            outages: Vec::new(),
            dirty: None,
        };
        self.nodes.get(host).unwrap_or(&UNKNOWN)
    }

    pub fn inventory(&self, host: &Host) -> Option<&Inventory> {
        self.node(host).inventory.as_deref()
    }

    pub fn surveyed(&self) -> impl Iterator<Item = (&Host, &Inventory)> + Clone {
        self.hosts().filter_map(|host| Some((host, self.inventory(host)?)))
    }

    pub(crate) fn steps(&self, stage: usize) -> &[Step] {
        self.steps.get(&stage).map_or(&[], Vec::as_slice)
    }

    /// In the order in which they began.
    pub fn all_steps(&self) -> impl DoubleEndedIterator<Item = &Step> {
        self.steps.values().flatten()
    }

    pub(crate) fn all_tasks(&self) -> impl Iterator<Item = (&Task, &TaskEvidence)> {
        self.all_steps().flat_map(Step::tasks).map(|task| (task, self.task(task)))
    }

    pub(crate) fn task(&self, task: &Task) -> &TaskEvidence {
        &self.tasks[&task.id]
    }
}

impl TaskEvidence {
    fn add(&mut self, event: Event) {
        match event {
            Event::Alive | Event::Progress { .. } | Event::Arrived { .. } => {}
            // A problem is never replaced by a later, better word.
            Event::Result { subject, .. } if matches!(self.results.get(&subject), Some(Outcome::Problem(_))) => {}
            Event::Result { subject, outcome } => self.results.insert(subject, outcome),
            Event::Curve { check, points } => self.curves.push((check, points)),
            Event::Joined { ranks, transport } => (self.ranks, self.transport) = (Some(ranks), transport),
            Event::Warning(problem) => self.warnings.push(problem),
            Event::Failed(problem) => drop(self.failed.get_or_insert(problem)),
            Event::Done => self.done = true,
        }
    }
}
