//! Which results of earlier runs a retest replaces, and the record of that.

use std::collections::{BTreeMap, HashMap, HashSet};

use shakedown_model::checklist::test_of;
use shakedown_model::host::{Host, fold};
use shakedown_model::inventory::{Inventory, Storage, StorageOrigin};
use shakedown_model::report::{Blame, Check, Episode, Finding, Status, Verdict};
use shakedown_model::retest::Retest;
use shakedown_model::settings::Test;

use super::partners;
use super::repairs::Repairs;
use super::{Key, Run, is_open, key, take_findings_of};
use crate::checklist::{is_lasting, shown};
use crate::sheet::finding;

/// Takes out of the runs, which are in order, what later retests have replaced.
pub fn replace(runs: &mut [Run], repairs: &Repairs) -> Vec<Episode> {
    let mut history = Vec::new();
    for position in 0..runs.len() {
        let (earlier, [run, ..]) = runs.split_at_mut(position) else { continue };
        let Some(retest) = run.header.retest.clone() else { continue };
        let results = Results::of(run, &retest);
        for (number, old) in earlier.iter_mut().enumerate() {
            if retest.of.as_deref() == Some(old.family()) {
                history.extend(results.replace_in(old, |check| repairs.between(number, position, check)));
            }
        }
        partners::spare(run, &retest, earlier);
    }
    history
}

/// Whether only a test of all the run's nodes together makes up for it.
pub fn needs_all_nodes(check: &Check) -> bool {
    check.hosts.is_empty() || (["nccl.cluster", "nccl.all"].contains(&&*check.id) && check.nodes > Some(1))
}

/// Whether it is about the one path between two nodes, which pairing them off need not take again.
pub fn is_of_a_path(check: &Check) -> bool {
    check.hosts.len() == 2 && (check.id.starts_with("link.") || check.id.ends_with(".pair"))
}

fn is_result(check: &Check) -> bool {
    !matches!(check.status, Status::NotRun | Status::NotApplicable)
}

/// Orders results that are alike from best to worst. One that merely has no limit is no worse than one that has.
fn badness(check: &Check) -> (Status, bool) {
    (check.status.severity(), check.status == Status::Measured)
}

fn storage_of(node: Option<&Inventory>) -> Option<&Storage> {
    node?.storage.as_ref()?.as_ref().ok()
}

/// A retest's nodes may all lack a mount, so the run itself cannot tell.
fn tested_the_storage_meant(old: &Run, retest: &Run, check: &Check, host: &Host) -> bool {
    let before = storage_of(old.inventory(host));
    let Some(now) = storage_of(retest.inventory(host)) else { return check.status != Status::Fail };
    let is_same = before.is_some_and(|before| before.path == now.path && before.file_system == now.file_system);
    let mut all = old.report.nodes.iter().filter_map(|node| storage_of(node.inventory.as_deref()));
    let is_scratch = |storage: &Storage| storage.origin == StorageOrigin::Scratch;
    let is_missed = |other: &Storage| {
        let lies_deeper = other.mount != now.mount && other.mount.starts_with(&now.mount);
        other.path == now.path && other.file_system != now.file_system && lies_deeper
    };
    match check.cause.as_deref() {
        _ if check.status == Status::Fail => is_same,
        Some("storage-untested") => !is_scratch(now) && !now.is_on_root(),
        _ if is_scratch(now) => before.is_none_or(|before| is_scratch(before) && !is_missed(before)),
        _ => !all.any(is_missed),
    }
}

/// What a retest found.
struct Results<'a> {
    run: &'a Run,
    subjects: HashSet<&'a Host>,
    hosts: HashSet<&'a Host>,
    /// Of each part, once for each iteration.
    parts: HashMap<Key<'a>, Vec<&'a Check>>,
    /// The worst of each node's checks in each test. That of the survey's is under `None`.
    tests: HashMap<(&'a Host, Option<Test>), &'a Check>,
    /// The nodes that NCCL ran across.
    together: HashSet<&'a Host>,
}

impl<'a> Results<'a> {
    fn of(run: &'a Run, retest: &'a Retest) -> Self {
        let (mut parts, mut tests) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, &Check>::new());
        for check in run.report.checks.iter().filter(|check| check.status != Status::NotApplicable) {
            // Health is watched through every test, and so shows of none that it ran.
            let is_watch = check.id.starts_with("gpu.health.") || check.id == "link.errors";
            let test = if is_watch || check.id.starts_with("node.") { None } else { test_of(&check.id) };
            for host in &check.hosts {
                parts.entry((&*check.id, Some(host), check.device.as_deref())).or_default().push(check);
                let worst = tests.entry((host, test)).or_insert(check);
                if badness(check) > badness(worst) {
                    *worst = check;
                }
            }
        }
        let across = run.report.checks.iter().filter(|check| check.id.ends_with(".cluster") && check.value.is_some());
        let together =
            across.max_by_key(|check| check.hosts.len()).into_iter().flat_map(|check| &check.hosts).collect();
        Self { run, subjects: retest.subjects.iter().collect(), hosts: run.hosts().collect(), parts, tests, together }
    }

    fn replace_in(&self, old: &mut Run, repair: impl Fn(&Check) -> Option<String>) -> Vec<Episode> {
        let everyone = Vec::from_iter(old.hosts().cloned());
        let was_together = everyone.iter().all(|host| self.together.contains(host));
        let (mut replaced, mut unrepaired) = (BTreeMap::new(), Vec::new());
        for (position, check) in old.report.checks.iter().enumerate().filter(|(_, check)| is_open(check)) {
            let hosts = if check.hosts.is_empty() { &everyone } else { &check.hosts };
            let took_part = hosts.iter().all(|host| self.hosts.contains(host))
                && hosts.iter().any(|host| self.subjects.contains(host));
            let lacks_others = needs_all_nodes(check) && !check.hosts.is_empty() && !was_together;
            let Some(new) = (took_part && !lacks_others).then(|| self.successor(old, check, hosts)).flatten() else {
                continue;
            };
            match repair(check) {
                None if is_lasting(check) => unrepaired.push(format!("{} on {}", check.id, fold(hosts))),
                repair => drop(replaced.insert(position, (new, repair))),
            }
        }
        if let Some(first) = unrepaired.first() {
            old.report.notes.push(format!(
                "{first} passed in run {}, but wrong data and hardware errors stand until the GPU's serial changes or \
                 `retest --repair NOTE` records a repair.",
                self.run.header.run
            ));
        }
        let mut positions = 0..;
        let gone = old.report.checks.extract_if(.., |_| positions.next().is_some_and(|at| replaced.contains_key(&at)));
        let gone = Vec::from_iter(gone);
        let findings = take_findings_of(&gone, &old.report.checks, &mut old.report.findings);
        self.episodes(old, gone.iter().zip(replaced.into_values()), &findings)
    }

    /// The result that takes the check's place. A failure gives way only to a pass; what was not tested, to any result.
    fn successor(&self, old: &Run, check: &Check, hosts: &[Host]) -> Option<&'a Check> {
        let failed = check.status == Status::Fail;
        // A new error on one of several nodes would say nothing of what joins them.
        let needs_pass = failed || check.hosts.len() > 1;
        let will_do = |new: &&Check| is_result(new) && !(needs_pass && is_open(new));
        if ["node.access", "node.complete"].contains(&&*check.id) {
            // A run with a plan has a check for each test that it missed.
            let tests = &self.run.header.settings.tests;
            let all_again = old.is_planned || old.header.settings.tests.iter().all(|test| tests.contains(test));
            let ended = !self.parts.contains_key(&("node.complete", hosts.first(), None));
            let access = self.parts.get(&("node.access", hosts.first(), None))?[0];
            return Some(access).filter(|access| all_again && ended && is_result(access));
        }
        let every_path = self.hosts.len() == 2 || self.run.header.settings.network.all_pairs;
        let is_of_storage = test_of(&check.id).is_some_and(Test::uses_storage);
        let misses = |host| !tested_the_storage_meant(old, self.run, check, host);
        if (is_of_a_path(check) && !every_path) || (is_of_storage && check.hosts.iter().any(misses)) {
            return None;
        }
        // Only the other nodes show that a port's rate or a node's make-up is odd.
        let is_oddity =
            check.id == "node.alike" || (check.id == "node.port" && check.cause.as_deref() == Some("missed-checklist"));
        if is_oddity
            && self.hosts.len() <= 2 * self.subjects.len()
            && !old.hosts().all(|host| self.hosts.contains(host))
        {
            return None;
        }
        let on_all = |new: &&&Check| {
            check.hosts.len() < 2 || HashSet::<&Host>::from_iter(&new.hosts).is_superset(&hosts.iter().collect())
        };
        let same = Vec::from_iter(self.parts.get(&key(check)).into_iter().flatten().filter(on_all).copied());
        if !same.is_empty() {
            // Few nodes take part in a retest, and may be slow together, so the limit that was missed still holds.
            let floor = check.limit.filter(|limit| check.value.is_some_and(|value| value < *limit));
            // Metadata that is too quick to time is above any limit that its peers can set.
            let counts = |new: &Check| !new.indicative || test_of(&new.id) == Some(Test::StorageMetadata);
            let reaches =
                |new: &&Check| is_open(new) || floor.is_none_or(|floor| counts(new) && new.value >= Some(floor));
            let worst = same.iter().copied().max_by_key(|new| new.status);
            return worst.filter(|_| same.iter().all(|new| will_do(new) && reaches(new)));
        }
        // The check names no part that a sound run has a check for, so the whole test on its nodes stands in.
        let is_of_links = check.hosts.len() > 1 && (check.id.starts_with("link.") || check.id.ends_with(".pair"));
        let is_of_readers = check.hosts.len() > 1 && check.id.contains(".verify");
        let is_only_of_trouble =
            ["gpu.health.counters", "node.burn-in.steady"].contains(&&*check.id) || check.id.ends_with(".retried");
        let is_vague = is_of_links || is_of_readers || is_only_of_trouble;
        if !is_vague && needs_pass {
            return None;
        }
        let test =
            test_of(&check.id).filter(|_| !check.id.starts_with("node.") && !check.id.starts_with("gpu.health."));
        let each = hosts.iter().map(|host| self.tests.get(&(host, test)).copied().filter(will_do));
        each.collect::<Option<Vec<_>>>()?.into_iter().max_by_key(|new| new.status)
    }

    /// One for each cause and part, and one for all that was merely missed.
    fn episodes<'c>(
        &self,
        old: &Run,
        replaced: impl Iterator<Item = (&'c Check, (&'a Check, Option<String>))>,
        findings: &[Finding],
    ) -> Vec<Episode> {
        let mut known: HashMap<_, Vec<&Finding>> = HashMap::new();
        for finding in findings {
            finding.hosts.iter().for_each(|host| known.entry((&*finding.cause, host)).or_default().push(finding));
        }
        let mut replaced = Vec::from_iter(replaced);
        replaced.sort_by_key(|(check, _)| std::cmp::Reverse(check.status));
        let (mut seen, mut episodes, mut missed) = (HashSet::new(), Vec::new(), Vec::new());
        let episode = |first, repair, status, result| Episode {
            first,
            first_run: old.header.run.clone(),
            repair,
            retest_run: self.run.header.run.clone(),
            status,
            result,
        };
        for (check, (new, repair)) in replaced {
            let Some(cause) = check.cause.as_deref().or((check.status == Status::Fail).then_some(&*check.id)) else {
                missed.push((check, new));
                continue;
            };
            let alike = check.hosts.first().and_then(|host| known.get(&(cause, host))).map_or(&[][..], Vec::as_slice);
            let found = alike.iter().find(|one| one.device == check.device).or(alike.first());
            let own = || {
                let limit = check.limit_source.as_ref().map(|source| format!(" ({source})")).unwrap_or_default();
                let found = finding(cause, Vec::new(), &format!("{} was {}{limit}", check.id, shown(check)));
                Finding { status: check.status, device: check.device, log: check.log, ..found }
            };
            let mut first = Finding { hosts: check.hosts.clone(), ..found.map_or_else(own, |found| (*found).clone()) };
            if seen.insert((cause, &check.hosts, first.device, found.is_none().then_some(&check.id))) {
                first.log = old.link(first.log);
                episodes.push(episode(first, repair, new.status, describe(new)));
            }
        }
        if let Some(worst) = missed.iter().map(|(_, new)| *new).max_by_key(|new| badness(new).0) {
            let status = badness(worst).0;
            let result = if status.verdict() == Verdict::Pass { "all were made".to_owned() } else { describe(worst) };
            episodes.push(episode(not_made(missed.iter().map(|(check, _)| *check)), None, status, result));
        }
        episodes
    }
}

fn describe(check: &Check) -> String {
    match (shown(check), check.limit_quantity()) {
        (value, _) if value.is_empty() => format!("{}: {}", check.id, check.status),
        (value, Some(limit)) => format!("{} was {value}; the limit is {limit}", check.id),
        (value, None) => format!("{} was {value}", check.id),
    }
}

fn not_made<'a>(checks: impl Iterator<Item = &'a Check> + Clone) -> Finding {
    let hosts = std::collections::BTreeSet::from_iter(checks.clone().flat_map(|check| check.hosts.iter().cloned()));
    let ids = std::collections::BTreeSet::from_iter(checks.map(|check| check.id.as_str()));
    Finding {
        cause: Status::NotRun.to_string(),
        blame: Blame::Unknown,
        status: Status::NotRun,
        hosts: hosts.into_iter().collect(),
        device: None,
        message: format!("These checks were not made: {}", Vec::from_iter(ids).join(", ")),
        action: String::new(),
        log: None,
    }
}
