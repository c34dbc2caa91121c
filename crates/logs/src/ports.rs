//! The state of RDMA ports, from `ibstat` and `ibdev2netdev`.

use std::sync::LazyLock;

use regex::Regex;
use shakedown_model::report::{Check, Status};

use crate::notes::{Notes, Sign};
use crate::printed::{self, pattern};
use crate::reader::Reader;

pub const IBSTAT: &str = r"CA:? '\w+'|Physical state: ";
pub const IBDEV2NETDEV: &str = r" port +\d+ .*==> +\S+ +\(| ==> +\S+ +\((?:Up|Down)\)";
pub const CHECK: &str = "node.port";

const MOST_PORTS: usize = 256;

static FIELD: LazyLock<Regex> = LazyLock::new(|| {
    let names = "Number of ports|State|Physical state|Rate|Link layer";
    pattern(&format!(
        r"CA:? '(?<hca>[!-&(-~]{{1,64}})'|Port (?<port>[0-9]{{1,3}}):|(?<name>{names}): (?<value>[!-~]{{1,32}})"
    ))
});
static MAPPING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?:[0-9a-f:.]{12} +)?([!-~]{1,64}) +(?:\(.*? )?(?:port +([0-9]{1,3}) +)?(?:\(([A-Z]{1,16}) *\) +)?",
        r"==> +([!-~]{1,64}) +\(([A-Za-z]{1,16})\)"
    ))
});

#[derive(Default)]
struct Port {
    name: String,
    line: u64,
    /// What is wrong with it.
    trouble: Option<String>,
    /// A port that is down shows a rate too, which means nothing.
    gigabits: Option<f64>,
}

/// A port may be left uncabled on purpose, so one that is down is a fault only where fewer are up than were stated.
fn judge(ports: &[Port], notes: &mut Notes) {
    let least = notes.fabric.link_rate.map_or(0.0, |rate| f64::from(rate.megabits) / 1e3);
    let up = || ports.iter().filter(|port| port.trouble.is_none());
    let fit = up().filter(|port| port.gigabits.is_none_or(|rate| rate >= least)).count();
    let down = notes.fabric.nics.map_or(Status::Error, |nics| if fit < nics { Status::Fail } else { Status::Warn });
    let lacks_rates = notes.fabric.link_rate.is_some() && up().any(|port| port.gigabits.is_none());
    if lacks_rates {
        notes.remark("The list shows no rates, so it is no proof of --link-rate; ibstat shows them.");
    }
    for port in ports {
        let (status, note) = port.trouble.clone().map_or((Status::Pass, String::new()), |trouble| (down, trouble));
        if port.trouble.is_some() {
            notes.add(Sign::new("ib-port-down", &note).on(port.name.clone()).at(port.line).with_status(down));
        }
        if lacks_rates && status < Status::Error {
            continue;
        }
        let cause = port.trouble.as_ref().map(|_| "ib-port-down".into());
        notes.completed(Check { note: note.into(), cause, ..notes.check(CHECK, Some(port.name.clone()), status) });
    }
    let active = up().count();
    notes.count("ports_active", active);
    notes.count("ports_down", ports.len() - active);
    match notes.fabric.nics {
        Some(nics) if ports.len() < nics => {
            notes.add(Sign::new("hca-missing", &format!("{} of {nics} ports are listed", ports.len())));
        }
        Some(nics) if fit < nics && fit < active => {
            let detail = format!("{fit} of {nics} ports run at {least} Gb/s");
            notes.add(Sign::new("port-rate", &detail).with_status(Status::Fail));
        }
        None if fit < active => {
            let detail = format!("{fit} of {active} active ports run at {least} Gb/s; if some need not, give --nics");
            notes.add(Sign::new("port-rate", &detail).with_status(Status::Error));
        }
        None if active < ports.len() => notes.remark("If some ports are unused, give --nics, the number in use."),
        _ => {}
    }
}

#[derive(Default)]
pub struct Ibstat {
    hca: String,
    ports: Vec<Port>,
    /// Ports that the last HCA announced, and whose last line has not come yet.
    awaited: usize,
    port: Option<Port>,
    state: Option<String>,
}

impl Reader for Ibstat {
    fn line(&mut self, text: &str, notes: &mut Notes) {
        for found in FIELD.captures_iter(text) {
            if let Some(hca) = found.name("hca") {
                self.end_hca(notes);
                // The same name again opens the next node's list.
                let prefix = format!("{}:", hca.as_str());
                if self.ports.len() >= MOST_PORTS || self.ports.iter().any(|port| port.name.starts_with(&prefix)) {
                    judge(&std::mem::take(&mut self.ports), notes);
                }
                (self.hca, self.awaited) = (hca.as_str().to_owned(), 1);
            } else if let Some(number) = found.name("port") {
                self.end_port(notes);
                let name = format!("{}:{}", self.hca, number.as_str());
                self.port = Some(Port { name, line: notes.line, ..Port::default() });
            } else {
                self.field(&found["name"], &found["value"], notes.line);
            }
        }
    }

    fn finish(&mut self, notes: &mut Notes) {
        self.end_hca(notes);
        if !self.ports.is_empty() {
            judge(&self.ports, notes);
        }
    }

    fn held(&self) -> usize {
        self.ports.len() * 256
    }
}

impl Ibstat {
    fn field(&mut self, name: &str, value: &str, line: u64) {
        if name == "Number of ports" {
            self.awaited = value.parse().unwrap_or(1);
            return;
        }
        let port = self.port.get_or_insert_with(|| Port { name: self.hca.clone(), line, ..Port::default() });
        match name {
            "State" => {
                (port.line, self.state) = (line, Some(value.to_owned()));
                port.trouble = (value != "Active").then(|| format!("its state is {value}"));
            }
            "Physical state" => port.trouble.iter_mut().for_each(|trouble| {
                *trouble = printed::excerpt(&format!("{trouble}, and physically {value}"));
            }),
            "Rate" => port.gigabits = printed::number(value),
            // "Link layer" is a port's last line.
            _ => self.awaited = self.awaited.saturating_sub(1),
        }
    }

    fn end_port(&mut self, notes: &mut Notes) {
        match (self.port.take(), self.state.take()) {
            (Some(port), Some(_)) if self.ports.len() < 2 * MOST_PORTS => self.ports.push(port),
            (Some(port), _) => notes.add(Sign::new("no-result", "a port has no state").at(port.line)),
            _ => {}
        }
    }

    fn end_hca(&mut self, notes: &mut Notes) {
        self.end_port(notes);
        if std::mem::take(&mut self.awaited) > 0 {
            notes.add(Sign::new("no-result", &format!("the entry of {} breaks off", self.hca)));
        }
    }
}

#[derive(Default)]
pub struct Ibdev2netdev {
    ports: Vec<Port>,
    is_cut: bool,
}

impl Reader for Ibdev2netdev {
    fn line(&mut self, text: &str, notes: &mut Notes) {
        let rest = &text[MAPPING.find_iter(text).last().map_or(0, |found| found.end())..];
        self.is_cut = rest.trim_start().starts_with("mlx") || rest.contains("==>");
        for found in MAPPING.captures_iter(text) {
            let name = format!("{}:{}", &found[1], found.get(2).map_or("1", |port| port.as_str()));
            let (interface, state) = (&found[4], &found[5]);
            // A partition or a VLAN is a further interface of the same port.
            if interface.contains('.') && self.ports.last().is_some_and(|last| last.name == name) {
                continue;
            }
            if self.ports.len() >= MOST_PORTS || self.ports.first().is_some_and(|first| first.name == name) {
                judge(&std::mem::take(&mut self.ports), notes);
            }
            // Only -v shows the port's own state.
            let trouble = match found.get(3).map(|port| port.as_str()) {
                Some("ACTIVE") => None,
                Some(port) => Some(format!("its state is {port}")),
                None if state == "Up" => None,
                None => Some(format!("{interface} is {state}, which may be only its IP interface; ibstat tells")),
            };
            self.ports.push(Port { name, line: notes.line, trouble, gigabits: None });
        }
    }

    fn finish(&mut self, notes: &mut Notes) {
        if self.is_cut {
            notes.add(Sign::new("no-result", "the list breaks off"));
        }
        if !self.ports.is_empty() {
            judge(&self.ports, notes);
        }
    }

    fn held(&self) -> usize {
        self.ports.len() * 256
    }
}
