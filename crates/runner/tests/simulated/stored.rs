//! Writes a simulated run's journal, as large as a real one's, for the benchmarks.
//!
//!     SIMULATE_LOGS=logs SIMULATE_NODES=1024 [SIMULATE_DURATION=72h] [SIMULATE_FAULTS=0] \
//!         cargo test --release -p shakedown-runner --test simulated -- --ignored --nocapture write_a_journal

use std::io::{BufWriter, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use shakedown_model::event::{Outcome, Problem};
use shakedown_model::journal::Record;
use shakedown_model::layers::Layers;
use shakedown_model::plan::Load;
use shakedown_model::settings::Test;
use shakedown_runner::journal::{FILE, add_line};

use crate::answer::Answer;
use crate::cluster::{Cluster, Scene};
use crate::faults::{EVERY_TURN, lost_node, slow_gpu, slow_traffic};
use crate::hardware::detail;

fn variable(name: &str) -> Option<String> {
    std::env::var(format!("SIMULATE_{name}")).ok()
}

fn with_faults(cluster: Cluster) -> Cluster {
    let wrong_data = |scene: &Scene, answer: &mut Answer| {
        if scene.on_gpu("n5", 6) {
            answer.replace("gpu.gemm.fp16", Outcome::Problem(Problem::new("wrong-values", "simulated: one bit")));
        }
    };
    let drift = |scene: &Scene, answer: &mut Answer| {
        if scene.on_gpu("n13", 1) && scene.stage.load == Some(Load::Compute) {
            answer.scale("gpu.gemm.bf16", 1.08 - 0.016 * f64::from(scene.stage.iteration - 2));
        }
    };
    cluster
        .fault(slow_gpu("n2", 3, EVERY_TURN))
        .fault(wrong_data)
        .fault(slow_traffic(|scene| scene.crosses("n7") && scene.uses_port("mlx5_2:1")))
        .fault(lost_node("n11", |scene| scene.stage.test == Test::StorageIops))
        .fault(drift)
}

#[test]
#[ignore = "it writes the benchmarks' input"]
fn write_a_journal() {
    let logs = PathBuf::from(variable("LOGS").expect("SIMULATE_LOGS names the folder to write to"));
    let nodes = variable("NODES").map_or(16, |count| count.parse().unwrap());
    let suite = if variable("DURATION").is_some() { "burn-in" } else { "standard" };
    let mut layers = Layers::built_in(suite).unwrap();
    layers.set("SIMULATE_DURATION", "burn_in.duration", variable("DURATION")).unwrap();
    let mut cluster =
        Cluster::new(nodes, 8, 8).fault(|scene, answer| answer.add_bulk(&scene.task.job, scene.task.id.0.into()));
    (cluster.settings, cluster.header.suite) =
        (layers.settings().unwrap(), format!("{suite} (simulated, not measured)"));
    cluster.nodes.iter_mut().enumerate().for_each(|(number, node)| detail(number, node));
    if variable("FAULTS").is_none_or(|wanted| wanted != "0") {
        cluster = with_faults(cluster);
    }

    let folder = logs.join(&cluster.header.run);
    std::fs::create_dir_all(&folder).unwrap();
    let mut file = BufWriter::new(std::fs::File::create_new(folder.join(FILE)).unwrap());
    // Between a step's record and the record before it, the controller does nothing but decide on that step.
    let (mut last, mut slowest) = (Instant::now(), (Duration::ZERO, String::new()));
    cluster.play_all(&|_| Duration::ZERO, &mut |entry| {
        if let Record::Step(step) = &entry.record {
            slowest = std::mem::take(&mut slowest).max((last.elapsed(), step.title.clone()));
        }
        let mut line = Vec::new();
        add_line(&mut line, entry);
        file.write_all(&line).unwrap();
        last = Instant::now();
    });
    file.flush().unwrap();
    println!("{}: the slowest step to decide on took {:.2?} ({})", folder.display(), slowest.0, slowest.1);
}
