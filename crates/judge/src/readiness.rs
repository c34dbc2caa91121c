//! Which nodes and parts can be tested, and what keeps the others from it.

use std::collections::{BTreeMap, HashMap};

use shakedown_model::event::Problem;
use shakedown_model::fabric::Rail;
use shakedown_model::host::Host;
use shakedown_model::image::Flavour;
use shakedown_model::inventory::{Gpu, Inventory, Storage, StorageOrigin};
use shakedown_model::plan::{Network, Plan, Purpose, Stage};
use shakedown_model::settings::{Scope, Test};
use shakedown_model::units::commonest;

use crate::Evidence;
use crate::ratings::RATINGS;

/// A planned run, with the facts that concern all of its nodes worked out once.
pub struct Fleet<'a> {
    pub evidence: &'a Evidence,
    pub plan: &'a Plan,
    /// As most nodes have.
    pub rails: usize,
    file_system: Option<&'a str>,
    /// The plan's, which are slow to look up there.
    networks: HashMap<&'a Host, &'a Network>,
}

impl<'a> Fleet<'a> {
    pub fn new(evidence: &'a Evidence) -> Option<Self> {
        Some(Self::with_plan(evidence, evidence.plan.as_ref()?))
    }

    /// For a plan that is not in the evidence yet.
    pub fn with_plan(evidence: &'a Evidence, plan: &'a Plan) -> Self {
        let storages = evidence.surveyed().filter_map(|(_, node)| node.storage.as_ref()?.as_ref().ok());
        // An unmounted path shows as the root file system, so a real mount is taken as the one that is meant.
        let mounted = storages.filter(|storage| storage.origin != StorageOrigin::Scratch && !storage.is_on_root());
        let file_system = commonest(mounted.map(|storage| storage.file_system.as_str()));
        let rails = commonest(plan.networks.values().map(|network| network.rails.len())).unwrap_or(0);
        Self { evidence, plan, rails, file_system, networks: plan.networks.iter().collect() }
    }

    pub fn first_purpose(&self, stage: usize) -> Option<&'a Purpose> {
        self.evidence.steps(stage).first().map(|step| &step.purpose)
    }

    pub fn stage_hosts(&self, stage: Stage) -> impl Iterator<Item = &'a Host> + use<'a> {
        self.evidence.hosts().take(stage.nodes)
    }

    pub fn driver_problem(&self, node: &Inventory) -> Option<Problem> {
        let Some(driver) = &node.driver else { return node.driver_problem.clone() };
        let affects = |name: &str| node.gpus.iter().any(|gpu| gpu.name.contains(name));
        let bad = RATINGS.bad_drivers.iter().find(|bad| bad.version == driver.version && affects(&bad.gpus));
        if driver.branch() < Flavour::Cuda12.oldest_driver() {
            Some(Problem::new("driver-too-old", &driver.version))
        } else if let Some(bad) = bad {
            Some(Problem::new("driver-known-bad", format!("{}: {}", bad.version, bad.fault)))
        } else if node.platform.nvswitches > 0 && node.platform.fabric_manager == Some(false) {
            Some(Problem::new("fabric-manager-not-ready", "the node has NVSwitches, and no fabric manager runs"))
        } else {
            None
        }
    }

    pub fn gpu_problem(&self, host: &Host, gpu: &Gpu) -> Option<Problem> {
        let owner = self.evidence.first_owner(&gpu.uuid).filter(|owner| *owner != host);
        match owner {
            Some(owner) if !self.evidence.settings().shared_gpu => {
                Some(Problem::new("duplicate-gpu", format!("{} is also on {owner}", gpu.uuid)))
            }
            _ if gpu.sm < Flavour::Cuda12.oldest_sm() => Some(Problem::new("gpu-too-old", &gpu.name)),
            _ if gpu.mig => Some(Problem::new("mig-enabled", format!("index {}", gpu.index))),
            _ if gpu.busy => Some(Problem::new("gpu-busy", "it was computing before the run began")),
            _ => None,
        }
    }

    /// The GPUs that the run is meant to test.
    pub fn chosen_gpus(&self, host: &Host) -> &'a [Gpu] {
        let gpus = self.evidence.inventory(host).map_or(&[][..], |node| &node.gpus);
        &gpus[..self.evidence.settings().gpus.map_or(gpus.len(), |stated| gpus.len().min(stated as usize))]
    }

    /// Those of them that it can.
    pub fn gpus(&self, host: &Host) -> Vec<&'a Gpu> {
        let driver_works = self.evidence.inventory(host).is_some_and(|node| self.driver_problem(node).is_none());
        self.chosen_gpus(host).iter().filter(|gpu| driver_works && self.gpu_problem(host, gpu).is_none()).collect()
    }

    pub fn has_all_gpus(&self, host: &Host) -> bool {
        let usable = self.gpus(host).len();
        usable == self.chosen_gpus(host).len() && usable >= self.plan.gpus.unwrap_or(0) as usize
    }

    pub fn storage(&self, host: &Host) -> Option<Result<&'a Storage, Problem>> {
        let node = self.evidence.node(host);
        let storage = match node.inventory.as_deref()?.storage.as_ref()? {
            Ok(storage) => storage,
            Err(problem) => return Some(Err(problem.clone())),
        };
        let unmounted = self.file_system.filter(|usual| storage.is_on_root() && storage.file_system != *usual);
        Some(match (unmounted.filter(|_| storage.origin != StorageOrigin::Scratch), &node.storage_group) {
            (Some(usual), _) => {
                let detail = format!("{} is on the root file system, not on {usual}", storage.path.display());
                Err(Problem::new("storage-differs", detail))
            }
            (None, Some(Err(problem))) => Err(problem.clone()),
            (None, _) => Ok(storage),
        })
    }

    /// The hosts, by the storage that they see.
    pub fn sharers<'h>(&self, hosts: impl IntoIterator<Item = &'h Host>) -> BTreeMap<&'a str, Vec<&'h Host>> {
        let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for host in hosts {
            if let Some(Ok(group)) = &self.evidence.node(host).storage_group {
                groups.entry(group.as_str()).or_default().push(host);
            }
        }
        groups
    }

    pub fn network(&self, host: &Host) -> &'a Network {
        static NONE: Network = Network { interface: None, rails: Vec::new() };
        self.networks.get(host).copied().unwrap_or(&NONE)
    }

    /// The rails of the GPUs under test, by their number; all of them if those GPUs have none.
    pub fn gpu_rails(&self, host: &Host) -> Vec<&'a Rail> {
        let (rails, gpus) = (&self.network(host).rails, self.chosen_gpus(host));
        let own: Vec<_> = rails.iter().filter(|rail| gpus.iter().any(|gpu| Some(gpu.index) == rail.gpu)).collect();
        if own.is_empty() { rails.iter().collect() } else { own }
    }

    pub fn interface_problem(&self, host: &Host) -> Option<Problem> {
        let named = self.evidence.settings().network.interface.as_ref();
        let detail = match &self.network(host).interface {
            None => named.map_or("none is up with an IPv4 address".to_owned(), |name| format!("there is no {name}")),
            Some(found) if !found.up => format!("{} is down", found.name),
            Some(found) if found.address.is_none_or(|address| address.ip.is_loopback()) => {
                format!("{} has no IPv4 address that others can reach", found.name)
            }
            Some(_) => return None,
        };
        Some(Problem::new("no-socket-interface", detail))
    }

    pub fn is_on_fabric(&self, host: &Host) -> bool {
        let rails = &self.network(host).rails;
        self.interface_problem(host).is_none() && rails.len() >= self.rails && rails.iter().all(|rail| rail.port.active)
    }

    pub fn is_alive(&self, host: &Host) -> bool {
        self.evidence.node(host).lost.is_none() && self.evidence.inventory(host).is_some()
    }

    pub fn has_dcgm(&self, host: &Host) -> bool {
        self.evidence.inventory(host).is_some_and(|node| node.dcgmi.is_some())
    }

    pub fn can_run(&self, test: Test, host: &Host) -> bool {
        self.is_alive(host)
            && match test {
                Test::Gemm => !self.gpus(host).is_empty(),
                Test::CpuGemm => true,
                Test::Dcgm => !self.gpus(host).is_empty() && self.has_dcgm(host),
                Test::Custom => {
                    let crosses = self.evidence.settings().custom.values().any(|test| test.scope == Scope::Cluster);
                    let alone = !crosses || self.evidence.hosts().nth(1).is_none();
                    self.has_all_gpus(host) && (alone || self.is_on_fabric(host))
                }
                Test::Links => self.is_on_fabric(host),
                Test::Nccl => !self.gpus(host).is_empty() && self.has_all_gpus(host),
                _ => {
                    self.storage(host).is_some_and(|storage| storage.is_ok())
                        && (test != Test::Dali || self.has_all_gpus(host))
                }
            }
    }

    /// Why a stage has nothing to test on any cluster like this one.
    pub fn inapplicable(&self, stage: Stage) -> Option<&'static str> {
        let single_gpus = || self.stage_hosts(stage).all(|host| self.chosen_gpus(host).len() == 1);
        match stage.test {
            Test::Gemm | Test::Nccl | Test::Dcgm if self.plan.gpus == Some(0) => Some("no GPU is expected"),
            Test::Nccl if stage.nodes == 1 && single_gpus() => Some("it takes two GPUs"),
            Test::Links if stage.nodes == 1 => Some("it takes two nodes"),
            _ => None,
        }
    }
}
