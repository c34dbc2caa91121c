//! The `gpu.health.` checks: what the driver saw of each GPU through all of the run's jobs.

mod counters;

use std::collections::HashMap;

use shakedown_logs::catalogue;
use shakedown_model::event::{Ending, Exit, Problem};
use shakedown_model::health::{GpuWatch, Slowdowns};
use shakedown_model::host::Host;
use shakedown_model::inventory::{Gpu, Inventory};
use shakedown_model::job::Job;
use shakedown_model::plan::{Step, Task};
use shakedown_model::report::{Blame, Check, Status};
use shakedown_model::units::{Quantity, Unit, commonest};

use crate::ratings::rating;
use crate::sheet::{Sheet, check};
use crate::{Evidence, Fleet};

/// The driver logs this when it clears up after a killed process.
const XID_OF_A_KILL: u32 = 45;

pub fn add(fleet: &Fleet, sheet: &mut Sheet) {
    let watched = Watched::new(fleet.evidence);
    fleet.evidence.hosts().for_each(|host| watched.add_node(host, sheet));
}

/// Each node's jobs on GPUs, so that nodes can be judged side by side.
pub struct Watched<'a> {
    evidence: &'a Evidence,
    tasks: HashMap<&'a Host, Vec<&'a Task>>,
    usual_nvlinks: HashMap<u16, u32>,
}

impl<'a> Watched<'a> {
    pub fn new(evidence: &'a Evidence) -> Self {
        let mut tasks = HashMap::<_, Vec<_>>::new();
        for task in evidence.all_steps().flat_map(Step::tasks).filter(|task| !task.job.gpus().is_empty()) {
            tasks.entry(&task.host).or_default().push(task);
        }
        Self { evidence, tasks, usual_nvlinks: usual_nvlinks(evidence) }
    }

    pub fn add_node(&self, host: &Host, sheet: &mut Sheet) {
        let evidence = self.evidence;
        let Some((node, tasks)) = evidence.inventory(host).zip(self.tasks.get(host)) else { return };
        let accounts = |&task| evidence.task(task).accounts().map(move |exit| (task, exit));
        let exits: Vec<(&Task, &Exit)> = tasks.iter().flat_map(accounts).collect();
        for gpu in &node.gpus {
            let (mut watches, mut unanswered) = (Vec::with_capacity(exits.len()), None);
            for &(task, exit) in
                exits.iter().filter(|(task, _)| task.job.gpus().iter().any(|own| own.index == gpu.index))
            {
                match exit.gpus.iter().find(|watch| watch.gpu == gpu.index) {
                    Some(watch) => watches.push((task, watch)),
                    None => unanswered = unanswered.or(Some(task)),
                }
            }
            let usual_nvlinks = self.usual_nvlinks.get(&gpu.pci_id).copied().unwrap_or(0);
            let mut card = Card { evidence, host, node, gpu, usual_nvlinks, watches, sheet };
            if let Some(task) = unanswered {
                card.judge("counters", None, "", Some((task, Problem::new("counters-unread", "NVML did not answer"))));
            }
            card.add_all();
        }
    }
}

/// By model, among the GPUs that have any.
fn usual_nvlinks(evidence: &Evidence) -> HashMap<u16, u32> {
    let mut counts = HashMap::<_, Vec<_>>::new();
    for gpu in evidence.surveyed().flat_map(|(_, node)| &node.gpus).filter(|gpu| gpu.nvlinks > 0) {
        counts.entry(gpu.pci_id).or_default().push(gpu.nvlinks);
    }
    counts.into_iter().filter_map(|(model, counts)| Some((model, commonest(counts)?))).collect()
}

struct Card<'a> {
    evidence: &'a Evidence,
    host: &'a Host,
    node: &'a Inventory,
    gpu: &'a Gpu,
    usual_nvlinks: u32,
    watches: Vec<(&'a Task, &'a GpuWatch)>,
    sheet: &'a mut Sheet,
}

/// A problem, and the job in which it showed.
type Trouble<'a> = Option<(&'a Task, Problem)>;

impl<'a> Card<'a> {
    fn check(&self, name: &str, note: &str) -> Check {
        check(&format!("gpu.health.{name}"), self.host, Some(self.gpu.device()), note)
    }

    fn judge(&mut self, name: &str, value: Option<Quantity>, note: &str, trouble: Trouble) {
        if self.sheet.only_troubles && trouble.is_none() {
            return;
        }
        let log = trouble.as_ref().map(|(task, _)| task.log);
        let (value, unit) = value.map(|quantity| (quantity.value, quantity.unit)).unzip();
        self.sheet.judge(Check { log, value, unit, ..self.check(name, note) }, trouble.map(|(_, problem)| problem));
    }

    /// The first job after which `test` finds something.
    fn find(&self, test: impl Fn(&GpuWatch) -> Option<Problem>) -> Trouble<'a> {
        self.watches.iter().find_map(|(task, watch)| Some((*task, test(watch)?)))
    }

    fn add_all(&mut self) {
        if self.watches.is_empty() {
            return;
        }
        self.add_xids();
        self.add_old_xids();
        if let Some(lost) =
            self.find(|watch| watch.after.lost.then(|| Problem::new("gpu-lost", &self.gpu.slot.address)))
        {
            return self.judge("counters", None, "", Some(lost));
        }
        self.add_ecc();
        self.add_remaps();
        self.add_pcie_replays();
        self.add_pcie_link();
        self.add_nvlinks();
        self.add_clocks();
    }

    fn add_xids(&mut self) {
        let new =
            self.watches.iter().flat_map(|(task, watch)| watch.xids.iter().flatten().map(move |code| (*task, *code)));
        let was_stopped = |task: &Task| {
            let seen = self.evidence.task(task);
            // DALI's pipelines run until they are killed.
            matches!(task.job, Job::Dali(_))
                || seen.accounts().count() > 1
                || seen.accounts().any(|exit| exit.ending != Ending::Status(0))
        };
        let new: Vec<_> = new.filter(|(task, code)| !(*code == XID_OF_A_KILL && was_stopped(task))).collect();
        let codes: Vec<String> = new.iter().map(|(_, code)| code.to_string()).collect();
        let first = new.iter().min_by_key(|(_, code)| catalogue::rank(&xid_cause(*code)));
        let trouble =
            first.map(|(task, code)| (*task, Problem::new(&xid_cause(*code), format!("Xid {}", codes.join(", ")))));
        // A GPU that is lost has a finding of its own.
        let unheard = self.find(|watch| {
            (watch.xids.is_none() && !watch.after.lost).then(|| Problem::new("counters-unread", "Xid events"))
        });
        match trouble {
            None if self.watches.iter().all(|(_, watch)| watch.xids.is_none()) => {
                self.sheet.unread("Xid events during the run", self.host)
            }
            None if unheard.is_some() => self.judge("xid", None, "", unheard),
            _ => self.judge("xid", Some(Unit::Count.of(new.len() as f64)), "during the run", trouble),
        }
    }

    fn add_old_xids(&mut self) {
        let Some(logged) = &self.node.old_xids else {
            return self.sheet.unread("Xids from before the run (needs --sudo)", self.host);
        };
        let own = logged.iter().filter(|xid| self.gpu.slot.address.starts_with(&xid.address));
        let old = own.filter(|xid| catalogue::describe(&xid_cause(xid.code)).blame != Blame::Application);
        let old: Vec<String> = old.map(|xid| xid.code.to_string()).collect();
        let problem = (!old.is_empty()).then(|| Problem::new("old-errors", format!("Xid {}", old.join(", "))));
        self.sheet.judge(
            self.check("xid.old", "since the node started").with_value(Unit::Count.of(old.len() as f64)),
            problem,
        );
    }

    fn add_pcie_link(&mut self) {
        let seen = self.watches.iter().filter_map(|(task, watch)| Some((*task, watch.pcie_under_load?)));
        let (Some((task, link)), Some(best)) = (seen.min_by_key(|(_, link)| link.merit()), self.gpu.best_pcie) else {
            return self.sheet.unread("the PCIe link under load", self.host);
        };
        let rated = rating(self.gpu).map(|rating| rating.pcie_generation.as_ref().map(|generation| generation.0));
        // Workstations split their lanes between slots, and servers give a small card fewer than it could take.
        let is_small = rating(self.gpu).map_or(self.gpu.nvlinks == 0, |rating| rating.nvlinks.is_none());
        let narrow_by_design = link.width >= 8 && is_small;
        let short = format!("{link}, not {best}");
        let problem = match rated {
            Some(None) => None,
            _ if self.gpu.workstation => None,
            _ if link.generation < best.generation => Some(Problem::new("pcie-degraded", short)),
            _ if link.width < best.width => {
                Some(Problem::new(if narrow_by_design { "pcie-limited" } else { "pcie-degraded" }, short))
            }
            Some(Some(generation)) if link.generation < generation => {
                Some(Problem::new("pcie-limited", format!("{link}, and the card has Gen{generation}")))
            }
            _ => None,
        };
        self.judge("pcie", None, &format!("{link} under load"), problem.map(|problem| (task, problem)));
    }

    fn add_clocks(&mut self) {
        let workstation = self.gpu.workstation;
        let trouble = self.find(|watch| slowdown(watch.slowdowns, watch.peak_celsius, workstation));
        let total =
            |count: fn(&Slowdowns) -> u64| self.watches.iter().map(|(_, watch)| count(&watch.slowdowns)).sum::<u64>();
        match (total(|slowdowns| slowdowns.power_cap) * 100).checked_div(total(|slowdowns| slowdowns.samples)) {
            Some(capped) => self.judge("clocks", None, &format!("at the power limit {capped}% of the time"), trouble),
            None => self.sheet.unread("the reasons for clock changes", self.host),
        }
        let loads = || self.watches.iter().filter(|(task, _)| matches!(task.job, Job::Gpu(_))).map(|(_, watch)| watch);
        let peaks = [
            (
                "power",
                loads().filter_map(|watch| watch.peak_watts).reduce(f32::max).map(|watts| Unit::Watts.of(watts.into())),
            ),
            ("temperature", loads().filter_map(|watch| watch.peak_celsius).max().map(|c| Unit::Celsius.of(c.into()))),
        ];
        for (name, peak) in peaks {
            let measured =
                peak.map(|peak| Check { status: Status::Measured, ..self.check(name, "peak").with_value(peak) });
            measured.into_iter().for_each(|check| self.sheet.add(check));
        }
    }
}

fn xid_cause(code: u32) -> String {
    format!("xid-{code}")
}

/// The power limit holds every loaded card back, and is no fault.
fn slowdown(seen: Slowdowns, celsius: Option<u32>, workstation: bool) -> Option<Problem> {
    // The driver also raises the unspecific reasons for a moment when it changes the clocks, and in a
    // load of hours those moments add up.
    let lasting = |count: u64| count >= (seen.samples / 1000).max(3);
    let during = |count: u64| format!("in {count} of {} samples, at up to {} C", seen.samples, celsius.unwrap_or(0));
    if seen.hardware_thermal > 0 || (lasting(seen.software_thermal) && !workstation) {
        Some(Problem::new("gpu-thermal", during(seen.hardware_thermal.max(seen.software_thermal))))
    } else {
        let cut = seen.power_brake > 0 || lasting(seen.hardware);
        cut.then(|| Problem::new("gpu-slowdown", during(seen.power_brake.max(seen.hardware))))
    }
}
