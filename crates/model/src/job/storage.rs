//! Jobs that use the storage.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{GpuRef, Kind, Promise};
use crate::event::Subject;
use crate::settings::{DataSet, Span, StorageSettings, Test, WritePattern};
use crate::units::{Bytes, Unit};

/// Where a job keeps its files.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Workspace {
    /// The run's folder, which holds one folder for each node that sees it.
    pub root: PathBuf,
    pub own: String,
    /// The folders of the other nodes in the team that share the storage, starting with the one to read from.
    pub others: Vec<String>,
    /// How many nodes are drawing on the same free space.
    pub sharers: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StorageJob {
    pub test: Test,
    pub block: Bytes,
    pub threads: u32,
    pub settings: StorageSettings,
    /// A long load reads for longer than it writes, since writing wears flash.
    pub read_time: Option<Duration>,
    pub workspace: Workspace,
}

impl StorageJob {
    pub fn subject(&self, name: &str) -> Subject {
        Subject::new(format!("{}.{name}", self.test.prefix()), None)
    }

    /// Random and small writes would leave holes or tiny files, which read faster than any disk. Extending a file by
    /// part of a page makes the file system write that page twice.
    pub fn lays_out_first(&self) -> bool {
        let whole_pages = self.block.0.is_multiple_of(4 * Bytes::KIB);
        self.settings.write_pattern == WritePattern::Random || self.block.0 < 64 * Bytes::KIB || !whole_pages
    }

    pub fn counts_operations(&self) -> bool {
        self.test == Test::StorageIops
    }

    pub(super) fn promises(&self) -> Vec<Promise> {
        let unit = if self.counts_operations() { Unit::Iops } else { Unit::BytesPerSecond };
        let passes = ["write", "read"].into_iter().flat_map(|pass| {
            [
                Promise::new(self.subject(pass), unit, Kind::Speed),
                Promise::new(self.subject(&format!("{pass}.p99")), Unit::Seconds, Kind::Detail),
            ]
        });
        passes.chain([Promise::new(self.subject("verify"), Unit::Bytes, Kind::Proof)]).collect()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MetadataJob {
    pub threads: u32,
    /// For each thread.
    pub files: u32,
    pub workspace: Workspace,
}

impl MetadataJob {
    /// Each is also the name of one of fio's engines.
    pub const OPERATIONS: [&str; 6] = ["filecreate", "filestat", "filedelete", "dircreate", "dirstat", "dirdelete"];
    /// One round of them can be over in moments, so the figure is the median of several.
    pub const ROUNDS: u32 = 3;
    /// After a first round of this length, twice the usual, no other follows. On a shared server one may take minutes.
    pub const LONG_ROUND: Duration = Duration::from_secs(15);

    pub fn entries(&self) -> u64 {
        u64::from(self.threads) * u64::from(self.files)
    }

    /// An operation of under 0.2 s is mostly the start of its threads, and fio times it only to the millisecond. So a
    /// higher figure is indicative, and shows only that this rate was reached.
    pub fn highest_rate(&self) -> f64 {
        self.entries() as f64 / 0.2
    }

    pub fn subject(operation: &str) -> Subject {
        Subject::new(format!("storage.meta.{operation}"), None)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DaliJob {
    /// One pipeline each; with none, a single pipeline on the CPU.
    pub gpus: Vec<GpuRef>,
    pub data_sets: Vec<DataSet>,
    /// For each pipeline.
    pub images: u32,
    pub batch_small: u32,
    pub batch_large: u32,
    pub threads: u32,
    pub time: Span,
    pub workspace: Workspace,
}

impl DaliJob {
    /// The figure in images a second.
    pub fn images(&self, set: DataSet) -> Subject {
        Subject::new(format!("dali.{}.{set}", if self.gpus.is_empty() { "cpu" } else { "gpu" }), None)
    }

    pub fn bytes(&self, set: DataSet) -> Subject {
        Subject::new(format!("{}.bytes", self.images(set).check), None)
    }

    pub(super) fn promises(&self) -> Vec<Promise> {
        let each = self.data_sets.iter().flat_map(|&set| {
            [
                Promise::new(self.images(set), Unit::ImagesPerSecond, Kind::Speed),
                Promise::new(self.bytes(set), Unit::BytesPerSecond, Kind::Detail),
            ]
        });
        each.collect()
    }
}
