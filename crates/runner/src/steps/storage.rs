//! Jobs that use the storage.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::time::Duration;

use shakedown_judge::Fleet;
use shakedown_model::host::Host;
use shakedown_model::job::{DaliJob, GpuRef, Job, MetadataJob, StorageJob, Workspace};
use shakedown_model::settings::{DataSet, Span, Test};
use shakedown_model::units::Bytes;

use super::{DraftWave, Wanted};

/// At most this many nodes make one DALI data set together, so that a large cluster does not read one small set.
const MOST_NEIGHBOURS: usize = 15;

/// The folder that a node keeps its files in, if it has the storage.
pub fn workspace_folder(fleet: &Fleet, host: &Host) -> Option<PathBuf> {
    Some(fleet.storage(host)?.ok()?.path.join(format!("shakedown-{}", fleet.evidence.header.run)).join(host.as_str()))
}

/// One team, so that all nodes start and stop together and their figures add up.
pub fn together(fleet: &Fleet, test: Test, hosts: &[Host], wanted: Wanted) -> DraftWave {
    let (groups, everyone) = (fleet.sharers(hosts), fleet.sharers(fleet.evidence.hosts()));
    let places: HashMap<&Host, _> = groups
        .iter()
        .flat_map(|(name, group)| group.iter().enumerate().map(move |(at, host)| (*host, (name, at))))
        .collect();
    let mut time = Duration::ZERO;
    let member = |host: &Host| {
        let root = workspace_folder(fleet, host)?.parent()?.to_owned();
        let mut workspace = Workspace { root, own: host.to_string(), others: Vec::new(), sharers: 1 };
        if let Some(&(name, at)) = places.get(host) {
            let after = groups[name][at + 1..].iter().chain(&groups[name][..at]);
            workspace.others = after.take(MOST_NEIGHBOURS).map(ToString::to_string).collect();
            workspace.sharers = everyone[name].len() as u32;
        }
        let (job, estimate) = job(fleet, test, host, workspace, wanted);
        time = time.max(estimate);
        Some((host.clone(), job))
    };
    DraftWave(vec![hosts.iter().filter_map(member).collect()], time)
}

fn job(fleet: &Fleet, test: Test, host: &Host, workspace: Workspace, wanted: Wanted) -> (Job, Duration) {
    let settings = &fleet.evidence.settings().storage;
    let (block, threads) = match test {
        Test::Dali => return dali(fleet, host, workspace, wanted),
        Test::StorageMetadata => {
            let job = MetadataJob { threads: settings.meta_threads, files: settings.meta_files, workspace };
            let time = metadata_time(&job);
            return (Job::Metadata(job), time);
        }
        Test::Storage125k => (125 * Bytes::KIB, settings.kib125_threads),
        Test::StorageIops => (4 * Bytes::KIB, settings.iops_threads),
        _ => (Bytes::MIB, settings.bw_threads),
    };
    let job = StorageJob { test, block: Bytes(block), threads, settings: settings.clone(), read_time: None, workspace };
    let passes = if job.lays_out_first() { 2.5 } else { 2.0 };
    // fio takes a while to start and to stop.
    (Job::Storage(job), (until_steady(settings.time, 0.2) + Duration::from_secs(1)).mul_f64(passes))
}

/// A whole team is seldom steady at the first moment that it may be, and uses a share of the time that is left.
fn until_steady(span: Span, share: f64) -> Duration {
    span.min + span.max.saturating_sub(span.min).mul_f64(share)
}

fn metadata_time(job: &MetadataJob) -> Duration {
    // The seconds that fio takes to start, and the operations that a node is taken to do each second.
    let (start, rate) = (0.5, 30e3);
    let each = start + job.entries() as f64 / rate;
    let round = Duration::from_secs_f64(each * MetadataJob::OPERATIONS.len() as f64);
    round * if round < MetadataJob::LONG_ROUND { MetadataJob::ROUNDS } else { 1 }
}

fn dali(fleet: &Fleet, host: &Host, workspace: Workspace, wanted: Wanted) -> (Job, Duration) {
    let settings = &fleet.evidence.settings().dali;
    let gpus: Vec<GpuRef> = fleet.gpus(host).into_iter().map(GpuRef::from).collect();
    let cores = fleet.evidence.inventory(host).map_or(1, |node| node.platform.cores.max(1));
    let threads = cores.checked_div(gpus.len() as u32).map_or(cores.min(64), |share| share.clamp(1, 8));
    let threads = settings.threads.unwrap_or(threads);
    let on_cpu = gpus.is_empty().then_some(threads);
    let mut job = DaliJob {
        gpus,
        data_sets: Vec::new(),
        images: settings.images(on_cpu),
        batch_small: settings.batch_small(on_cpu),
        batch_large: settings.batch_large(on_cpu),
        threads,
        time: settings.time,
        workspace,
    };
    job.data_sets = settings.data_sets.iter().copied().filter(|&set| wanted(&job.images(set).check)).collect();
    let time = Duration::from_secs_f64(dali_seconds(&job, cores.into()));
    (Job::Dali(job), time)
}

fn dali_seconds(job: &DaliJob, cores: f64) -> f64 {
    // Each second, the pixels that one core encodes or decodes, and the bytes that a node is taken to write.
    let (encoded, decoded, written) = (45e6, 100e6, 2e9);
    const START: f64 = 3.0;
    let images = f64::from(job.images) * job.gpus.len().max(1) as f64 / (job.workspace.others.len() + 1) as f64;
    // A size's files and records hold the same images.
    let sizes = BTreeSet::from_iter(job.data_sets.iter().map(|set| set.pixels()));
    let encoding = sizes.iter().sum::<usize>() as f64 * images / encoded / cores;
    let writing: f64 = job.data_sets.iter().map(|set| set.image_bytes() * images / written).sum();
    // Work that comes in whole batches steadies later than fio's.
    let (usual, most) = (until_steady(job.time, 0.5).as_secs_f64(), job.time.max.as_secs_f64());
    let pass = |set: &DataSet| {
        if !job.gpus.is_empty() {
            return START + usual;
        }
        // Three batches warm up, and it takes four more to see a steady rate.
        let size = if set.is_large() { job.batch_large } else { job.batch_small };
        let batch = f64::from(size) * set.pixels() as f64 / decoded / cores.min(job.threads.into());
        START + 3.0 * batch + (4.0 * batch).min((most / batch).ceil() * batch).max(usual)
    };
    encoding + writing + job.data_sets.iter().map(pass).sum::<f64>()
}
