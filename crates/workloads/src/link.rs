//! One end of a link test: perftest on an RDMA port, or iperf3.

use std::net::TcpListener;
use std::time::{Duration, Instant};

use shakedown_logs::links;
use shakedown_model::event::Figure;
use shakedown_model::job::LinkJob;
use shakedown_model::units::Unit;

use crate::process::{self, Tool};
use crate::{Control, Result, unexplained};

const STREAMS: &str = "4";
const CONNECT: Duration = Duration::from_secs(5);

pub fn run(job: &LinkJob, control: &Control) -> Result<()> {
    if let Some(end) = &job.rdma {
        process::require_locked_memory()?;
        process::pin_to(&end.cpus);
    }
    let mut figures = Vec::new();
    for round in 0..=job.repeats {
        for sends in [job.sends_first, !job.sends_first] {
            control.progress("setting up");
            let server = (!sends).then(|| listen(job)).transpose()?;
            let port = control.meet(server.as_ref().map(|(_, port)| port.to_string()));
            // In a long load, other jobs compete for the processor.
            let slack = if job.repeats > 0 { CONNECT * 12 } else { CONNECT * 2 };
            control.progress_within(if sends { "sending" } else { "receiving" }, job.time + slack);
            if sends {
                let port = port.ok_or_else(|| unexplained("the other end", "named no port"))?;
                figures.push(send(job, &port, round == 0)?);
            }
            control.meet(None);
        }
    }
    figures.sort_by(|a, b| a.value.total_cmp(&b.value));
    let mut figure = figures[figures.len() / 2].clone();
    if job.repeats > 0 {
        let least = Unit::BytesPerSecond.of(figures[0].value);
        figure.note =
            format!("{}; the median of {} rounds, and the least was {least}", figure.note, figures.len()).into();
    }
    control.result(job.subject(), Ok(figure));
    Ok(())
}

fn start(job: &LinkJob, port: &str, sends: bool) -> Result<Tool> {
    let seconds = job.time.as_secs().max(1).to_string();
    let (address, peer) = (job.address.to_string(), job.peer.to_string());
    let owned = |words: &[&str]| words.iter().map(|&word| word.to_owned()).collect::<Vec<_>>();
    let Some(end) = &job.rdma else {
        let timeout = CONNECT.as_millis().to_string();
        let client = ["-c", &peer, "-t", &seconds, "-O", "1", "-P", STREAMS, "-Z", "-J", "--connect-timeout", &timeout];
        // Nobody reads the server's output, so reports of each second would fill its pipe in a long test.
        let role: &[&str] = if sends { &client } else { &["-s", "-1", "-i", "0"] };
        return Tool::run("iperf3", &owned(&[&["-B", &address, "-p", port], role].concat()));
    };
    let number = end.port.to_string();
    let mut arguments = owned(&["-d", &end.hca, "-i", &number, "-p", port, "-q", STREAMS, "-s", "1048576"]);
    arguments.extend(owned(&["-D", &seconds, "-F", "--report_gbits"]));
    arguments.extend(end.gid.map(|gid| format!("--gid-index={gid}")));
    arguments.extend(end.traffic_class.map(|class| format!("--tclass={class}")));
    arguments.extend(sends.then_some(peer));
    Tool::run("ib_write_bw", &arguments)
}

fn listen(job: &LinkJob) -> Result<(Tool, u16)> {
    let free = TcpListener::bind((job.address, 0)).and_then(|listener| listener.local_addr());
    let port = free.map_err(|error| unexplained(format!("listening on {}", job.address), error))?.port();
    let mut server = start(job, &port.to_string(), false)?;
    // A trial connection would use up a server that serves once, so the kernel's table is read instead.
    let local = format!(":{port:04X}");
    let is_listening = |row: &str| {
        let fields: Vec<&str> = row.split_whitespace().collect();
        matches!(fields[..], [_, address, _, "0A", ..] if address.ends_with(&local))
    };
    let begun = Instant::now();
    while begun.elapsed() < CONNECT * 2 {
        let tables = ["/proc/net/tcp", "/proc/net/tcp6"].map(|path| std::fs::read_to_string(path).unwrap_or_default());
        if tables.concat().lines().any(is_listening) {
            return Ok((server, port));
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    std::iter::from_fn(|| server.lines.next_within(Duration::ZERO).ok()).for_each(|line| eprintln!("{line}"));
    Err(unexplained("the server", "did not start listening"))
}

/// Unless `logged`, the output is kept only of a round that fails.
fn send(job: &LinkJob, port: &str, logged: bool) -> Result<Figure> {
    let mut client = start(job, port, true)?;
    let output =
        client.lines.by_ref().inspect(|line| _ = logged.then(|| eprintln!("{line}"))).collect::<Vec<_>>().join("\n");
    let status = client.wait()?;
    let (rate, how) = match job.rdma {
        Some(_) => (links::perftest(&output), "ib_write_bw, 4 queue pairs"),
        None => (links::iperf3(&output), "iperf3, 4 streams"),
    };
    if !logged && (rate.is_err() || !status.success()) {
        eprintln!("{output}");
    }
    let what = format!("sending to {}", job.peer);
    let rate = rate.map_err(|error| unexplained(&what, error))?;
    if status.success() { Ok(Figure::new(rate, how)) } else { Err(unexplained(what, status)) }
}
