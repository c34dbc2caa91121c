//! The checks that a line may name, and what kind of limit each takes.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use crate::job::{GpuJob, MetadataJob};
use crate::settings::{Collective, DataSet, Precision, Test};
use crate::units::Unit;
use crate::words::suggestion;
use crate::words::words;

words! {
    Scope { Gpu = "each GPU", Port = "each port", Node = "each node", Cluster = "the cluster" }
}

impl Scope {
    pub(super) fn typed(text: &str) -> Result<Self, String> {
        let lower = text.to_lowercase();
        let is_filler = |word: &&str| ["", "each", "every", "per", "the", "whole"].contains(word);
        let noun = Vec::from_iter(lower.split([' ', '\u{a0}', '-', '_']).filter(|word| !is_filler(word))).join(" ");
        let found = Self::ALL.iter().find(|scope| scope.word().to_lowercase().split(' ').nth(1) == Some(&noun));
        found.copied().ok_or_else(|| {
            let hint = suggestion(text, Self::ALL.iter().map(|scope| scope.word()));
            format!("`{text}` is not each GPU, each port, each node or the cluster{hint}")
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Measure {
    /// More is better, and like parts should agree.
    Speed(Unit),
    /// Less is better.
    Cost(Unit),
    /// A count of hardware errors.
    Errors,
    /// A count of parts.
    Count,
    Capacity(Unit),
    /// How long or how deep a test went. Too little is no fault of the node, but missing evidence.
    Extent(Unit),
    Name,
    Version,
    /// It has no figure to hold to a limit.
    Outcome,
    /// Every check whose id goes on from this one.
    Group,
    /// A figure of the user's own test, or of another tool.
    Custom,
}

use Measure::{Capacity, Cost, Count, Errors, Extent, Group, Name, Outcome, Speed, Version};
use Scope::{Cluster, Gpu, Node, Port};

const RATE: Measure = Speed(Unit::BytesPerSecond);

const FIXED: &[(Scope, Measure, &[&str])] = &[
    (Cluster, Count, &["node.count"]),
    (Node, Count, &["node.gpus", "node.port.count", "node.cpu.threads", "node.acs.bridges", "dcgm.discovery"]),
    (Node, Capacity(Unit::Bytes), &["node.memory"]),
    (Node, Name, &["node.cpu.model"]),
    (Node, Version, &["node.driver.version", "node.kernel"]),
    (Node, Outcome, &["node.access", "node.driver", "node.alike", "node.storage", "node.gpudirect"]),
    (Node, Extent(Unit::Seconds), &["node.burn-in.hours", "node.burn-in.continuous"]),
    (Node, Extent(Unit::Count), &["dcgm.diag"]),
    (Node, Speed(Unit::Flops), &["cpu.gemm.fp32"]),
    (Node, RATE, &["link.tcp"]),
    (Node, Group, &["cpu.gemm", "nccl", "storage.bw", "storage.125k", "storage.iops", "storage.meta"]),
    (Node, Group, &["dali", "dcgm"]),
    (Gpu, Group, &["gpu.gemm", "gpu.memory", "gpu.copy", "gpu.health"]),
    (Gpu, Name, &["node.gpu.model"]),
    (Gpu, Version, &["node.gpu.vbios"]),
    (Gpu, Capacity(Unit::Bytes), &["node.gpu.memory"]),
    (Gpu, Capacity(Unit::Watts), &["node.gpu.power-limit"]),
    (Gpu, Count, &["node.gpu.nvlinks"]),
    (Gpu, RATE, &["gpu.memory.bandwidth", "gpu.copy.h2d", "gpu.copy.d2h", "gpu.copy.peer"]),
    (Gpu, Outcome, &["node.gpu", "gpu.gemm.power-steps", "gpu.memory.pattern", "gpu.health.ecc", "gpu.health.remap"]),
    (Gpu, Outcome, &["gpu.health.pcie", "gpu.health.pcie.replays", "gpu.health.nvlink", "gpu.health.clocks"]),
    (Gpu, Errors, &["gpu.health.xid", "gpu.health.xid.old", "gpu.health.ecc.corrected", "gpu.health.ecc.uncorrected"]),
    (Gpu, Errors, &["gpu.health.remap.rows", "gpu.health.pcie.replays.count", "gpu.health.nvlink.errors"]),
    (Gpu, Cost(Unit::Celsius), &["gpu.health.temperature"]),
    (Gpu, Cost(Unit::Watts), &["gpu.health.power"]),
    (Port, Group, &["link"]),
    (Port, Name, &["node.port.model"]),
    (Port, Version, &["node.port.firmware"]),
    (Port, Capacity(Unit::BytesPerSecond), &["node.port.rate"]),
    (Port, Outcome, &["node.port"]),
    (Port, RATE, &["link.rdma", "nccl.all_reduce.pair"]),
    (Port, Errors, &["link.errors"]),
    // Only imported logs have these.
    (Port, Cost(Unit::Seconds), &["link.rdma.latency"]),
    (Node, Speed(Unit::ImagesPerSecond), &["dali.pipeline"]),
];

/// DCGM's tests, and the first level that runs each.
pub(super) const DCGM_TESTS: [(&str, u8); 11] = [
    ("software", 1),
    ("memory", 2),
    ("pcie", 2),
    ("diagnostic", 3),
    ("memory_bandwidth", 3),
    ("nvbandwidth", 3),
    ("sm_stress", 3),
    ("targeted_power", 3),
    ("targeted_stress", 3),
    ("memtest", 4),
    ("pulse_test", 4),
];

static KNOWN: LazyLock<BTreeMap<String, (Scope, Measure)>> = LazyLock::new(|| {
    let mut known = BTreeMap::new();
    let mut add = |id: String, scope, measure| {
        if let (Speed(_), true) = (measure, id.starts_with("storage.") || id.starts_with("dali.")) {
            known.insert(format!("{id}.total"), (Cluster, measure));
        }
        known.insert(id, (scope, measure));
    };
    for (scope, measure, ids) in FIXED {
        ids.iter().for_each(|id| add((*id).to_owned(), *scope, *measure));
    }
    for &precision in Precision::ALL {
        add(GpuJob::gemm_check(precision), Gpu, Speed(precision.unit()));
    }
    for collective in Collective::ALL {
        for (name, scope) in [("node", Node), ("cluster", Cluster)] {
            add(format!("nccl.{collective}.{name}"), scope, RATE);
            add(format!("nccl.{collective}.{name}.latency"), scope, Cost(Unit::Seconds));
        }
    }
    for (test, measure) in [("bw", RATE), ("125k", RATE), ("iops", Speed(Unit::Iops))] {
        add(format!("storage.{test}.verify"), Node, Outcome);
        for pass in ["read", "write"] {
            add(format!("storage.{test}.{pass}"), Node, measure);
            add(format!("storage.{test}.{pass}.p99"), Node, Cost(Unit::Seconds));
        }
    }
    MetadataJob::OPERATIONS
        .iter()
        .for_each(|name| add(MetadataJob::subject(name).check.into(), Node, Speed(Unit::Ops)));
    for (device, set) in ["gpu", "cpu"].iter().flat_map(|device| DataSet::ALL.iter().map(move |set| (device, set))) {
        add(format!("dali.{device}.{set}"), Node, Speed(Unit::ImagesPerSecond));
        add(format!("dali.{device}.{set}.bytes"), Node, RATE);
    }
    DCGM_TESTS.iter().for_each(|(name, _)| add(format!("dcgm.{name}"), Gpu, Outcome));
    known
});

/// Every id but those of the user's own tests.
pub fn known_ids() -> impl Iterator<Item = &'static str> {
    KNOWN.keys().map(String::as_str)
}

/// Whether a rating or peers can give the check a limit. Sums, and rates that restate another, never have one.
pub fn can_be_slow(id: &str) -> bool {
    let is_own_rate = matches!(KNOWN.get(id), Some((Gpu | Port | Node, Speed(_)))) && !id.ends_with(".bytes");
    is_own_rate || id == "nccl.all_reduce.cluster"
}

/// The test that makes a check. The survey makes most of those under `node.`.
pub fn test_of(id: &str) -> Option<Test> {
    let is_under = |prefix: &str| id.strip_prefix(prefix).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
    match id {
        "node.port" | "node.gpudirect" => Some(Test::Links),
        "node.storage" => Some(Test::StorageBandwidth),
        _ if id == "node.gpu" || is_under("gpu") => Some(Test::Gemm),
        _ => Test::ALL.iter().copied().find(|test| is_under(test.prefix())),
    }
}

/// The counts of errors that lie under a check or a group.
pub(super) fn error_counts_under(id: &str) -> Vec<&'static str> {
    let start = format!("{id}.");
    Vec::from_iter(KNOWN.iter().filter(|(id, kind)| id.starts_with(&start) && kind.1 == Errors).map(|(id, _)| &**id))
}

/// The id that a typed check means in a scope, and the scope that the id itself has.
pub(super) fn resolve(typed: &str, scope: Option<Scope>) -> Result<(String, Scope, Measure), String> {
    if let Some((_, rest)) = typed.split_once('.').filter(|(start, _)| start.eq_ignore_ascii_case("custom")) {
        let measure = match rest.split_once('.') {
            None => Group,
            Some(_) => Measure::Custom,
        };
        return Ok((format!("custom.{rest}"), scope.unwrap_or(Node), measure));
    }
    let id = typed.to_lowercase();
    let endings: &[&str] = match scope {
        Some(Cluster) => &[".total", ".cluster", ""],
        Some(Node) => &["", ".node"],
        Some(Port) => &["", ".pair"],
        _ => &[""],
    };
    if let Some((id, &(scope, measure))) = endings.iter().find_map(|end| KNOWN.get_key_value(&format!("{id}{end}"))) {
        return Ok((id.clone(), scope, measure));
    }
    if KNOWN.contains_key(&format!("{id}.cluster")) {
        return Err(format!("{id} needs a scope: each node, or the cluster"));
    }
    let short = Collective::ALL.iter().map(|collective| format!("nccl.{collective}"));
    let mut hint = suggestion(&id, known_ids().map(str::to_owned).chain(short).chain(["manual".to_owned()]));
    if hint.is_empty() {
        let part = known_ids().find(|known| id.len() > 2 && known.contains(&id));
        hint = part.map(|known| format!("; did you mean `{known}`?")).unwrap_or_default();
    }
    Err(format!("`{typed}` is not a check{hint}"))
}
