//! What a retest repeats, what it replaces, and what it must not.

use std::time::Duration;

use shakedown_judge::compare::compare;
use shakedown_model::event::{Outcome, Problem};
use shakedown_model::host::fold;
use shakedown_model::inventory::StorageOrigin;
use shakedown_model::journal::{Entry, Record};
use shakedown_model::report::Verdict;
use shakedown_model::settings::Test;

use super::{Logs, disks, gpus};
use crate::answer::Answer;
use crate::cluster::{Cluster, Scene};
use crate::faults::{EVERY_TURN, frozen_rank, lost_node, no_traffic, slow_disk, slow_gpu, slow_traffic};
use crate::foreign::{define_custom, install_dcgm};

fn wrong_values(host: &'static str) -> impl Fn(&Scene, &mut Answer) {
    move |scene, answer| {
        if scene.on_gpu(host, 1) {
            answer.replace("gpu.gemm.bf16", Outcome::Problem(Problem::new("wrong-values", "one bit")));
        }
    }
}

fn no_room(host: &'static str) -> impl Fn(&Scene, &mut Answer) {
    move |scene, answer| {
        if scene.on(host) {
            answer.abort("no-space", "the disk is full");
        }
    }
}

/// Another GPU is in n2's second slot.
fn swapped(cluster: Cluster) -> Cluster {
    cluster.with(|cluster| {
        let gpu = &mut cluster.nodes[1].gpus[1];
        (gpu.uuid, gpu.serial) = ("GPU-new".to_owned(), Some("S-new".to_owned()));
    })
}

fn fabric() -> Cluster {
    gpus(5).tests(&[Test::Gemm, Test::Links, Test::Nccl])
}

#[test]
fn a_retest_repeats_only_what_failed_beside_good_partners_and_the_history_shows_it() {
    let both = || disks(8).tests(&[Test::CpuGemm, Test::StorageBandwidth]);
    let mut logs = Logs::of(both().fault(slow_disk("n2"))).retest(both);
    assert_eq!(logs.last(), "stg-bw on n[1-4]");
    logs.judged().shows("........", &[]);
    assert_eq!(logs.judged().history(), ["slow-storage n2 () pass"]);
    assert!(logs.repeats(None, None).unwrap().is_empty());
    assert!(shakedown_judge::report(&logs.runs[1]).run.retest && !logs.judged().report.run.retest);
}

#[test]
fn a_finding_that_a_retest_clears_in_part_quotes_the_figure_that_stands() {
    for (stands, cleared) in [("storage.bw.read", "storage.bw.write"), ("storage.bw.write", "storage.bw.read")] {
        let half_mended =
            || disks(3).fault(move |scene, answer| answer.scale(stands, if scene.on("n2") { 0.4 } else { 1.0 }));
        let run = Logs::of(disks(3).fault(slow_disk("n2"))).retest(half_mended).judged();
        run.shows(".F.", &["slow-storage n2", "slow-storage n2"]);
        assert!(run.report.findings.iter().all(|one| one.message.contains(stands) && !one.message.contains(cleared)));
    }
}

#[test]
fn a_later_run_that_is_no_retest_replaces_nothing() {
    assert_eq!(Logs::of(disks(3).fault(slow_disk("n2"))).and(disks(3)).judged().nodes(), ".F.");
    assert_eq!(Logs::of(gpus(3).fault(wrong_values("n2"))).and(swapped(gpus(3))).judged().nodes(), ".F.");
}

#[test]
fn a_slow_node_is_not_cleared_by_slow_partners_absent_partners_another_disk_or_a_cache() {
    let failed = || Logs::of(disks(3).fault(slow_disk("n2")));
    let all_slow = || disks(3).fault(|_, answer| answer.scale("storage.", 0.4));
    let alone = || disks(3).fault(slow_disk("n2")).fault(no_room("n1")).fault(no_room("n3"));
    let moved = || disks(3).with(|now| now.nodes[1].storage.as_mut().unwrap().as_mut().unwrap().path = "/other".into());
    let cached = || disks(3).fault(|_, answer| answer.figures("storage.", |figure| figure.indicative = true));
    let dead = || disks(3).fault(lost_node("n2", |_| true));
    for now in [&all_slow as &dyn Fn() -> Cluster, &alone, &moved, &cached, &dead] {
        let mut logs = failed().retest(now);
        assert_eq!(logs.judged().nodes(), ".F.");
        logs.retest(|| disks(3)).judged().shows("...", &[]);
    }
}

#[test]
fn slow_metadata_is_named_beside_peers_too_quick_to_time_and_is_cleared_by_becoming_one() {
    for (nodes, shared) in [(2, false), (4, false), (4, true)] {
        let with_n2_taking = |seconds: f64| {
            let cluster = Cluster::new(nodes, 1, 0).tests(&[Test::StorageMetadata]);
            let storage = &cluster.settings.storage;
            let entries = f64::from(storage.meta_threads * storage.meta_files);
            cluster.with(|cluster| cluster.shared_storage = shared).fault(move |scene, answer| {
                let seconds = if scene.on("n2") { seconds } else { 0.01 };
                answer.figures("storage.", |figure| {
                    (figure.value, figure.indicative) = (entries / seconds, seconds < 0.2)
                });
            })
        };
        with_n2_taking(0.3).run().shows(&"...."[..nodes], &[]);
        let mut logs = Logs::of(with_n2_taking(0.5));
        logs.judged().shows(&".F.."[..nodes], &["slow-storage n2"]);
        logs.retest(|| with_n2_taking(0.1)).judged().shows(&"...."[..nodes], &[]);
    }
}

#[test]
fn a_gpu_that_the_driver_does_not_see_is_cleared_only_once_it_is_back_and_tested() {
    let unseen = || gpus(1).with(|cluster| drop(cluster.nodes[0].gpus.pop()));
    let removed = || unseen().with(|cluster| cluster.nodes[0].platform.gpus_on_bus = 1);
    for now in [&unseen as &dyn Fn() -> Cluster, &removed] {
        let mut logs = Logs::of(unseen()).retest(now);
        logs.judged().shows("?", &["gpus-unseen n1"]);
        let run = logs.retest(|| gpus(1)).judged();
        run.shows(".", &[]);
        assert!(
            run.report
                .checks
                .iter()
                .any(|check| check.id == "gpu.gemm.bf16" && check.device.as_deref() == Some("gpu1"))
        );
    }
}

#[test]
fn a_retest_tests_a_gpu_that_has_come_back_to_the_bus() {
    let without = gpus(1).with(|cluster| (_, cluster.nodes[0].platform.gpus_on_bus) = (cluster.nodes[0].gpus.pop(), 1));
    let logs = Logs::of(without.fault(no_room("n1")));
    let run = logs.retest(|| gpus(1).fault(wrong_values("n1"))).judged();
    run.shows("F", &["wrong-values n1 gpu1"]);
}

#[test]
fn trouble_with_storage_is_not_cleared_once_every_node_has_lost_the_mount() {
    let on = |mount: &'static str, file_system: &'static str, origin| {
        disks(2).with(|cluster| {
            for node in &mut cluster.nodes {
                node.parallel_mounts = Vec::from_iter((mount == "/var").then(|| "/data".into()));
                let storage = node.storage.as_mut().unwrap().as_mut().unwrap();
                (storage.mount, storage.file_system, storage.origin) = (mount.into(), file_system.to_owned(), origin);
            }
        })
    };
    let (cast, scratch) = (StorageOrigin::Cast, StorageOrigin::Scratch);
    let full = || on("/data", "lustre", cast).fault(no_room("n1")).fault(no_room("n2"));
    let untested = || on("/var", "ext4", scratch);
    for (first, origin) in [(full(), cast), (full(), scratch), (untested(), cast), (untested(), scratch)] {
        let mut logs = Logs::of(first).retest(|| on("/", "ext4", origin));
        assert_eq!(logs.judged().nodes(), "??");
        logs.retest(|| on("/data", "lustre", cast)).judged().shows("..", &[]);
    }
}

#[test]
fn odd_nodes_are_not_cleared_by_being_the_majority_of_a_retest() {
    let with_kernel = |kernel: &'static str| {
        let cluster = disks(5).under(&["check: node.alike, limit: no warnings"]);
        cluster.with(|cluster| cluster.nodes[3..].iter_mut().for_each(|node| node.platform.kernel = kernel.to_owned()))
    };
    let without_partners = with_kernel("odd").fault(no_room("n1")).fault(no_room("n2")).fault(no_room("n3"));
    let mut logs = Logs::of(without_partners).retest_of(Some("n4,n5"), None, || with_kernel("odd"));
    assert_eq!(logs.judged().nodes(), "???FF");
    assert_eq!(logs.retest(|| disks(5)).judged().nodes(), ".....");
}

#[test]
fn a_missing_mount_is_not_cleared_by_a_retest_without_partners() {
    let with_n2_on = |mount: &'static str, file_system: &'static str| {
        // The line keeps the other nodes from passing, and so from being partners.
        disks(3).under(&["check: storage.bw.read, limit: 100 GB/s"]).with(|cluster| {
            cluster
                .nodes
                .iter_mut()
                .flat_map(|node| &mut node.storage)
                .flatten()
                .for_each(|one| one.origin = StorageOrigin::Given);
            let storage = cluster.nodes[1].storage.as_mut().unwrap().as_mut().unwrap();
            (storage.mount, storage.file_system) = (mount.into(), file_system.to_owned());
        })
    };
    let differs = |logs: &mut Logs| logs.judged().report.findings.iter().any(|found| found.cause == "storage-differs");
    let mut logs = Logs::of(with_n2_on("/", "ext4")).retest_of(Some("n2"), None, || with_n2_on("/", "ext4"));
    assert!(logs.last() == "stg-bw on n2" && differs(&mut logs));
    assert!(!differs(&mut logs.retest_of(Some("n2"), None, || with_n2_on("/data", "nfs"))));
}

#[test]
fn wrong_data_stands_against_a_passed_retest_until_a_repair_is_recorded() {
    let mut logs = Logs::of(gpus(3).fault(wrong_values("n2"))).retest(|| gpus(3));
    let run = logs.judged();
    run.shows(".F.", &["wrong-values n2 gpu1"]);
    assert!(run.report.notes.iter().any(|note| note.contains("retest --repair NOTE")));
    let run = logs.retest_of(None, Some("reseated"), || gpus(3)).judged();
    run.shows("...", &[]);
    assert_eq!(run.history(), ["wrong-values n2 (reseated) pass"]);
}

#[test]
fn a_repair_that_did_not_help_clears_nothing_and_does_not_excuse_the_next_failure() {
    let bad = || gpus(3).fault(wrong_values("n2"));
    let mut logs = Logs::of(bad()).retest_of(None, Some("reseated"), bad);
    assert_eq!(logs.judged().nodes(), ".F.");
    assert_eq!(logs.retest(|| gpus(3)).judged().nodes(), ".F.");
}

#[test]
fn a_changed_serial_is_a_repair_unless_the_gpu_only_moved_or_its_serial_is_unread() {
    let failed = || Logs::of(gpus(3).fault(wrong_values("n2")));
    let run = failed().retest(|| swapped(gpus(3))).judged();
    run.shows("...", &[]);
    assert_eq!(run.history(), ["wrong-values n2 (gpu1 changed from serial S-GPU-2-1 to S-new) pass"]);
    let moved = |node: usize| {
        gpus(3).with(|now| {
            let (bad, other) = (now.nodes[1].gpus[1].clone(), now.nodes[node].gpus[0].clone());
            (now.nodes[1].gpus[1].uuid, now.nodes[1].gpus[1].serial) = (other.uuid, other.serial);
            (now.nodes[node].gpus[0].uuid, now.nodes[node].gpus[0].serial) = (bad.uuid, bad.serial);
        })
    };
    let unread = || swapped(gpus(3)).with(|now| now.nodes[1].gpus[1].serial = None);
    for mut logs in [failed().retest(|| moved(1)), failed().retest(|| moved(2)), failed().retest(unread)] {
        assert_eq!(logs.verdict(), Verdict::Fail);
    }
}

#[test]
fn one_note_does_not_cover_the_hardware_errors_of_several_nodes() {
    let mut logs = Logs::of(gpus(4).fault(wrong_values("n2")).fault(wrong_values("n3")));
    assert!(logs.repeats(None, Some("reseated")).is_err() && logs.repeats(Some("n9"), None).is_err());
    let mut logs = logs.retest_of(Some("n2"), Some("reseated"), || gpus(4));
    assert_eq!(logs.judged().nodes(), "..F.");
    assert_eq!(logs.retest(|| gpus(4)).judged().nodes(), "..F.");
}

#[test]
fn a_gpu_that_took_anothers_place_inherits_none_of_its_passes() {
    let mut logs = Logs::of(fabric()).and(swapped(fabric()).tests(&[Test::CpuGemm]));
    logs.judged().shows(".?...", &["gpu-replaced n2"]);
    logs.retest(|| swapped(fabric())).judged().shows(".....", &[]);
    Logs::of(fabric()).and(swapped(fabric())).judged().shows(".....", &[]);
}

#[test]
fn a_node_that_was_set_aside_is_cleared_only_by_a_test_of_all_nodes_together() {
    let lines = ["check: nccl.all_reduce, scope: the cluster, limit: 90 GB/s"];
    let failed = || Logs::of(fabric().under(&lines).fault(slow_gpu("n2", 0, EVERY_TURN)));
    assert_eq!((failed().judged().statuses(), failed().judged().nodes()), ("not-run: fail".into(), ".F...".into()));
    let mut logs = failed().retest(|| fabric().with(|now| now.nodes[4].gpus[0].busy = true));
    assert_eq!((logs.judged().statuses(), logs.judged().nodes()), ("not-run: incomplete".into(), ".?...".into()));
    let mut logs = logs.retest(fabric);
    assert_eq!((logs.last(), logs.judged().statuses()), ("nccl on n[1-5]".into(), "pass: pass".into()));
}

#[test]
fn a_partner_is_not_cleared_and_answers_only_for_failures_of_its_own() {
    let two_bad = fabric().fault(slow_gpu("n2", 0, EVERY_TURN)).fault(slow_gpu("n4", 0, EVERY_TURN));
    let mut logs = Logs::of(two_bad).retest_of(Some("n2"), None, fabric);
    assert_eq!((logs.last(), logs.judged().nodes()), ("gemm,nccl on n[1-5]".into(), "...F.".into()));

    let failed = || Logs::of(gpus(3).fault(slow_gpu("n2", 0, EVERY_TURN)));
    failed().retest(|| gpus(3).with(|now| now.nodes[0].gpus[0].busy = true)).judged().shows("...", &[]);
    let mut died = failed().retest(|| gpus(3).fault(lost_node("n1", |_| true)));
    assert_eq!(died.judged().nodes(), "?..");
    died.retest(|| gpus(3)).judged().shows("...", &[]);
    failed().retest(|| gpus(3).fault(wrong_values("n1"))).judged().shows("F..", &["wrong-values n1 gpu1"]);
    let faster = || disks(3).fault(|scene, answer| answer.scale("storage.", if scene.on("n2") { 2.0 } else { 1.0 }));
    Logs::of(disks(3).fault(slow_disk("n2"))).retest(faster).judged().shows("...", &[]);
}

#[test]
fn a_hang_of_all_nodes_together_is_not_cleared_by_a_retest_of_a_few() {
    let nccl = || gpus(6).tests(&[Test::Nccl]);
    let hanging = || nccl().fault(no_traffic(|scene| scene.is_full_test() && scene.team.len() == 6));
    let mut logs = Logs::of(hanging()).retest_of(Some("n2"), None, hanging).retest(hanging);
    assert_eq!((logs.last(), logs.verdict()), ("nccl on n[1-6]".into(), Verdict::Incomplete));
    logs.retest(nccl).judged().shows("......", &[]);
}

#[test]
fn a_slow_port_and_a_slow_path_are_cleared_only_by_measuring_them_again() {
    let links = || gpus(6).tests(&[Test::Links]).with(|cluster| cluster.settings.network.all_pairs = true);
    let port = || links().fault(slow_traffic(|scene| scene.crosses("n3") && scene.uses_port("mlx5_1:1")));
    let path = || links().fault(slow_traffic(|scene| scene.crosses("n1") && scene.crosses("n4")));
    for (bad, nodes) in [(&port as &dyn Fn() -> Cluster, "..F..."), (&path, "?..?..")] {
        let mut logs = Logs::of(bad()).retest(bad);
        assert_eq!((logs.verdict(), logs.judged().nodes()), (Verdict::Fail, nodes.to_owned()));
        logs.retest(links).judged().shows("......", &[]);
    }
}

#[test]
fn a_lost_node_a_missing_gpu_and_a_run_cut_short_get_all_that_they_missed() {
    let lost = Logs::of(fabric().fault(lost_node("n3", |_| true)));
    lost.retest(fabric).judged().shows(".....", &[]);

    let short = fabric().with(|cluster| drop(cluster.nodes[2].gpus.pop()));
    let mut logs = Logs::of(short).retest(fabric);
    assert_eq!(logs.judged().nodes(), "..F..");
    logs.retest_of(None, Some("reseated"), fabric).judged().shows(".....", &[]);

    let mut entries: Vec<Entry> = Vec::new();
    let two = || disks(2).tests(&[Test::CpuGemm, Test::StorageBandwidth]);
    let header = two().play_all(&|_| Duration::ZERO, &mut |entry| entries.push(entry.clone())).header;
    let second_step = entries.iter().rposition(|entry| matches!(entry.record, Record::Step(_))).unwrap();
    for (kept, again) in [(1, "cpu-gemm,stg-bw on n[1-2]"), (second_step, "stg-bw on n[1-2]")] {
        let mut evidence = shakedown_judge::Evidence::new(header.clone(), Default::default());
        entries[..kept].iter().for_each(|entry| evidence.add(entry.clone()));
        let mut logs = Logs { runs: vec![evidence], given: None }.retest(two);
        let run = logs.judged();
        assert_eq!(
            (logs.last().as_str(), run.report.verdict, run.report.run.interrupted),
            (again, Verdict::Pass, false)
        );
    }
}

#[test]
fn each_run_is_retested_with_its_own_settings_and_a_retest_needs_its_run() {
    let threads = |count| disks(3).fault(slow_disk("n2")).with(|cluster| cluster.settings.storage.bw_threads = count);
    let mut logs = Logs::of(threads(4)).and(threads(64)).retest(|| disks(3));
    assert_eq!(Vec::from_iter(logs.runs.iter().map(|run| run.settings().storage.bw_threads)), [4, 64, 4, 64]);
    assert_eq!(logs.verdict(), Verdict::Pass);
    logs.runs.pop();
    assert_eq!(logs.verdict(), Verdict::Fail);
    logs.runs.drain(..2);
    assert_eq!(logs.verdict(), Verdict::Incomplete);
}

#[test]
fn a_retest_gathers_the_evidence_that_lines_lack_each_under_its_conditions() {
    let [few, many] = [4, 64].map(|threads| format!("check: storage.bw.read, limit: 1 GB/s, threads: {threads}"));
    let mut logs = Logs::of(disks(2).under(&["hosts: n[1-3]", &few, &many, "check: cpu.gemm, limit: pass"]));
    assert_eq!(logs.judged().statuses(), "not-run not-run not-run: incomplete");
    assert_eq!(logs.retest(|| disks(3)).judged().statuses(), "pass pass pass: pass");
}

#[test]
fn a_missed_total_and_an_old_driver_are_cleared_by_a_retest_that_meets_them() {
    let lines = ["check: storage.bw.read.total, limit: 9 GB/s", "check: node.driver.version, limit: 580"];
    let old =
        disks(5).fault(slow_disk("n2")).with(|old| old.nodes[1].driver.as_mut().unwrap().version = "570.1".into());
    let mut logs = Logs::of(old).by(&lines);
    assert_eq!(logs.judged().statuses(), "fail fail: fail");
    let mut logs = logs.retest_of(Some("n2"), None, || disks(5));
    assert_eq!((logs.last(), logs.judged().statuses()), ("stg-bw on n[1-5]".into(), "pass pass: pass".into()));
}

#[test]
fn a_comparison_shows_what_got_worse_and_what_was_not_measured_again() {
    let old = gpus(2).run().report;
    assert_eq!(compare(&old, &old, 0.05).verdict(), Verdict::Pass);
    let aged = swapped(gpus(2)).fault(|_, answer| answer.scale("gpu.gemm.fp64", 0.9)).run().report;
    let changes = compare(&old, &aged, 0.05);
    assert_eq!(Vec::from_iter(changes.worse.iter().map(|change| change.new.id.as_str())), ["gpu.gemm.fp64"; 4]);
    assert_eq!((&*changes.differences[0].new, fold(&changes.differences[0].hosts)), ("S-new", "n2".to_owned()));
    assert_eq!(
        [(&aged, &old, 0.05), (&old, &aged, 0.15)].map(|(a, b, by)| compare(a, b, by).verdict()),
        [Verdict::Pass; 2]
    );
    assert_eq!(compare(&old, &gpus(2).fault(wrong_values("n1")).run().report, 0.05).verdict(), Verdict::Fail);
    assert_eq!(compare(&old, &gpus(2).on("n1").run().report, 0.05).verdict(), Verdict::Incomplete);
    assert_eq!(compare(&old, &disks(2).run().report, 0.05).verdict(), Verdict::Incomplete);
}

#[test]
fn figures_too_short_to_go_by_do_not_show_that_nothing_got_worse() {
    let cached = |check: &'static str| {
        disks(2).fault(move |_, answer| answer.figures(check, |figure| figure.indicative = true)).run().report
    };
    assert_eq!(compare(&cached("storage."), &cached("storage."), 0.05).verdict(), Verdict::Incomplete);
    assert_eq!(compare(&disks(2).run().report, &cached("storage.bw.read"), 0.05).verdict(), Verdict::Incomplete);
}

#[test]
fn a_new_gpu_inherits_neither_dcgms_pass_nor_the_figures_of_the_users_own_test() {
    for (test, line) in [(Test::Dcgm, "dcgm.diag, limit: 1"), (Test::Custom, "custom.hpl, limit: pass")] {
        let first =
            || gpus(3).tests(&[test]).with(|all| install_dcgm(all, 3)).with(|all| define_custom(all, "cluster"));
        let later = swapped(gpus(3)).tests(&[Test::Gemm]);
        let mut logs = Logs::of(first()).and(later).by(&[&format!("check: {line}")]);
        assert_eq!(logs.judged().statuses(), "not-run: incomplete");
        assert_eq!(logs.retest(|| swapped(first())).judged().statuses(), "pass: pass");
    }
}

#[test]
fn a_merge_names_the_run_only_in_notes_that_say_something() {
    let report = Logs::of(gpus(2)).and(gpus(2)).judged().report;
    assert!(report.checks.iter().any(|check| check.note.starts_with("Run r2: ")));
    assert!(report.checks.iter().all(|check| !check.note.ends_with(": ")));
}

#[test]
fn no_order_of_runs_and_retests_passes_while_a_fault_stays_and_retests_pass_once_it_is_mended() {
    let sound = || gpus(4).tests(&[Test::Gemm, Test::Links, Test::Nccl, Test::StorageBandwidth]);
    let lines = ["check: nccl.all_reduce.cluster, limit: 90 GB/s", "check: storage.bw.read.total, limit: 7 GB/s"];
    let faults: [fn(Cluster) -> Cluster; 7] = [
        |cluster| cluster.fault(slow_disk("n2")),
        |cluster| cluster.fault(wrong_values("n2")),
        |cluster| cluster.fault(slow_gpu("n2", 0, EVERY_TURN)),
        |cluster| cluster.fault(frozen_rank("n2")),
        |cluster| cluster.fault(no_traffic(|scene| scene.crosses("n2"))),
        |cluster| cluster.fault(slow_traffic(|scene| scene.is_full_test() && scene.team.len() == 4)),
        |cluster| {
            cluster.fault(|scene, answer| answer.exit.gpus.iter_mut().for_each(|gpu| gpu.after.lost = scene.on("n2")))
        },
    ];
    let mut dice = fastrand::Rng::with_seed(1);
    for (number, fault) in faults.into_iter().enumerate() {
        let first = fault(sound());
        let mut logs = Logs::of(if dice.bool() { first.under(&lines) } else { first });
        for _ in 0..3 {
            let (hosts, note) = (dice.choice([Some("n1"), Some("n2"), None]).unwrap(), dice.bool().then_some("mended"));
            logs = match dice.u8(..4) {
                0 => logs.and(fault(sound()).on("n1,n3")),
                _ => logs.retest_of(hosts, note, || fault(sound())),
            };
            assert_ne!(logs.verdict(), Verdict::Pass, "fault {number}");
        }
        let run = logs.retest_of(Some("n2"), Some("mended"), sound).retest(sound).judged();
        assert_eq!((run.report.verdict, run.findings()), (Verdict::Pass, Vec::new()), "fault {number}");
    }
}
