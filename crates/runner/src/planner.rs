//! Turns the settings and the survey into a plan.

mod burn_in;

use std::collections::{BTreeMap, BTreeSet};

use shakedown_judge::Evidence;
use shakedown_model::fabric::{rails, shared_interfaces};
use shakedown_model::host::Host;
use shakedown_model::image::Flavour;
use shakedown_model::inventory::{Engine, Inventory, StorageOrigin};
use shakedown_model::layers::InEffect;
use shakedown_model::plan::{Network, Plan, Stage};
use shakedown_model::settings::{Runtime, Test};
use shakedown_model::units::commonest;

pub fn has_image(node: &Inventory, name: &str) -> bool {
    matches!(&node.engine, Engine::Ready { images, .. } if images.iter().any(|image| image.name == name))
}

/// `images` are those that may be used, best first. `given` are the settings as their layers gave them.
pub fn plan(evidence: &Evidence, images: &[String], leaves: BTreeMap<Host, String>, given: Vec<InEffect>) -> Plan {
    let settings = evidence.settings();
    let (hosts, nodes): (Vec<&Host>, Vec<&Inventory>) = evidence.surveyed().unzip();
    let any_engine = nodes.iter().any(|node| node.engine != Engine::Absent);
    let contained = any_engine && settings.tests != [Test::Dcgm];
    let runtime = settings.runtime.unwrap_or(if contained { Runtime::Docker } else { Runtime::Host });
    let count =
        |node: &&Inventory| if node.driver.is_some() { node.gpus.len() as u32 } else { node.platform.gpus_on_bus };
    let least = evidence.header.retest.as_ref().and_then(|retest| retest.least_gpus);
    let gpus = settings.gpus.or(commonest(nodes.iter().map(count).filter(|&count| count > 0)).max(least));

    let named =
        |name: &String| nodes.iter().map(|node| node.interfaces.iter().find(|found| found.name == *name)).collect();
    let interfaces: Vec<_> = settings.network.interface.as_ref().map_or_else(|| shared_interfaces(&nodes), named);
    let networks = hosts.iter().zip(&nodes).zip(interfaces).map(|((host, node), interface)| {
        ((*host).clone(), Network { interface: interface.cloned(), rails: rails(node, &settings.network.hcas) })
    });
    let mut plan = Plan {
        runtime,
        image: (runtime == Runtime::Docker).then(|| choose_image(images, &nodes)),
        gpus,
        networks: networks.collect(),
        leaves,
        stages: stages(evidence, gpus),
        in_effect: given,
    };
    let tests = Vec::from_iter(BTreeSet::from_iter(plan.stages.iter().map(|stage| stage.test)));
    plan.in_effect.retain(|entry| is_relevant(&entry.key, &tests) && entry.key != burn_in::CYCLES);
    plan.in_effect.extend(burn_in::cycles_in_effect(evidence, &plan));
    add_found(&mut plan, &nodes, &tests);
    plan
}

/// Of the images that suit every node, the one that most of them already have.
fn choose_image(images: &[String], nodes: &[&Inventory]) -> String {
    // A node that no flavour suits has no say, since none of its GPUs will be tested.
    let testable = || nodes.iter().filter(|node| Flavour::Cuda12.runs_on(node));
    let suits = |name: &String| {
        Flavour::ALL
            .iter()
            .filter(|flavour| flavour.image() == *name)
            .all(|flavour| testable().all(|node| flavour.runs_on(node)))
    };
    let merit = |name: &&String| (suits(name), nodes.iter().filter(|node| has_image(node, name)).count());
    images.iter().rev().max_by_key(merit).cloned().unwrap_or_default()
}

fn stages(evidence: &Evidence, gpus: Option<u32>) -> Vec<Stage> {
    let (settings, hosts) = (evidence.settings(), evidence.hosts().count());
    let is_wanted = |test: &Test| match test {
        Test::Dcgm => settings.dcgm.required || evidence.surveyed().any(|(_, node)| node.dcgmi.is_some()),
        Test::Custom => !settings.custom.is_empty(),
        _ => true,
    };
    let tests = Vec::from_iter(settings.tests.iter().copied().filter(is_wanted));
    let sizes = if settings.sweep { 1..=hosts } else { hosts..=hosts };
    let passes = sizes.flat_map(|nodes| (1..=settings.iterations).map(move |iteration| (nodes, iteration)));
    let pass = |(nodes, iteration)| tests.iter().map(move |&test| Stage { test, iteration, nodes, load: None });
    passes.flat_map(pass).chain(burn_in::stages(settings, hosts, gpus.unwrap_or(0))).collect()
}

fn is_relevant(key: &str, tests: &[Test]) -> bool {
    let used = |test: &Test| match (key.split('.').next().unwrap_or_default(), test) {
        ("gemm", Test::CpuGemm) => key == "gemm.cpu_duration",
        ("gemm", _) => *test == Test::Gemm && key != "gemm.cpu_duration",
        ("network", _) => test.uses_network(),
        ("nccl", _) => *test == Test::Nccl,
        ("dali", _) => *test == Test::Dali,
        ("dcgm", _) => *test == Test::Dcgm,
        ("custom", _) => *test == Test::Custom,
        ("storage", _) => match key.trim_start_matches("storage.") {
            "path" => test.uses_storage(),
            "bw_threads" => *test == Test::StorageBandwidth,
            "kib125_threads" => *test == Test::Storage125k,
            "iops_threads" => *test == Test::StorageIops,
            "meta_threads" | "meta_files" => *test == Test::StorageMetadata,
            _ => matches!(test, Test::StorageBandwidth | Test::Storage125k | Test::StorageIops),
        },
        _ => true,
    };
    tests.iter().any(used)
}

/// Adds the values that no layer gave, and that the survey therefore decided.
fn add_found(plan: &mut Plan, nodes: &[&Inventory], tests: &[Test]) {
    let distinct = |values: BTreeSet<String>| Vec::from_iter(values).join("; ");
    let networks = || plan.networks.values();
    let hcas = networks().map(|network| Vec::from_iter(network.rails.iter().map(|rail| rail.port.device())).join(", "));
    let storages = || nodes.iter().filter_map(|node| node.storage.as_ref()?.as_ref().ok());
    let cast = storages().any(|storage| storage.origin == StorageOrigin::Cast);
    let found = [
        ("gpus", plan.gpus.map_or("none".to_owned(), |count| count.to_string()), "found"),
        ("runtime", plan.runtime.to_string(), "found"),
        ("image", plan.image.clone().unwrap_or_default(), "suits the nodes"),
        ("network.interface", distinct(networks().filter_map(|n| Some(n.interface.clone()?.name)).collect()), "found"),
        ("network.hcas", distinct(hcas.collect()), "found"),
        (
            "storage.path",
            distinct(storages().map(|s| s.path.display().to_string()).collect()),
            if cast { "cast" } else { "local scratch" },
        ),
    ];
    for (key, value, origin) in found {
        if !value.is_empty() && is_relevant(key, tests) && plan.in_effect.iter().all(|entry| entry.key != key) {
            plan.in_effect.push(InEffect { key: key.to_owned(), value, origin: origin.to_owned() });
        }
    }
    plan.in_effect.sort_by_key(|entry| (entry.key.contains('.'), entry.key.clone()));
}
