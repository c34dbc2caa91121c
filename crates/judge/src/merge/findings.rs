//! Keeps findings true to their checks, when some of those are replaced or waived.

use std::collections::HashMap;

use shakedown_model::host::Host;
use shakedown_model::report::{Check, Finding};

use super::is_open;
use crate::sheet;

/// The checks of each cause on each host, by their device and without it.
fn by_cause<'a>(
    checks: impl Iterator<Item = &'a Check>,
) -> HashMap<(&'a str, &'a Host, Option<&'a str>), Vec<&'a Check>> {
    let mut found = HashMap::<_, Vec<_>>::new();
    for (check, cause) in checks.filter_map(|check| Some((check, check.cause.as_deref()?))) {
        for key in check.hosts.iter().flat_map(|host| [(cause, host, check.device.as_deref()), (cause, host, None)]) {
            found.entry(key).or_default().push(check);
        }
    }
    found
}

/// Takes out the findings, or those of a finding's hosts, that were about `gone` and are about nothing in `standing`.
/// One that stays, but quotes a figure that has gone, is made anew from a figure that stands.
pub(crate) fn take_findings_of(gone: &[Check], standing: &[Check], findings: &mut Vec<Finding>) -> Vec<Finding> {
    if gone.is_empty() {
        return Vec::new();
    }
    let (gone, standing) = (by_cause(gone.iter()), by_cause(standing.iter().filter(|check| is_open(check))));
    let (mut taken, mut renewed) = (Vec::new(), Vec::new());
    findings.retain_mut(|finding| {
        let is_quoted = |check: &&Check| check.value.is_some() && finding.message.contains(&format!("{} ", check.id));
        let (mut settled, mut left) = (Vec::new(), Vec::new());
        for host in &finding.hosts {
            let device =
                finding.device.as_deref().filter(|device| gone.contains_key(&(&*finding.cause, host, Some(*device))));
            let key = (&*finding.cause, host, device);
            match (gone.get(&key), standing.get(&key)) {
                (Some(_), None) => settled.push(host.clone()),
                (Some(gone), Some(standing)) if gone.iter().any(is_quoted) && !standing.iter().any(is_quoted) => {
                    let Finding { message, .. } = sheet::finding(&finding.cause, Vec::new(), &standing[0].note);
                    let hosts = standing[0].hosts.clone();
                    let anew = Finding { hosts, message, log: standing[0].log, ..finding.clone() };
                    renewed.extend((!renewed.contains(&anew)).then_some(anew));
                }
                _ => left.push(host.clone()),
            }
        }
        taken.extend((!settled.is_empty()).then(|| Finding { hosts: settled, ..finding.clone() }));
        let stays = finding.hosts.is_empty() || !left.is_empty();
        finding.hosts = left;
        stays
    });
    findings.extend(renewed);
    taken
}
