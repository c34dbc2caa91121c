//! Which of the contracted nodes a line lacks evidence for.

use std::collections::{HashMap, HashSet};

use shakedown_model::checklist::{Checklist, Criterion, Limit, Measure, Scope, can_be_slow};
use shakedown_model::fabric::rails;
use shakedown_model::host::Host;
use shakedown_model::inventory::{Gpu, Inventory};
use shakedown_model::report::{Check, Mark, Node, Status};

use super::rated::counts_ports;

/// The contracted nodes as they were last surveyed.
pub struct Parts<'a>(Vec<NodeParts<'a>>);

struct NodeParts<'a> {
    host: &'a Host,
    gpus: Vec<String>,
    /// `None` if whichever ports the run used will do.
    ports: Option<Vec<String>>,
}

pub struct Gap {
    /// None, if the line is about the cluster as a whole. That says nothing against any node.
    pub hosts: Vec<Host>,
    pub why: String,
}

impl<'a> Parts<'a> {
    pub fn new(checklist: &Checklist, cluster: &'a [Host], nodes: &[Node]) -> Self {
        let found: HashMap<&Host, &Inventory> = nodes.iter().filter_map(Node::surveyed).collect();
        let every_port = !counts_ports(checklist) && checklist.criteria().any(|line| line.scope == Scope::Port);
        let each = cluster.iter().map(|host| {
            let node = found.get(host);
            let ports = || node.iter().flat_map(|node| rails(node, &[])).map(|rail| rail.port.device()).collect();
            let gpus = node.iter().flat_map(|node| &node.gpus).map(Gpu::device).collect();
            NodeParts { host, gpus, ports: every_port.then(ports) }
        });
        Self(each.collect())
    }

    pub fn gap(&self, criterion: &Criterion, marked: &[(&Check, Mark)]) -> Option<Gap> {
        let serving = || marked.iter().filter(|(_, mark)| mark.lack.is_none()).map(|(check, _)| *check);
        let unheld = with_a_rate_unheld(criterion, marked);
        let hosts = match criterion.scope {
            Scope::Cluster if serving().next().is_some() && unheld.is_empty() => return None,
            Scope::Cluster => Vec::new(),
            _ => Some(self.uncovered(criterion, serving(), &unheld)).filter(|hosts| !hosts.is_empty())?,
        };
        let is_about =
            |check: &Check| hosts.first().is_none_or(|host| check.hosts.is_empty() || check.hosts.contains(host));
        let lack = marked.iter().rev().find_map(|(check, mark)| mark.lack.filter(|_| is_about(check)));
        let needs_root = ["gpu.health.xid.old", "node.acs.bridges"].contains(&criterion.check.as_str());
        let why = match (lack, &criterion.tool) {
            (Some(lack), _) => lack.to_owned(),
            (None, Some(tool)) => format!("no imported log of {tool} shows it"),
            (None, None) if needs_root => "it was not read, which takes --sudo".to_owned(),
            (None, None) if criterion.scope == Scope::Cluster => "it was not measured".to_owned(),
            (None, None) => format!("it was not measured or read on {}", criterion.scope),
        };
        Some(Gap { hosts, why })
    }

    fn uncovered<'c>(
        &self,
        criterion: &Criterion,
        serving: impl Iterator<Item = &'c Check>,
        unheld: &HashSet<&Host>,
    ) -> Vec<Host> {
        let mut covered: HashMap<&Host, HashSet<Option<&str>>> = HashMap::new();
        for check in serving {
            let part = check.device.as_deref().and_then(|device| device.split('>').next());
            check.hosts.iter().for_each(|host| _ = covered.entry(host).or_default().insert(part));
        }
        let is_covered = |node: &NodeParts| {
            let Some(seen) = covered.get(node.host).filter(|_| !unheld.contains(node.host)) else { return false };
            let all = |parts: &[String]| parts.iter().all(|part| seen.contains(&Some(part.as_str())));
            match criterion.scope {
                // Some of DCGM's tests are of the whole node.
                Scope::Gpu if criterion.check.starts_with("dcgm.") && seen.contains(&None) => true,
                Scope::Gpu => !node.gpus.is_empty() && all(&node.gpus),
                // Other tools name ports in their own ways, so their number must do.
                Scope::Port if criterion.tool.is_some() => {
                    node.ports.as_ref().is_none_or(|all| seen.len() >= all.len())
                }
                Scope::Port => node.ports.as_deref().is_none_or(all),
                Scope::Node | Scope::Cluster => true,
            }
        };
        self.0.iter().filter(|node| !is_covered(node)).map(|node| node.host.clone()).collect()
    }
}

/// A group does not pass on its right data alone, while one of its rates has no limit in any run.
fn with_a_rate_unheld<'c>(criterion: &Criterion, marked: &[(&'c Check, Mark)]) -> HashSet<&'c Host> {
    if criterion.measure != Measure::Group || !matches!(criterion.limit, Limit::Pass | Limit::NoWarnings) {
        return HashSet::new();
    }
    let parts = |check: &'c Check| check.hosts.iter().map(|host| (host, &*check.id, check.device.as_deref()));
    let unlimited = marked.iter().filter(|(check, _)| check.status == Status::Measured && can_be_slow(&check.id));
    let mut unheld: HashSet<_> = unlimited.flat_map(|(check, _)| parts(check)).collect();
    let serving = marked.iter().filter(|(_, mark)| mark.lack.is_none());
    serving.flat_map(|(check, _)| parts(check)).for_each(|part| _ = unheld.remove(&part));
    unheld.into_iter().map(|(host, ..)| host).collect()
}
