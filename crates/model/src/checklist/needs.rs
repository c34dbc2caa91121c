//! The tests and settings that give a line its evidence.

use std::collections::BTreeMap;
use std::time::Duration;

use super::checks::DCGM_TESTS;
use super::{Bound, Checklist, Criterion, Limit, Line, Measure, Scope, parse, test_of};
use crate::layers::{Layers, SettingsError};
use crate::settings::{self, Collective, DataSet, Precision, Settings, Test};
use crate::words::suggestion;

const POWER_STEPS: u32 = 20;

impl Checklist {
    /// Where lines differ in their conditions, the first is planned. `retest` runs the others.
    ///
    /// A command that runs `only` one test is not made a burn-in.
    pub fn plan(&self, layers: &mut Layers, only: Option<Test>) -> Result<(), SettingsError> {
        let is_planned = |criterion: &&Criterion| only.is_none() || !criterion.check.starts_with("node.burn-in.");
        for line in self.lines().iter().rev() {
            if let Some(criterion) = line.criterion.as_ref().filter(|_| !line.is_excused()).filter(is_planned) {
                criterion.plan(&format!("checklist line {}", line.reference), layers)?;
            }
        }
        Ok(())
    }

    /// Refuses a line on a test of the user's own that no run with these settings could meet.
    pub fn check_custom_tests(&self, settings: &Settings) -> Result<(), String> {
        for (position, line) in self.lines().iter().enumerate().filter(|(_, line)| !line.is_excused()) {
            let own = line.criterion.as_ref().filter(|one| one.tool.is_none() && one.check.starts_with("custom."));
            if let Some(why) = own.and_then(|criterion| criterion.misfit(settings)) {
                return Err(format!("{}: {}", self.source(), parse::at_check(&self.file.text, position, &why)));
            }
        }
        Ok(())
    }
}

impl Line {
    /// Whether its waiver lets it go untested on every node.
    fn is_excused(&self) -> bool {
        self.waiver.as_ref().is_some_and(|waiver| waiver.untested && waiver.hosts.is_empty())
    }
}

/// The list with the item in its usual place, unless it is there.
fn with<T: Copy + Ord>(list: &[T], item: Option<T>) -> Option<Vec<T>> {
    let item = item.filter(|item| !list.contains(item))?;
    let mut list = list.to_vec();
    list.insert(list.iter().position(|other| *other > item).unwrap_or(list.len()), item);
    Some(list)
}

impl Criterion {
    pub fn plan(&self, origin: &str, layers: &mut Layers) -> Result<(), SettingsError> {
        if self.tool.is_some() {
            return Ok(());
        }
        let (settings, id) = (layers.settings()?, self.check.as_str());
        let mut changes = Changes { layers, origin };
        let precision = id.strip_prefix("gpu.gemm.").and_then(|name| name.parse::<Precision>().ok());
        let collective = id.split('.').nth(1).and_then(|name| name.parse::<Collective>().ok());
        let test = if id.starts_with("node.burn-in.") { Some(Test::Gemm) } else { test_of(id) };
        changes.set("tests", with(&settings.tests, test))?;
        changes.set("gemm.precisions", with(&settings.gemm.precisions, precision))?;
        changes.set("nccl.collectives", with(&settings.nccl.collectives, collective))?;
        changes.set("dali.data_sets", with(&settings.dali.data_sets, self.data_set()))?;
        changes.set("storage.path", self.conditions.path.as_ref())?;
        changes.set(self.threads(&settings).0, self.conditions.threads)?;
        changes.set(self.batch(&settings).0, self.conditions.batch)?;
        let lacks_steps = id == "gpu.gemm.power-steps" && settings.gemm.power_steps == 0;
        changes.set("gemm.power_steps", lacks_steps.then_some(POWER_STEPS))?;
        changes.set("dcgm.required", (test_of(id) == Some(Test::Dcgm)).then_some(true))?;
        let level = DCGM_TESTS.iter().find(|(name, _)| id.strip_prefix("dcgm.") == Some(name)).map(|test| test.1);
        changes.set("dcgm.level", level.filter(|level| u32::from(*level) > settings.dcgm.level))?;
        let Limit::Figure(bound, quantity) = self.limit else { return Ok(()) };
        let least = quantity.value.min(u32::MAX.into()).ceil() as u32;
        let least = least.saturating_add((bound == Bound::Over).into());
        match (id, self.measure) {
            ("node.gpus", _) => changes.set("gpus", (bound == Bound::Exactly).then_some(least)),
            ("dcgm.diag", _) => changes.set("dcgm.level", (least > settings.dcgm.level).then_some(least)),
            (_, Measure::Extent(_)) => {
                let is_longer = Some(Duration::from_secs(least.into())) > settings.burn_in.duration;
                changes.set("burn_in.duration", is_longer.then(|| format!("{least}s")))
            }
            _ => Ok(()),
        }
    }

    /// Whether a run with these settings uses the line's threads and batch size, and is not set to another path.
    pub fn suits(&self, settings: &Settings) -> bool {
        let (wanted, path) = (&self.conditions, &settings.storage.path);
        // fio takes any start of an option's name.
        let overrides = |flag: &String| flag.starts_with("--numj");
        let threads = self.threads(settings).1.filter(|_| !settings.storage.extra_flags.iter().any(overrides));
        wanted.threads.is_none_or(|wanted| Some(wanted) == threads)
            && wanted.batch.is_none_or(|wanted| Some(wanted) == self.batch(settings).1)
            && (wanted.path.is_none() || path.is_none() || wanted.path == *path)
    }

    /// Why the user's own tests cannot give what the line asks for.
    fn misfit(&self, settings: &Settings) -> Option<String> {
        // Each check's test, and the unit of its figure if it has no status of its own.
        let mut known = BTreeMap::new();
        for (name, test) in &settings.custom {
            known.extend(["", ".run"].map(|end| (format!("custom.{name}{end}"), (test, None))));
            let figures = test.figures.iter().map(|(figure, own)| (format!("custom.{name}.{figure}"), own.one()));
            known.extend(figures.map(|(id, one)| (id, (test, one.map(|one| one.unit)))));
        }
        let check = &self.check;
        let Some(&(test, unit)) = known.get(check) else {
            return Some(format!("the suite's `custom:` does not define `{check}`{}", suggestion(check, known.keys())));
        };
        let scope = if test.scope == settings::Scope::Cluster { Scope::Cluster } else { Scope::Node };
        let holds_for_each = self.scope == Scope::Node && !matches!(self.limit, Limit::Figure(..));
        match (&self.limit, unit) {
            _ if self.scope != scope && !holds_for_each => {
                Some(format!("{check} is measured on {scope}; write `scope: {scope}`"))
            }
            (Limit::Figure(_, limit), Some(unit)) if limit.unit != unit => {
                Some(format!("`{}` is not in the unit that the suite gives {check}", self.typed_limit))
            }
            (Limit::Pass | Limit::NoWarnings, Some(_)) => {
                Some(format!("{check} has no limit of its own; give a figure, or write `measured`"))
            }
            _ => None,
        }
    }

    fn data_set(&self) -> Option<DataSet> {
        DataSet::ALL.iter().copied().find(|set| self.check.starts_with("dali.") && self.check.contains(set.word()))
    }

    /// The setting that holds the thread count of the line's test, and its value.
    fn threads(&self, settings: &Settings) -> (&'static str, Option<u32>) {
        match test_of(&self.check) {
            Some(Test::Storage125k) => ("storage.kib125_threads", Some(settings.storage.kib125_threads)),
            Some(Test::StorageIops) => ("storage.iops_threads", Some(settings.storage.iops_threads)),
            Some(Test::StorageMetadata) => ("storage.meta_threads", Some(settings.storage.meta_threads)),
            Some(Test::Dali) => ("dali.threads", settings.dali.threads),
            _ => ("storage.bw_threads", Some(settings.storage.bw_threads)),
        }
    }

    /// On the CPU, a batch that no setting states depends on the node.
    fn batch(&self, Settings { dali, .. }: &Settings) -> (&'static str, Option<u32>) {
        let (key, stated, on_gpu) = match self.data_set() {
            Some(set) if set.is_large() => ("dali.batch_large", dali.batch_large, dali.batch_large(None)),
            _ => ("dali.batch_small", dali.batch_small, dali.batch_small(None)),
        };
        (key, if self.check.starts_with("dali.gpu") { Some(on_gpu) } else { stated })
    }
}

struct Changes<'a> {
    layers: &'a mut Layers,
    origin: &'a str,
}

impl Changes<'_> {
    fn set(&mut self, key: &str, value: Option<impl serde::Serialize>) -> Result<(), SettingsError> {
        value.map_or(Ok(()), |value| self.layers.set(self.origin, key, value))
    }
}
