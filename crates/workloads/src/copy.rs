//! Copies between a GPU and the host, and between GPUs, with the data checked.

use std::time::{Duration, Instant};

use shakedown_gpu::{Card, Pattern, Region};
use shakedown_model::event::Figure;
use shakedown_model::job::{GpuJob, PeerCopyJob};
use shakedown_model::units::Bytes;

use crate::control::START_PATIENCE;
use crate::memory::require_intact;
use crate::meter::Meter;
use crate::{Control, Result};

const HOST_BYTES: usize = 128 << 20;
const PEER_BYTES: usize = 512 << 20;
const TIME: Duration = Duration::from_millis(80);
const DATA: Pattern = Pattern { seed: 1 << 60, random_bits: u64::MAX, fixed: 0 };

/// Repeats a copy, then checks that what was in `from` has reached `to`.
pub(crate) fn timed(
    from: Region,
    to: Region,
    phase: &str,
    control: &Control,
    copy: impl Fn() -> shakedown_gpu::Result<()>,
) -> Result<Figure> {
    from.write_pattern(DATA)?;
    to.set(0)?;
    to.card().finish()?;
    let figure = repeat(from, phase, control, copy)?;
    require_copied(to, phase).map(|()| figure)
}

fn repeat(
    size: Region,
    phase: &str,
    control: &Control,
    copy: impl Fn() -> shakedown_gpu::Result<()>,
) -> Result<Figure> {
    const AT_ONCE: usize = 4;
    size.card().finish()?;
    let (mut meter, start) = (Meter::new(), Instant::now());
    for batch in 1.. {
        control.progress(phase);
        (0..AT_ONCE).try_for_each(|_| copy())?;
        size.card().finish()?;
        meter.record(start.elapsed().as_secs_f64(), (batch * AT_ONCE * size.bytes()) as f64);
        if batch >= 4 && start.elapsed() >= TIME {
            break;
        }
    }
    Ok(Figure {
        note: format!("copies of {}, the last checked", Bytes(size.bytes() as u64).rounded()).into(),
        ..meter.figure("")
    })
}

fn require_copied(to: Region, phase: &str) -> Result<()> {
    to.replace_pattern(DATA, DATA)?;
    require_intact(to.card(), "wrong-values", phase)
}

/// Sends data to pinned host memory and fetches it back. A wrong result may stem from either direction.
pub(crate) fn with_host(job: &GpuJob, memory: Region, control: &Control) -> Result<()> {
    let region = memory.part(0..HOST_BYTES.min(memory.bytes()));
    let host = memory.card().allocate_pinned(region.bytes())?;
    region.write_pattern(DATA)?;
    let out = repeat(region, "copy to the host", control, || region.copy_to_host(&host))?;
    region.set(0)?;
    let back = repeat(region, "copy from the host", control, || region.copy_from_host(&host))?;
    let intact = require_copied(region, "copy to the host and back");
    for (check, figure) in [(GpuJob::TO_HOST, out), (GpuJob::TO_DEVICE, back)] {
        control.result(job.subject(check), intact.clone().map(|()| figure));
    }
    Ok(())
}

/// One pair at a time, since pairs share links.
pub(crate) fn run_peers(job: &PeerCopyJob, control: &Control) -> Result<()> {
    let mut cards = Vec::new();
    for (ordinal, gpu) in job.gpus.iter().enumerate() {
        control.progress_within("starting CUDA", START_PATIENCE);
        cards.push(Card::open(ordinal, gpu.sm)?);
    }
    for (from, to, subject) in job.pairs() {
        let phase = format!("copy {}", subject.device.as_deref().unwrap_or_default());
        control.progress(&phase);
        let (from, to) = (&cards[from], &cards[to]);
        let copy = || control.result(subject.clone(), between_cards(from, to, &phase, control));
        if from.with_peer(to, copy)?.is_none() {
            control.not_applicable(subject, "no peer access");
        }
    }
    Ok(())
}

pub fn between_cards(from: &Card, to: &Card, phase: &str, control: &Control) -> Result<Figure> {
    let (source, target) = (from.allocate(PEER_BYTES)?, to.allocate(PEER_BYTES)?);
    timed(source.all(), target.all(), phase, control, || source.all().copy_to(target.all()))
}
