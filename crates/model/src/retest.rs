//! What a retest repeats, and why.

use serde::{Deserialize, Serialize};

use crate::host::Host;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Retest {
    /// The run whose settings it took. It replaces results of that run and of that run's other retests, and no others.
    /// `None` if it only gathers evidence that a checklist lacks.
    pub of: Option<String>,
    /// The nodes whose results it replaces. The run's other nodes are partners.
    pub subjects: Vec<Host>,
    /// All the contracted nodes.
    pub cluster: Vec<Host>,
    /// How many GPUs the first run expected on each node. A retest's few nodes are no majority for a lower count.
    pub least_gpus: Option<u32>,
    pub repair: Option<Repair>,
}

/// What the user says was done.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Repair {
    pub hosts: Vec<Host>,
    pub note: String,
}
