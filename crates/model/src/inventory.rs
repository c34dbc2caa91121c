//! What the survey finds on a node.

use std::net::Ipv4Addr;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::Name;
use crate::event::Problem;
use crate::job::Cpus;
use crate::settings::Precision;
use crate::units::{Bytes, LinkRate};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Inventory {
    pub hostname: String,
    /// The same under every name of the machine, and different after it has restarted.
    #[serde(default)]
    pub boot: String,
    pub platform: Platform,
    pub driver: Option<Driver>,
    /// Why GPUs that are on the bus cannot be used.
    pub driver_problem: Option<Problem>,
    pub gpus: Vec<Gpu>,
    pub interfaces: Vec<Interface>,
    pub ports: Vec<RdmaPort>,
    pub engine: Engine,
    pub storage: Option<Result<Storage, Problem>>,
    /// Where a parallel file system is mounted.
    pub parallel_mounts: Vec<PathBuf>,
    /// The Xid lines that the kernel logged before the run, if its log could be read.
    pub old_xids: Option<Vec<LoggedXid>>,
    /// Where DCGM's program is, if it is installed.
    pub dcgmi: Option<PathBuf>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Platform {
    pub architecture: String,
    pub kernel: String,
    pub cpu: String,
    pub cores: u32,
    pub memory: Bytes,
    pub gpus_on_bus: u32,
    pub nvswitches: u32,
    /// Whether the fabric manager runs, if processes can be seen.
    pub fabric_manager: Option<bool>,
    /// The kernel module or mechanism that lets an HCA reach GPU memory.
    pub gpudirect: Option<String>,
    pub iommu: Iommu,
    /// The bridges above GPUs that redirect peer traffic. Reading this takes root.
    pub acs_bridges: Option<Vec<String>>,
}

crate::words::words! {
    #[derive(Default)]
    Iommu { #[default] Off = "off", Passthrough = "passthrough", Translating = "translating" }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Driver {
    pub version: String,
}

impl Driver {
    pub fn branch(&self) -> u32 {
        self.version.split('.').next().and_then(|major| major.parse().ok()).unwrap_or(0)
    }
}

/// A device's place on the PCI bus.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Slot {
    pub address: String,
    /// The root complex and the bridges above the device, from the top.
    pub path: Vec<Name>,
    pub numa_node: Option<u32>,
    /// The processors of that NUMA node.
    pub cpus: Cpus,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PcieLink {
    pub generation: u32,
    pub width: u32,
}

impl PcieLink {
    /// Orders links by width first, since only a fault takes lanes away.
    pub fn merit(&self) -> (u32, u32) {
        (self.width, self.generation)
    }
}

impl std::fmt::Display for PcieLink {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Gen{} x{}", self.generation, self.width)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Gpu {
    pub index: u32,
    pub uuid: String,
    pub name: String,
    pub pci_id: u16,
    pub slot: Slot,
    pub serial: Option<String>,
    pub vbios: Option<String>,
    pub memory: Bytes,
    /// Compute capability, as in `sm_90`.
    pub sm: u32,
    /// A desktop or workstation card, which slows itself when warm by design.
    pub workstation: bool,
    pub power_limit_watts: Option<u32>,
    pub default_power_limit_watts: Option<u32>,
    /// The best link that this card and its slot allow.
    pub best_pcie: Option<PcieLink>,
    pub nvlinks: u32,
    pub mig: bool,
    /// Whether another process is computing on it. One that only holds memory is not.
    pub busy: bool,
}

impl Gpu {
    pub fn device(&self) -> String {
        gpu_device(self.index)
    }

    pub fn has(&self, precision: Precision) -> bool {
        self.sm
            >= match precision {
                Precision::Fp64 | Precision::Fp32 | Precision::Fp16 => 70,
                Precision::Int8 => 75,
                Precision::Tf32 | Precision::Bf16 => 80,
                Precision::Fp8 => 89,
            }
    }

    pub fn is_power_capped(&self) -> bool {
        self.power_limit_watts.zip(self.default_power_limit_watts).is_some_and(|(limit, default)| limit < default)
    }
}

/// What checks and findings call a GPU.
pub fn gpu_device(index: u32) -> String {
    format!("gpu{index}")
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Interface {
    pub name: String,
    pub up: bool,
    pub address: Option<Address>,
    /// Only a physical NIC's speed is known; a virtual one's says nothing.
    pub speed: Option<LinkRate>,
    /// Whether the controller's SSH connection arrived on it.
    pub carries_ssh: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Address {
    pub ip: Ipv4Addr,
    pub prefix: u8,
}

impl Address {
    pub fn subnet(self) -> (u32, u8) {
        (self.ip.to_bits().checked_shr(32_u32.saturating_sub(self.prefix.into())).unwrap_or(0), self.prefix)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RdmaPort {
    pub hca: String,
    pub number: u32,
    /// As in `MT4129`.
    pub chip: String,
    pub slot: Slot,
    pub netdev: Option<String>,
    pub infiniband: bool,
    pub active: bool,
    /// The logical and physical state, as the kernel words them.
    pub state: String,
    pub rate: LinkRate,
    pub firmware: String,
    pub pcie: Option<PcieLink>,
    pub best_pcie: Option<PcieLink>,
    /// The indices of its RoCE v2 GIDs that hold an IPv4 address.
    pub roce_gids: Vec<u8>,
    /// Whether it shows error counters. A virtual function may have none.
    #[serde(default)]
    pub counts_errors: bool,
}

impl RdmaPort {
    /// As NCCL writes it: `mlx5_0:1`.
    pub fn device(&self) -> String {
        format!("{}:{}", self.hca, self.number)
    }

    /// An InfiniBand link comes up by itself, and is active only once a subnet manager has set it up.
    pub fn is_cabled(&self) -> bool {
        self.active || (self.infiniband && self.state.ends_with("LinkUp"))
    }

    /// Several ports under one name, as in `mlx5_bond_0`. Its rate is that of one of them.
    pub fn is_bond(&self) -> bool {
        self.hca.contains("bond")
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Engine {
    #[default]
    Absent,
    Unusable(Problem),
    Ready {
        version: String,
        /// Those of the images that the survey asked about which it has.
        images: Vec<ImageId>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ImageId {
    pub name: String,
    pub id: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Storage {
    pub path: PathBuf,
    pub origin: StorageOrigin,
    pub mount: PathBuf,
    pub source: String,
    pub file_system: String,
    pub free: Bytes,
}

impl Storage {
    /// As a path also is whose own file system is not mounted.
    pub fn is_on_root(&self) -> bool {
        self.mount.parent().is_none()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum StorageOrigin {
    Given,
    Cast,
    #[default]
    Scratch,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LoggedXid {
    /// The GPU's PCI address without its function: `0000:3b:00`.
    pub address: String,
    pub code: u32,
}
