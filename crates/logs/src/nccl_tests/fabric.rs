//! How a run's bus bandwidth compares with the fabric: the one that the user states, or the common ones.

use shakedown_model::explanation::OF_FABRIC;
use shakedown_model::units::{Bytes, LinkRate, Unit, counted};

use super::{Peak, Run};
use crate::notes::{Notes, Sign};

const COMMON_NICS: [usize; 4] = [8, 4, 2, 1];
const COMMON_GIGABITS: [u32; 6] = [10, 25, 100, 200, 400, 800];
/// The shares of a fabric's rate that are seen on one that works.
const FITTING: std::ops::RangeInclusive<f64> = 0.80..=1.02;

pub fn compare(run: &Run, collective: &str, peak: Peak, notes: &mut Notes) {
    let (nodes, rate) = (run.nodes(), peak.bytes_per_second());
    let place = if nodes == 0 { String::new() } else { format!(" on {}", counted(nodes, "node")) };
    let reached = format!("{collective}{place} reached {}", Unit::BytesPerSecond.of(rate));
    let comparison = match notes.fabric.nics.zip(notes.fabric.link_rate) {
        _ if nodes == 1 => "Within one node, that says nothing of the fabric.".to_owned(),
        _ if run.is_split => "The ranks ran in groups, so that is one group's share of the fabric.".to_owned(),
        Some((nics, link)) => stated(run, collective, rate, (nics, link), notes),
        None if run.hosts.len() < 2 => format!("If that crossed a network, it {}", common(rate)),
        None => format!("That {}", common(rate)),
    };
    let mut remark = format!("Line {}: {reached}. {comparison}", run.first_line);
    if run.table.largest_bytes < Bytes::GIB {
        remark += " Rates level off only from 1 GiB on; run with -e 8G to see the top.";
    }
    notes.remark(remark);
}

fn stated(run: &Run, collective: &str, rate: f64, (nics, link): (usize, LinkRate), notes: &mut Notes) -> String {
    // Each GPU sends through one port.
    let used = run.ranks.checked_div(run.nodes()).map_or(nics, |gpus| gpus.clamp(1, nics.max(1)));
    let capacity = link.bytes_per_second() * used as f64;
    let share = format!("{:.0}% of {used} x {link} = {}", rate / capacity * 100.0, Unit::BytesPerSecond.of(capacity));
    let floor = format!("{:.0}%", OF_FABRIC * 100.0);
    let is_held = collective == "all_reduce" && run.table.largest_bytes >= Bytes::GIB;
    let fallen = run.table.at_largest.map(Peak::bytes_per_second).filter(|last| *last < capacity * OF_FABRIC);
    if let Some(last) = fallen.filter(|_| is_held && rate >= capacity * OF_FABRIC) {
        let fall = format!("at {} it fell to {:.0}%", Bytes(run.table.largest_bytes), last / capacity * 100.0);
        notes.add(Sign::new("slow-collective", &format!("{fall}, where {floor} is expected")).at(run.first_line));
        format!("That is {share}, but {fall}.")
    } else if rate > capacity {
        format!("That is {share}: trees, sums in the switch or NVLink took part. NCCL_ALGO=Ring shows the ports alone.")
    } else if rate >= capacity * OF_FABRIC {
        format!("That is {share}, and {floor} is expected.")
    } else if !is_held {
        format!("That is {share}. Only all_reduce of 1 GiB or more is held to {floor}.")
    } else {
        notes.add(Sign::new("slow-collective", &format!("{share}, where {floor} is expected")).at(run.first_line));
        format!("That is {share}.")
    }
}

fn common(rate: f64) -> String {
    let links = COMMON_GIGABITS.map(|gigabits| LinkRate { megabits: gigabits * 1000 });
    let fabrics = COMMON_NICS.iter().flat_map(|&nics| links.map(|link| (nics, link)));
    // Nodes do not have several slow ports.
    let built = fabrics.filter(|(nics, link)| *nics == 1 || link.megabits >= 100_000);
    let shares = built.map(|(nics, link)| (rate / link.bytes_per_second() / nics as f64, format!("{nics} x {link}")));
    let named = |(share, name): (f64, String)| format!("{name} ({:.0}%)", share * 100.0);
    let fitting = Vec::from_iter(shares.clone().filter(|(share, _)| FITTING.contains(share)).map(named));
    let nearest = shares.filter(|(share, _)| *share < 1.0).min_by(|a, b| b.0.total_cmp(&a.0));
    let fit = match nearest {
        _ if !fitting.is_empty() => format!("fits nodes with {}.", fitting.join(" or ")),
        Some(nearest) => format!("fills no common fabric; the next above it is {}.", named(nearest)),
        None => "is more than any common fabric carries.".to_owned(),
    };
    format!("{fit} Give --nics and --link-rate to hold it to yours.")
}
