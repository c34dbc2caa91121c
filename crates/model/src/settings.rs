//! Everything that decides what a run does. `suites/standard.yaml` holds the defaults and explains each value.
//!
//! The derived defaults only let a user's partial file be checked by itself; no run uses them.

mod custom;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use self::custom::{CommandLine, CustomFigure, CustomTest, Name, Scope};
use crate::units::{Bytes, Unit};
use crate::words::words;

words! {
    Test {
        Gemm = "gemm",
        CpuGemm = "cpu-gemm",
        Links = "links",
        Nccl = "nccl",
        StorageBandwidth = "stg-bw",
        Storage125k = "stg-125k",
        StorageIops = "stg-iops",
        StorageMetadata = "stg-meta",
        Dali = "dali",
        Dcgm = "dcgm",
        Custom = "custom",
    }
}

impl Test {
    /// Those that a burn-in stretches into long loads.
    pub const LOADS: [Self; 4] = [Self::Gemm, Self::CpuGemm, Self::Links, Self::StorageBandwidth];

    /// What the ids of the test's checks start with.
    pub fn prefix(self) -> &'static str {
        match self {
            Self::Gemm => "gpu.gemm",
            Self::CpuGemm => "cpu.gemm",
            Self::Links => "link",
            Self::Nccl => "nccl",
            Self::StorageBandwidth => "storage.bw",
            Self::Storage125k => "storage.125k",
            Self::StorageIops => "storage.iops",
            Self::StorageMetadata => "storage.meta",
            Self::Dali => "dali",
            Self::Dcgm => "dcgm",
            Self::Custom => "custom",
        }
    }

    pub fn uses_storage(self) -> bool {
        !matches!(self, Self::Gemm | Self::CpuGemm | Self::Links | Self::Nccl | Self::Dcgm | Self::Custom)
    }

    pub fn uses_gpus(self) -> bool {
        matches!(self, Self::Gemm | Self::Nccl | Self::Dali | Self::Dcgm | Self::Custom)
    }

    pub fn uses_network(self) -> bool {
        matches!(self, Self::Links | Self::Nccl)
    }
}

words! {
    Precision { Fp64 = "fp64", Fp32 = "fp32", Tf32 = "tf32", Fp16 = "fp16", Bf16 = "bf16", Fp8 = "fp8", Int8 = "int8" }
}

impl Precision {
    pub fn unit(self) -> Unit {
        if self == Self::Int8 { Unit::Ops } else { Unit::Flops }
    }
}

words! {
    Collective {
        AllReduce = "all_reduce",
        AllGather = "all_gather",
        ReduceScatter = "reduce_scatter",
        AllToAll = "alltoall",
        Broadcast = "broadcast",
    }
}

words! {
    DataSet {
        SmallJpeg = "800x600.jpg",
        LargeJpeg = "3840x2160.jpg",
        SmallRecords = "800x600.tfrecord",
        LargeRecords = "3840x2160.tfrecord",
    }
}

impl DataSet {
    pub fn dimensions(self) -> (u16, u16) {
        if self.is_large() { (3840, 2160) } else { (800, 600) }
    }

    pub fn pixels(self) -> usize {
        usize::from(self.dimensions().0) * usize::from(self.dimensions().1)
    }

    /// A little more than one image takes, as noise at the JPEG quality that the sets are made with.
    pub fn image_bytes(self) -> f64 {
        self.pixels() as f64 * 0.65
    }

    pub fn is_large(self) -> bool {
        matches!(self, Self::LargeJpeg | Self::LargeRecords)
    }

    pub fn is_records(self) -> bool {
        matches!(self, Self::SmallRecords | Self::LargeRecords)
    }
}

words! {
    /// Apptainer and Pyxis are for Slurm. They hold the agent itself, which starts jobs as it does on a host.
    Runtime { Docker = "docker", Host = "host", Apptainer = "apptainer", Pyxis = "pyxis" }
}

words! {
    #[derive(Default)]
    ReadPattern { #[default] Sequential = "read", Random = "randread" }
}

words! {
    #[derive(Default)]
    WritePattern { #[default] Sequential = "write", Random = "randwrite" }
}

/// A measurement ends once it is steady, but not before `min`, and at `max` in any case.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Span {
    #[serde(with = "humantime_serde")]
    pub min: Duration,
    #[serde(with = "humantime_serde")]
    pub max: Duration,
}

impl Span {
    pub fn exactly(time: Duration) -> Self {
        Self { min: time, max: time }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The built-in suite that a user's file starts from.
    #[serde(skip_serializing)]
    pub extends: Option<String>,
    pub tests: Vec<Test>,
    pub gpus: Option<u32>,
    pub shared_gpu: bool,
    pub runtime: Option<Runtime>,
    pub image: Option<String>,
    pub sudo: bool,
    pub iterations: u32,
    pub sweep: bool,
    #[serde(with = "humantime_serde")]
    pub pause: Duration,
    pub gemm: GemmSettings,
    pub network: NetworkSettings,
    pub nccl: NcclSettings,
    pub storage: StorageSettings,
    pub dali: DaliSettings,
    pub dcgm: DcgmSettings,
    pub burn_in: BurnInSettings,
    pub custom: BTreeMap<Name, CustomTest>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GemmSettings {
    pub precisions: Vec<Precision>,
    #[serde(with = "humantime_serde")]
    pub duration: Duration,
    #[serde(with = "humantime_serde")]
    pub cpu_duration: Duration,
    pub memory_passes: u32,
    pub power_steps: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NetworkSettings {
    pub interface: Option<String>,
    pub hcas: Vec<String>,
    pub gid: Option<u8>,
    pub traffic_class: Option<u8>,
    #[serde(with = "humantime_serde")]
    pub link_duration: Duration,
    pub all_pairs: bool,
    pub topology: Option<PathBuf>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NcclSettings {
    pub collectives: Vec<Collective>,
    pub max_size: Bytes,
    pub stop_when_level: bool,
    pub env: BTreeMap<String, String>,
    pub libraries: Vec<PathBuf>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct StorageSettings {
    pub path: Option<PathBuf>,
    pub time: Span,
    pub file_size: Bytes,
    pub bw_threads: u32,
    pub kib125_threads: u32,
    pub iops_threads: u32,
    pub meta_threads: u32,
    pub meta_files: u32,
    pub io_depth: u32,
    pub direct: bool,
    pub engine: String,
    pub read_pattern: ReadPattern,
    pub write_pattern: WritePattern,
    pub extra_flags: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DaliSettings {
    pub data_sets: Vec<DataSet>,
    pub time: Span,
    pub images: Option<u32>,
    pub batch_small: Option<u32>,
    pub batch_large: Option<u32>,
    pub threads: Option<u32>,
}

/// Each takes the threads of a pipeline on the CPU, or `None` for one on a GPU. A few threads would spend longer on one
/// batch of a GPU's size than the whole test may take, and never read most of its images.
impl DaliSettings {
    pub fn images(&self, cpu_threads: Option<u32>) -> u32 {
        self.images.unwrap_or(fitted(1000, 128, cpu_threads))
    }

    pub fn batch_small(&self, cpu_threads: Option<u32>) -> u32 {
        self.batch_small.unwrap_or(fitted(512, 64, cpu_threads))
    }

    pub fn batch_large(&self, cpu_threads: Option<u32>) -> u32 {
        self.batch_large.unwrap_or(fitted(256, 8, cpu_threads))
    }
}

fn fitted(most: u32, for_each_thread: u32, threads: Option<u32>) -> u32 {
    threads.map_or(most, |threads| most.min(threads * for_each_thread))
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DcgmSettings {
    pub level: u32,
    pub required: bool,
    #[serde(with = "humantime_serde")]
    pub deadline: Option<Duration>,
    pub may_skip: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BurnInSettings {
    /// With it, any suite is a burn-in.
    #[serde(with = "humantime_serde")]
    pub duration: Option<Duration>,
    pub cycles: Option<u32>,
}

const SENSIBLE_TIMES: RangeInclusive<Duration> = Duration::from_secs(1)..=Duration::from_secs(90 * 86_400);
const SENSIBLE_TIME: &str = "from 1s to 90days";

impl Settings {
    /// The first value that no run could use: its key and what it must be.
    pub(crate) fn invalid(&self) -> Option<(String, String)> {
        let custom = || {
            let mut tests = self.custom.iter();
            tests.find_map(|(name, test)| test.invalid().map(|(key, rule)| (format!("custom.{name}.{key}"), rule)))
        };
        self.out_of_range().or_else(|| self.broken_rule()).map(|(key, rule)| (key.to_owned(), rule)).or_else(custom)
    }

    fn out_of_range(&self) -> Option<(&'static str, String)> {
        let Self { gemm, network, storage, dali, dcgm, burn_in, .. } = self;
        let counts = [
            ("gpus", self.gpus.unwrap_or(0), 0, 1024),
            ("iterations", self.iterations, 1, 10_000),
            ("gemm.memory_passes", gemm.memory_passes, 1, 1_000_000),
            ("gemm.power_steps", gemm.power_steps, 0, 1_000_000),
            ("storage.bw_threads", storage.bw_threads, 1, 4096),
            ("storage.kib125_threads", storage.kib125_threads, 1, 4096),
            ("storage.iops_threads", storage.iops_threads, 1, 4096),
            ("storage.meta_threads", storage.meta_threads, 1, 4096),
            ("storage.meta_files", storage.meta_files, 1, 100_000),
            ("storage.io_depth", storage.io_depth, 1, 65_536),
            ("dali.images", dali.images.unwrap_or(1), 1, 1_000_000),
            ("dali.batch_small", dali.batch_small.unwrap_or(1), 1, 1_000_000),
            ("dali.batch_large", dali.batch_large.unwrap_or(1), 1, 1_000_000),
            ("dali.threads", dali.threads.unwrap_or(1), 1, 1024),
            ("dcgm.level", dcgm.level, 1, 4),
            ("burn_in.cycles", burn_in.cycles.unwrap_or(1), 1, 100),
        ];
        if let Some((key, _, min, max)) = counts.iter().find(|(_, value, min, max)| !(min..=max).contains(&value)) {
            return Some((key, format!("from {min} to {max}")));
        }
        let times = [
            ("gemm.duration", gemm.duration),
            ("gemm.cpu_duration", gemm.cpu_duration),
            ("network.link_duration", network.link_duration),
            ("storage.time.min", storage.time.min),
            ("storage.time.max", storage.time.max),
            ("dali.time.min", dali.time.min),
            ("dali.time.max", dali.time.max),
            ("dcgm.deadline", dcgm.deadline.unwrap_or(*SENSIBLE_TIMES.start())),
            ("burn_in.duration", burn_in.duration.unwrap_or(*SENSIBLE_TIMES.start())),
        ];
        times.iter().find(|(_, time)| !SENSIBLE_TIMES.contains(time)).map(|(key, _)| (*key, SENSIBLE_TIME.to_owned()))
    }

    fn broken_rule(&self) -> Option<(&'static str, String)> {
        let Self { gemm, nccl, storage, dali, .. } = self;
        let once = self.burn_in.duration.is_none();
        let has_load = self.tests.iter().any(|test| Test::LOADS.contains(test));
        let rules = [
            ("tests", is_set(&self.tests), SET),
            ("gemm.precisions", is_set(&gemm.precisions), SET),
            ("nccl.collectives", is_set(&nccl.collectives), SET),
            ("dali.data_sets", is_set(&dali.data_sets), SET),
            ("nccl.max_size", nccl.max_size.0 >= Bytes::MIB, "at least 1 MiB"),
            ("nccl.env", are_variables(&nccl.env), VARIABLES),
            ("nccl.libraries", nccl.libraries.iter().all(|path| path.is_absolute()), "absolute paths on the nodes"),
            ("storage.path", storage.path.iter().all(|path| path.is_absolute()), "an absolute path on the nodes"),
            ("storage.file_size", storage.file_size.0 >= 4 * Bytes::MIB, "at least 4 MiB"),
            ("storage.time.min", storage.time.min <= storage.time.max, "no more than storage.time.max"),
            ("dali.time.min", dali.time.min <= dali.time.max, "no more than dali.time.max"),
            ("storage.extra_flags", storage.extra_flags.iter().all(|f| f.starts_with("--")), "written --name=value"),
            ("storage.extra_flags", !storage.extra_flags.iter().any(|flag| is_reserved(flag)), OWN_FILES),
            ("tests", once || has_load, "a list with gemm, cpu-gemm, links or stg-bw, which are a burn-in's loads"),
            ("iterations", once || self.iterations == 1, "1 in a burn-in; burn_in.cycles says how often it repeats"),
            ("sweep", once || !self.sweep, "off in a burn-in, which loads all nodes throughout"),
            ("shared_gpu", once || !self.shared_gpu, "off in a burn-in, which loads all nodes at once"),
        ];
        rules.iter().find(|(_, holds, _)| !holds).map(|(key, _, rule)| (*key, (*rule).to_owned()))
    }
}

const OWN_FILES: &str = "free of options that choose fio's files, jobs, direction, output or checking";

/// These would have fio touch files that the run did not make, or report other figures than the check's. fio takes
/// any unambiguous start of an option's name.
fn is_reserved(flag: &str) -> bool {
    const RESERVED: [&str; 12] = [
        "directory",
        "filename",
        "opendir",
        "name",
        "rw",
        "readwrite",
        "output",
        "minimal",
        "verify",
        "do_verify",
        "fill_device",
        "fill_fs",
    ];
    let name = flag.trim_start_matches('-').split('=').next().unwrap_or_default();
    name != "rw_sequencer"
        && RESERVED
            .iter()
            .any(|reserved| name.starts_with(reserved) || (reserved.starts_with(name) && name != "direct"))
}

const VARIABLES: &str = "a map from variable names to values";

fn are_variables(env: &BTreeMap<String, String>) -> bool {
    env.keys().all(|name| !name.is_empty() && !name.contains(['=', '\0']))
}

const SET: &str = "a list of one or more names, each given once";

fn is_set<T: Ord>(items: &[T]) -> bool {
    !items.is_empty() && items.iter().collect::<std::collections::BTreeSet<_>>().len() == items.len()
}
