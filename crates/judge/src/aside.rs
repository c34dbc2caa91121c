//! Which nodes are left out of a test of all nodes together.

use std::collections::{BTreeSet, HashMap};
use std::sync::Mutex;

use rayon::prelude::*;
use shakedown_model::host::Host;
use shakedown_model::job::GpuJob;
use shakedown_model::report::Status;
use shakedown_model::settings::Test;

use crate::sheet::Sheet;
use crate::{Evidence, Fleet, checks};

/// The nodes that each finished stage sets aside. Later steps and their results do not change those, and working them
/// out for each step of a large cluster would take longer than all else.
#[derive(Default)]
pub struct Settled(Mutex<HashMap<usize, Vec<Host>>>);

impl Settled {
    /// The lock is not held during `work_out`, so that stages are worked out side by side.
    fn get_or(&self, stage: usize, work_out: impl FnOnce(usize) -> Vec<Host>) -> Vec<Host> {
        let all = || self.0.lock().expect("no holder panics");
        let known = all().get(&stage).cloned();
        known.unwrap_or_else(|| {
            let hosts = work_out(stage);
            all().insert(stage, hosts.clone());
            hosts
        })
    }
}

/// Nodes whose GPUs or links have already gone wrong would only spoil a test of all nodes together.
pub fn set_aside(fleet: &Fleet, stage: usize) -> BTreeSet<Host> {
    let (mut aside, (of_health, of_own)) =
        rayon::join(|| of_earlier_stages(fleet, stage), || rayon::join(|| of_health(fleet), || of_stage(fleet, stage)));
    aside.extend(of_health.into_iter().chain(of_own));
    aside
}

/// Does, while a stage's jobs run, what the choice of its next step would otherwise wait for.
pub fn think_ahead(evidence: &Evidence, stage: usize) {
    if let Some(plan) = evidence.plan.as_ref().filter(|plan| plan.stages[stage].test == Test::Nccl) {
        of_earlier_stages(&Fleet::with_plan(evidence, plan), stage);
    }
}

fn of_earlier_stages(fleet: &Fleet, stage: usize) -> BTreeSet<Host> {
    let settled = |number| fleet.evidence.settled.get_or(number, |number| of_stage(fleet, number));
    (0..stage).into_par_iter().flat_map_iter(settled).collect()
}

fn of_health(fleet: &Fleet) -> Vec<Host> {
    let (watched, hosts) = (checks::health::Watched::new(fleet.evidence), Vec::from_iter(fleet.evidence.hosts()));
    hosts.into_par_iter().flat_map_iter(|host| spoilers(|sheet| watched.add_node(host, sheet))).collect()
}

fn of_stage(fleet: &Fleet, stage: usize) -> Vec<Host> {
    spoilers(|sheet| match fleet.plan.stages[stage].test {
        Test::Gemm | Test::Nccl => checks::figures::add(fleet, stage, sheet),
        Test::Links => checks::pairs::add(fleet, stage, sheet),
        _ => {}
    })
}

fn spoilers(add: impl FnOnce(&mut Sheet)) -> Vec<Host> {
    // Memory that another process holds, or a missing iperf3, says nothing against a node.
    let spoils = |id: &str| id != GpuJob::PATTERN && !id.starts_with("link.") && !id.starts_with("storage.");
    let bad = Sheet::troubles(add).into_iter().filter(|check| {
        let failed = check.status == Status::Fail && !check.id.starts_with("storage.");
        check.hosts.len() == 1 && (failed || (check.status == Status::Error && spoils(&check.id)))
    });
    bad.flat_map(|check| check.hosts).collect()
}
