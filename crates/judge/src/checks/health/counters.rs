//! A GPU's error counters: by how much they rose, and whether they were read throughout.

use shakedown_logs::catalogue;
use shakedown_model::event::Problem;
use shakedown_model::health::{Ecc, Feature, GpuCounters, NvLink, Remaps};
use shakedown_model::report::{Check, Status};

use super::Card;
use crate::ratings::rating;

/// The limits of Azure's node health checks and of DCGM.
const MOST_CORRECTED: u64 = 10_000;
const MOST_UNCORRECTED_ROWS: u64 = 512;
const MOST_REPLAYS: u64 = 80;
const MOST_CRC_ERRORS_A_MINUTE: u64 = 100 * 60;

/// One reading of the counts that make one check.
trait Counts: Copy {
    const NAME: &str;

    fn of(all: &GpuCounters) -> &Feature<Self>;

    /// What later readings are held against. A restart sets counts back to 0, and errors that come after it must not
    /// hide under the old count.
    fn lowest(self, later: Self) -> Self;

    /// Whether a count that `other` has is missing here.
    fn lacks_any_of(self, _other: Self) -> bool {
        false
    }

    fn describe(self, after: Self) -> String;
}

impl Counts for Ecc {
    const NAME: &str = "ecc";

    fn of(all: &GpuCounters) -> &Feature<Self> {
        &all.ecc
    }

    fn lowest(self, later: Self) -> Self {
        Self {
            corrected: self.corrected.min(later.corrected),
            uncorrected: self.uncorrected.min(later.uncorrected),
            ..self
        }
    }

    fn describe(self, after: Self) -> String {
        let new = after.corrected.saturating_sub(self.corrected);
        if after.enabled {
            format!("{new} corrected during the run, {} before", self.corrected)
        } else {
            "off".to_owned()
        }
    }
}

impl Counts for Remaps {
    const NAME: &str = "remap";

    fn of(all: &GpuCounters) -> &Feature<Self> {
        &all.remaps
    }

    /// The card keeps these for life.
    fn lowest(self, _: Self) -> Self {
        self
    }

    fn describe(self, _: Self) -> String {
        format!("none during the run, {} before", self.corrected + self.uncorrected)
    }
}

type Replays = u64;

impl Counts for Replays {
    const NAME: &str = "pcie.replays";

    fn of(all: &GpuCounters) -> &Feature<Self> {
        &all.pcie_replays
    }

    fn lowest(self, later: Self) -> Self {
        self.min(later)
    }

    fn describe(self, after: Self) -> String {
        format!("{} during the run, {self} before", after.saturating_sub(self))
    }
}

impl Counts for NvLink {
    const NAME: &str = "nvlink";

    fn of(all: &GpuCounters) -> &Feature<Self> {
        &all.nvlink
    }

    fn lowest(self, later: Self) -> Self {
        let lowest = |a: Option<u64>, b: Option<u64>| a.into_iter().chain(b).min();
        Self {
            active: self.active,
            crc_errors: lowest(self.crc_errors, later.crc_errors),
            bad_packets: lowest(self.bad_packets, later.bad_packets),
            recoveries: lowest(self.recoveries, later.recoveries),
        }
    }

    fn lacks_any_of(self, other: Self) -> bool {
        let counts = |links: Self| [links.crc_errors, links.bad_packets, links.recoveries];
        self.active > 0 && std::iter::zip(counts(self), counts(other)).any(|counts| matches!(counts, (None, Some(_))))
    }

    fn describe(self, after: Self) -> String {
        match risen(self.crc_errors, after.crc_errors) {
            0 if is_uncounted(after) => format!("{} active; the driver does not count their errors", after.active),
            0 => format!("{} active", after.active),
            errors => format!("{} active, {errors} CRC errors during the run", after.active),
        }
    }
}

/// 0 unless both were read.
fn risen(before: Option<u64>, after: Option<u64>) -> u64 {
    before.zip(after).map_or(0, |(before, after)| after.saturating_sub(before))
}

fn is_uncounted(links: NvLink) -> bool {
    links.active > 0 && links.errors().is_none()
}

impl Card<'_> {
    /// Holds the reading after each job against the lowest before it. `test` also gets the minutes that had begun by
    /// then, since a link's limits are rates.
    ///
    /// Counts add up, so a gap between two readings hides nothing, but one at either end of the run does.
    fn counter<T: Counts>(&mut self, test: impl Fn(T, T, u64) -> Option<Problem>) {
        let (first, last) = (self.watches[0], self.watches[self.watches.len() - 1]);
        let began = self.evidence.task(first.0).began;
        let ended = |task| self.evidence.task(task).ended.unwrap_or(self.evidence.times.1);
        let minutes = |task| (ended(task) - began).num_minutes().max(0) as u64 + 1;

        let (mut lowest, mut troubles) = (None::<T>, Vec::new());
        for &(task, watch) in &self.watches {
            let [before, after] = [&watch.before, &watch.after].map(|all| T::of(all).read());
            lowest = [lowest, before, after].into_iter().flatten().reduce(T::lowest);
            let problem = lowest.zip(after).and_then(|(lowest, after)| test(lowest, after, minutes(task)));
            troubles.extend(problem.map(|problem| (task, problem)));
        }
        let note = match (T::of(&first.1.before), T::of(&last.1.after), lowest) {
            (Feature::Absent, Feature::Absent, None) => {
                return self
                    .sheet
                    .add(Check { status: Status::NotApplicable, ..self.check(T::NAME, "the card has none") });
            }
            (Feature::Read(start), Feature::Read(end), Some(lowest))
                if !start.lacks_any_of(lowest) && !end.lacks_any_of(lowest) =>
            {
                lowest.describe(*end)
            }
            _ => {
                troubles.push((last.0, Problem::new("counters-unread", T::NAME)));
                String::new()
            }
        };
        let order = |cause: &str| (std::cmp::Reverse(catalogue::describe(cause).status), catalogue::rank(cause));
        self.judge(T::NAME, None, &note, troubles.into_iter().min_by_key(|(_, problem)| order(&problem.cause)));
    }

    pub(super) fn add_ecc(&mut self) {
        let workstation = self.gpu.workstation;
        self.counter(|before: Ecc, after, _| {
            let wrong = after.uncorrected.saturating_sub(before.uncorrected);
            let mended = after.corrected.saturating_sub(before.corrected);
            if wrong > 0 {
                Some(Problem::new("ecc-uncorrected", format!("{wrong} during the run")))
            } else if mended > MOST_CORRECTED {
                Some(Problem::new("ecc-corrected", format!("{mended} during the run")))
            } else if before.uncorrected > 0 {
                Some(Problem::new("old-errors", format!("{} uncorrected ECC", before.uncorrected)))
            } else {
                (!after.enabled && !workstation).then(|| Problem::new("ecc-off", "on a data-centre card"))
            }
        });
    }

    pub(super) fn add_remaps(&mut self) {
        self.counter(|before: Remaps, after, _| {
            let new = (after.corrected + after.uncorrected).saturating_sub(before.corrected + before.uncorrected);
            if after.failed || after.uncorrected > MOST_UNCORRECTED_ROWS {
                Some(Problem::new("row-remap-failed", format!("{} rows had uncorrected errors", after.uncorrected)))
            } else if new > 0 {
                Some(Problem::new("row-remap", format!("{new} during the run")))
            } else {
                after.pending.then(|| Problem::new("row-remap", "pending since before the run"))
            }
        });
    }

    pub(super) fn add_pcie_replays(&mut self) {
        // PCIe allows one wrong bit in 10^12, and a lane carries about 2^generation gigabits a second.
        let gigabits = self.gpu.best_pcie.map_or(0, |link| u64::from(link.width) << link.generation.min(8));
        let each_minute = (gigabits * 60).div_ceil(1000);
        self.counter(|before: Replays, after, minutes| {
            (after.saturating_sub(before) > MOST_REPLAYS.max(each_minute * minutes))
                .then(|| Problem::new("pcie-replays", before.describe(after)))
        });
    }

    fn expected_nvlinks(&self) -> u32 {
        // A virtual machine with only a few of a board's GPUs gets them with all links down.
        let on_board =
            self.node.gpus.len() >= 4 || (self.node.gpus.len() > 1 && self.node.gpus.iter().any(|gpu| gpu.nvlinks > 0));
        match rating(self.gpu).and_then(|rating| rating.nvlinks.as_ref()) {
            Some(links) if on_board => links.0,
            // PCIe cards may have a bridge between only some.
            None if self.gpu.nvlinks > 0 || self.node.platform.nvswitches > 0 => self.usual_nvlinks,
            _ => 0,
        }
    }

    pub(super) fn add_nvlinks(&mut self) {
        let usual = self.expected_nvlinks();
        let absent = self.find(|watch| {
            (usual > 0 && watch.after.nvlink == Feature::Absent)
                .then(|| Problem::new("nvlink-down", format!("none of {usual} answers")))
        });
        if absent.is_some() {
            return self.judge(NvLink::NAME, None, "", absent);
        }
        // A virtual machine's driver may show the links and never their counts.
        if self.watches.iter().all(|(_, watch)| watch.after.nvlink.read().is_some_and(is_uncounted)) {
            self.sheet.unread("NVLinks' error counters", self.host);
        }
        self.counter(|before: NvLink, after, minutes| {
            let errors = risen(before.crc_errors, after.crc_errors);
            let packets = risen(before.bad_packets, after.bad_packets);
            let recoveries = risen(before.recoveries, after.recoveries);
            if errors > MOST_CRC_ERRORS_A_MINUTE * minutes || packets > 0 || recoveries > 0 {
                let detail = format!("{errors} CRC errors, {packets} bad packets, {recoveries} recoveries");
                return Some(Problem::new("nvlink-errors", detail));
            }
            let expected = usual.max(before.active);
            (after.active < expected)
                .then(|| Problem::new("nvlink-down", format!("{} of {expected} are active", after.active)))
        });
    }
}
