//! Slow, sick and badly set up GPUs.

use shakedown_model::event::{Event, Outcome, Problem};
use shakedown_model::health::{Ecc, Feature, GpuWatch, NvLink, Remaps};
use shakedown_model::inventory::{Driver, Inventory, LoggedXid, PcieLink};
use shakedown_model::report::{Blame, Status};
use shakedown_model::settings::Test;

use crate::answer::Answer;
use crate::cluster::{Cluster, Scene};
use crate::faults::{EVERY_TURN, slow_gpu};
use crate::hardware::unrated;

fn one_node() -> Cluster {
    Cluster::new(1, 8, 0).tests(&[Test::Gemm])
}

#[test]
fn one_slow_gpu_of_eight_is_named_alone_after_a_second_measurement() {
    let run = one_node().fault(slow_gpu("n1", 5, EVERY_TURN)).run();
    run.shows("F", &["slow-gpu n1 gpu5"]);
    assert_eq!(run.steps().count(), 2);
}

#[test]
fn a_gpu_that_is_slow_once_is_a_warning_and_twice_of_three_times_intermittent() {
    one_node().fault(slow_gpu("n1", 5, &[0])).run().shows(".", &["slow-once n1 gpu5"]);
    one_node().fault(slow_gpu("n1", 5, &[0, 2])).run().shows("F", &["intermittent n1 gpu5"]);
}

#[test]
fn a_gpu_that_turns_slow_while_its_neighbour_is_measured_again_does_not_pass() {
    let run = one_node().fault(slow_gpu("n1", 5, &[0])).fault(slow_gpu("n1", 2, &[1, 2])).run();
    run.shows("F", &["intermittent n1 gpu2", "slow-once n1 gpu5"]);
}

#[test]
fn gpus_that_are_all_slow_fail_on_their_floor() {
    let run = one_node().fault(|_, answer| answer.scale("gpu.gemm.bf16", 0.7)).run();
    assert_eq!((run.nodes().as_str(), run.findings().len()), ("F", 8));
}

#[test]
fn an_unknown_model_is_held_to_its_peers_and_to_no_floor() {
    let unknown = |gpus| {
        let cluster = Cluster::new(1, gpus, 0).tests(&[Test::Gemm]).with(|cluster| unrated(&mut cluster.nodes[0]));
        cluster.fault(|_, answer| answer.scale("gpu.", 0.1))
    };
    assert_eq!(unknown(1).run().check("gpu.gemm.bf16").status, Status::Measured);
    unknown(8).run().shows(".", &[]);
    unknown(8).fault(slow_gpu("n1", 3, EVERY_TURN)).run().shows("F", &["slow-gpu n1 gpu3"]);
}

#[test]
fn a_gpu_with_slow_copies_to_all_others_is_named_and_not_its_pairs() {
    let run = one_node().fault(|_, answer| {
        for event in &mut answer.events {
            if let Event::Result { subject, outcome: Outcome::Figure(figure) } = event
                && subject.check == "gpu.copy.peer"
                && subject.device.as_ref().is_some_and(|pair| pair.contains("gpu4"))
            {
                figure.value /= 2.0;
            }
        }
    });
    run.run().shows("F", &["slow-copy n1 gpu4"]);
}

#[test]
fn a_bad_set_up_leaves_its_node_untested_and_blames_no_hardware() {
    type Change = fn(&mut Inventory);
    let cases: [(Change, &str); 5] = [
        (|node| node.gpus[1].mig = true, "mig-enabled n2 gpu1"),
        (|node| node.gpus[1].busy = true, "gpu-busy n2 gpu1"),
        (|node| node.platform.fabric_manager = Some(false), "fabric-manager-not-ready n2"),
        (|node| node.driver = Some(Driver { version: "470.82".to_owned() }), "driver-too-old n2"),
        (
            |node| {
                node.driver = Some(Driver { version: "550.54.15".to_owned() });
                node.gpus[0].name = "NVIDIA GH200".to_owned();
            },
            "driver-known-bad n2",
        ),
    ];
    for (change, finding) in cases {
        let run = Cluster::new(3, 2, 2).with(|cluster| change(&mut cluster.nodes[1])).run();
        assert_eq!((run.nodes().as_str(), run.findings()[0].as_str()), (".?.", finding));
        assert!(run.report.findings.iter().all(|finding| finding.blame == Blame::Setup));
    }
}

#[test]
fn what_the_driver_saw_decides_the_gpus_health() {
    fn ecc(corrected: u64, uncorrected: u64) -> Feature<Ecc> {
        Feature::Read(Ecc { enabled: true, corrected, uncorrected })
    }
    fn nvlink(active: u32, errors: u64, resent: u64) -> Feature<NvLink> {
        Feature::Read(NvLink { active, crc_errors: Some(errors), bad_packets: Some(resent), recoveries: Some(0) })
    }
    type Change = fn(&mut GpuWatch);
    let cases: [(Change, &str, &str); 18] = [
        (|gpu| gpu.slowdowns.software_thermal = 20, "F", "gpu-thermal"),
        (|gpu| gpu.slowdowns.hardware_thermal = 1, "F", "gpu-thermal"),
        (|gpu| gpu.slowdowns.hardware = 20, "F", "gpu-slowdown"),
        (|gpu| gpu.after.ecc = ecc(0, 1), "F", "ecc-uncorrected"),
        (|gpu| gpu.after.ecc = ecc(50_000, 0), "F", "ecc-corrected"),
        (|gpu| (gpu.before.ecc, gpu.after.ecc) = (ecc(0, 1), ecc(0, 1)), ".", "old-errors"),
        (|gpu| gpu.xids = Some(vec![45, 79]), "F", "xid-79"),
        (|gpu| gpu.xids = Some(vec![31]), "?", "xid-31"),
        (|gpu| gpu.after.remaps = Feature::Read(Remaps { pending: true, ..Remaps::default() }), "F", "row-remap"),
        (|gpu| gpu.after.remaps = Feature::Read(Remaps { failed: true, ..Remaps::default() }), "F", "row-remap-failed"),
        (|gpu| gpu.pcie_under_load = Some(PcieLink { generation: 5, width: 8 }), "F", "pcie-degraded"),
        (|gpu| gpu.after.pcie_replays = Feature::Read(500), "F", "pcie-replays"),
        (|gpu| (gpu.before.nvlink, gpu.after.nvlink) = (nvlink(17, 0, 0), nvlink(17, 0, 0)), "F", "nvlink-down"),
        (|gpu| gpu.after.nvlink = nvlink(18, 500_000, 0), "F", "nvlink-errors"),
        (|gpu| gpu.after.nvlink = nvlink(18, 0, 3), "F", "nvlink-errors"),
        (|gpu| (gpu.before.nvlink, gpu.after.nvlink) = (Feature::Absent, Feature::Absent), "F", "nvlink-down"),
        (|gpu| gpu.after.lost = true, "F", "gpu-lost"),
        (|gpu| gpu.after.ecc = Feature::Unread, "?", "counters-unread"),
    ];
    for (change, verdict, cause) in cases {
        let sick =
            one_node().fault(move |_, answer| answer.exit.gpus.iter_mut().filter(|gpu| gpu.gpu == 6).for_each(change));
        sick.run().shows(verdict, &[&format!("{cause} n1 gpu6")]);
    }
}

#[test]
fn a_link_that_degrades_after_the_first_job_fails() {
    let run = one_node().fault(|scene, answer| {
        if scene.task.job.gpus().len() > 1 {
            answer.exit.gpus[6].pcie_under_load = Some(PcieLink { generation: 1, width: 2 });
        }
    });
    run.run().shows("F", &["pcie-degraded n1 gpu6"]);
}

#[test]
fn a_model_without_a_rating_is_held_to_the_nvlinks_of_its_neighbours_and_to_its_lanes() {
    let with = |links: [u32; 4]| {
        Cluster::new(1, 4, 0).tests(&[Test::Gemm]).with(|cluster| {
            unrated(&mut cluster.nodes[0]);
            cluster.nodes[0].gpus.iter_mut().zip(links).for_each(|(gpu, links)| gpu.nvlinks = links);
        })
    };
    with([18, 17, 18, 18]).run().shows("F", &["nvlink-down n1 gpu1"]);
    let switch_down = Cluster::new(3, 4, 0).tests(&[Test::Gemm]).with(|cluster| {
        for (node, links) in cluster.nodes.iter_mut().zip([18, 14, 18]) {
            unrated(node);
            node.gpus.iter_mut().for_each(|gpu| gpu.nvlinks = links);
        }
    });
    assert_eq!(switch_down.run().nodes(), ".F.");
    with([4, 4, 0, 0]).run().shows(".", &[]);
    let narrow = |scene: &Scene, answer: &mut Answer| {
        if scene.on_gpu("n1", 0) {
            answer.exit.gpus[0].pcie_under_load = Some(PcieLink { generation: 5, width: 8 });
        }
    };
    with([18; 4]).fault(narrow).run().shows("F", &["pcie-degraded n1 gpu0"]);
    with([0; 4]).fault(narrow).run().shows(".", &["pcie-limited n1 gpu0"]);
}

#[test]
fn the_xid_of_a_process_that_ends_with_work_on_the_card_is_no_fault_of_the_card() {
    let killed = |test| {
        let cluster = Cluster::new(1, 1, 0).tests(&[test]);
        cluster.fault(|_, answer| answer.exit.gpus[0].xids = Some(vec![45])).run()
    };
    killed(Test::Dali).shows(".", &[]);
    killed(Test::Gemm).shows("?", &["xid-45 n1 gpu0"]);
}

#[test]
fn an_xid_from_before_the_run_is_only_a_warning() {
    let old = vec![LoggedXid { address: "0000:31:00".to_owned(), code: 79 }];
    one_node().with(|cluster| cluster.nodes[0].old_xids = Some(old)).run().shows(".", &["old-errors n1 gpu3"]);
}

#[test]
fn wrong_data_stands_whichever_measurement_shows_it() {
    for turn in 0..3 {
        let run = one_node().fault(slow_gpu("n1", 5, &[0])).fault(move |scene, answer| {
            if scene.on_gpu("n1", 2) && scene.turn == turn {
                answer.replace("gpu.gemm.bf16", Outcome::Problem(Problem::new("wrong-values", "one bit")));
            }
        });
        run.run().shows("F", &["wrong-values n1 gpu2", "slow-once n1 gpu5"]);
    }
}

#[test]
fn a_hung_job_is_named_with_its_device_and_precision() {
    let run = one_node().fault(|scene, answer| {
        if scene.on_gpu("n1", 3) {
            answer.hang("tf32 GEMM");
        }
    });
    let run = run.run();
    run.shows("?", &["job-hung n1 gpu3"]);
    run.says("tf32");
}

#[test]
fn a_stated_number_of_gpus_is_checked() {
    let stating = |gpus| Cluster::new(2, 4, 4).with(|cluster| cluster.settings.gpus = Some(gpus)).run();
    stating(8).shows("FF", &["gpu-missing n1,n2"]);
    let run = stating(2);
    run.shows("..", &["gpus-untested n1,n2"]);
    assert!(run.steps().flat_map(|step| step.tasks()).flat_map(|task| task.job.gpus()).all(|gpu| gpu.index < 2));
}

#[test]
fn a_gpu_that_the_driver_has_lost_is_missed_with_or_without_peers() {
    let lose = |cluster: &mut Cluster| drop(cluster.nodes[0].gpus.pop());
    Cluster::new(3, 4, 0).with(lose).run().shows("F..", &["gpu-missing n1"]);
    one_node().with(lose).run().shows("?", &["gpus-unseen n1"]);
}

#[test]
fn without_gpus_a_run_passes_only_if_none_is_expected() {
    Cluster::new(2, 0, 0).run().shows("??", &["no-gpu n1,n2"]);
    Cluster::new(2, 0, 0).with(|cluster| cluster.settings.gpus = Some(0)).run().shows("..", &[]);
}
