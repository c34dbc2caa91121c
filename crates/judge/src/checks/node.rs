//! The `node.` checks: what the survey found, against what the run needs and what the other nodes have.

use shakedown_model::event::Problem;
use shakedown_model::host::Host;
use shakedown_model::inventory::{Inventory, StorageOrigin};
use shakedown_model::report::{Check, Status};
use shakedown_model::units::{Unit, commonest, counted};

use crate::sheet::{Sheet, check};
use crate::{Evidence, Fleet};

/// These need no plan, so a run that ended early has them too.
pub fn add_access(evidence: &Evidence, sheet: &mut Sheet) {
    for host in evidence.hosts() {
        let node = evidence.node(host);
        let mut access =
            check("node.access", host, None, node.inventory.as_deref().map_or("", |found| &found.hostname));
        if !node.prepared {
            access.status = Status::NotRun;
        }
        sheet.judge(access, node.lost.clone());
        node.outages.iter().for_each(|problem| sheet.problem(check("node.outage", host, None, ""), problem));
        if let Some(problem) = &node.dirty {
            sheet.problem(check("node.cleanup", host, None, ""), problem);
        }
    }
}

pub fn add(fleet: &Fleet, sheet: &mut Sheet) {
    let uses_storage = fleet.plan.stages.iter().any(|stage| stage.test.uses_storage());
    for (host, node) in fleet.evidence.surveyed() {
        add_gpu_count(fleet, host, node, sheet);
        add_gpu_setup(fleet, host, node, sheet);
        if uses_storage {
            add_storage(fleet, host, node, sheet);
        }
    }
    add_likeness(fleet, sheet);
}

fn add_gpu_count(fleet: &Fleet, host: &Host, node: &Inventory, sheet: &mut Sheet) {
    let (found, on_bus, stated) = (node.gpus.len() as u32, node.platform.gpus_on_bus, fleet.evidence.settings().gpus);
    let source = if stated.is_some() { "stated" } else { "most nodes" };
    let counts = |expected: u32| format!("{found} found, {expected} expected ({source})");
    let problem = match fleet.plan.gpus {
        None => Some(Problem::new("no-gpu", "no node has one")),
        Some(expected) if found.max(on_bus) < expected => Some(Problem::new("gpu-missing", counts(expected))),
        Some(expected) if found < expected && node.driver.is_some() => {
            Some(Problem::new("gpu-missing", format!("{}; {on_bus} on the bus", counts(expected))))
        }
        Some(expected) if found < expected => {
            Some(node.driver_problem.clone().unwrap_or_else(|| Problem::new("driver-unusable", counts(expected))))
        }
        Some(expected) if found > expected && stated.is_some() => {
            Some(Problem::new("gpus-untested", format!("{expected} of {found}")))
        }
        // Every node may have lost a GPU, or there may be only one node, so the majority is not enough to go by.
        Some(_) if found < on_bus && stated.is_none() => {
            Some(Problem::new("gpus-unseen", format!("{found} found, {on_bus} on the bus")))
        }
        Some(_) => None,
    };
    let model = node.gpus.first().map_or("", |gpu| &gpu.name);
    let mut count = check("node.gpus", host, None, model).with_value(Unit::Count.of(found.into()));
    if problem.as_ref().is_some_and(|problem| problem.cause == "gpus-unseen") {
        count = count.with_limit(on_bus.into(), "on the bus");
    } else if let Some(expected) = fleet.plan.gpus {
        count = count.with_limit(expected.into(), source);
    }
    sheet.judge(count, problem);
}

fn add_gpu_setup(fleet: &Fleet, host: &Host, node: &Inventory, sheet: &mut Sheet) {
    let gpus = fleet.chosen_gpus(host);
    if let (Some(driver), false) = (&node.driver, gpus.is_empty()) {
        sheet.judge(check("node.driver", host, None, &driver.version), fleet.driver_problem(node));
    }
    if !fleet.plan.stages.iter().any(|stage| stage.test.uses_gpus()) {
        return;
    }
    for gpu in gpus {
        let capped = gpu.power_limit_watts.zip(gpu.default_power_limit_watts).filter(|_| gpu.is_power_capped());
        let capped = capped.map(|(limit, default)| Problem::new("power-capped", format!("{limit} W of {default} W")));
        let identity = format!("{}, serial {}", gpu.slot.address, gpu.serial.as_deref().unwrap_or("unread"));
        sheet.judge(check("node.gpu", host, Some(gpu.device()), identity), fleet.gpu_problem(host, gpu).or(capped));
    }
}

fn add_storage(fleet: &Fleet, host: &Host, node: &Inventory, sheet: &mut Sheet) {
    let storage = match fleet.storage(host) {
        Some(Ok(storage)) => storage,
        Some(Err(problem)) => return sheet.problem(check("node.storage", host, None, ""), &problem),
        None => return,
    };
    let note = format!("{} on {} ({})", storage.path.display(), storage.file_system, storage.source);
    let untested = node.parallel_mounts.first().filter(|_| storage.origin == StorageOrigin::Scratch);
    let problem = untested.map(|mount| Problem::new("storage-untested", format!("add --storage {}", mount.display())));
    sheet.judge(check("node.storage", host, None, note).with_value(storage.free.rounded()), problem);
}

/// The facts on which the nodes of one cluster should agree.
fn likeness(node: &Inventory) -> [(&'static str, String); 7] {
    let distinct = |values: Vec<&str>| Vec::from_iter(std::collections::BTreeSet::from_iter(values)).join(" and ");
    [
        ("GPU", distinct(node.gpus.iter().map(|gpu| gpu.name.as_str()).collect())),
        ("driver", node.driver.as_ref().map(|driver| driver.version.clone()).unwrap_or_default()),
        ("VBIOS", distinct(node.gpus.iter().filter_map(|gpu| gpu.vbios.as_deref()).collect())),
        ("HCA firmware", distinct(node.ports.iter().map(|port| port.firmware.as_str()).collect())),
        ("kernel", node.platform.kernel.clone()),
        ("CPU", format!("{}, {}", node.platform.cpu, counted(node.platform.cores as usize, "thread"))),
        ("IOMMU", node.platform.iommu.to_string()),
    ]
}

fn add_likeness(fleet: &Fleet, sheet: &mut Sheet) {
    let nodes: Vec<_> =
        fleet.evidence.surveyed().map(|(host, node)| (host, likeness(node), node.platform.memory)).collect();
    let usual_memory = commonest(nodes.iter().map(|node| node.2)).unwrap_or_default();
    let usual: Vec<_> = (0..7).map(|fact| commonest(nodes.iter().map(|node| &node.1[fact].1))).collect();
    for (host, facts, memory) in nodes.iter().filter(|_| nodes.len() > 1) {
        let differing = facts.iter().zip(&usual).filter(|((_, own), usual)| !own.is_empty() && Some(own) != **usual);
        let mut differences: Vec<String> = differing
            .map(|((name, own), usual)| format!("{name} {own}, not {}", usual.map_or("", String::as_str)))
            .collect();
        // Firmware keeps a slightly different share on each node; a missing module takes more.
        if memory.0.abs_diff(usual_memory.0) > usual_memory.0 / 50 {
            differences.push(format!("memory {}, not {}", memory.rounded(), usual_memory.rounded()));
        }
        let alike: Check = check("node.alike", host, None, "as most nodes");
        sheet.judge(alike, (!differences.is_empty()).then(|| Problem::new("node-differs", differences.join("; "))));
    }
}
