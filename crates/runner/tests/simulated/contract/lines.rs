//! How lines are judged, and the ways in which one might pass without evidence.

use std::time::{Duration, Instant};

use shakedown_judge::merge::Import;
use shakedown_model::event::{Event, Outcome, Problem, Subject};
use shakedown_model::health::{Ecc, Feature, NvLink};
use shakedown_model::host::{Host, fold};
use shakedown_model::report::{Check, Status};
use shakedown_model::settings::{Collective, Test};
use shakedown_model::units::{LinkRate, Unit};

use super::{Logs, disks, gpus, viewed};
use crate::answer::Answer;
use crate::cluster::{Cluster, Scene};
use crate::faults::{EVERY_TURN, lost_node, slow_disk, slow_gpu};
use crate::foreign::install_dcgm;
use crate::hardware::unrated;

const WAIVER: &str = "waiver: {by: Buyer, date: 2027-01-02, reason: discount";

fn all_gpus_at(factor: f64) -> impl Fn(&Scene, &mut Answer) {
    move |_, answer| answer.scale("gpu.gemm.bf16", factor)
}

fn fabric(nodes: usize) -> Cluster {
    gpus(nodes).tests(&[Test::Links, Test::Nccl])
}

#[test]
fn the_default_checklist_passes_a_sound_cluster_and_not_one_without_gpus() {
    let default = shakedown_model::checklist::Checklist::parse("default", shakedown_model::checklist::DEFAULT).ok();
    let run = Cluster::new(2, 2, 2).with(|cluster| cluster.header.checklist = default.clone()).run();
    run.shows("..", &[]);
    let run =
        Cluster::new(2, 0, 0).with(|cluster| (cluster.header.checklist, cluster.settings.gpus) = (default, Some(0)));
    assert_eq!(run.run().nodes(), "??");
}

#[test]
fn a_checklists_floor_replaces_the_ratings_and_peers_still_apply() {
    let lax = ["check: gpu.gemm.bf16, limit: 300 TFLOP/s"];
    assert_eq!(gpus(2).fault(all_gpus_at(0.7)).run().nodes(), "FF");
    assert_eq!(gpus(2).under(&lax).fault(all_gpus_at(0.7)).run().statuses(), "pass: pass");
    assert_eq!(Logs::of(gpus(2).fault(all_gpus_at(0.7))).by(&lax).judged().statuses(), "pass: pass");
    gpus(2).under(&lax).fault(slow_gpu("n2", 1, EVERY_TURN)).run().shows(".F", &["slow-gpu n2 gpu1"]);
}

#[test]
fn a_figure_under_a_checklists_floor_is_measured_again_before_it_fails() {
    let strict = ["check: gpu.gemm.bf16, limit: 640 TFLOP/s"];
    let dip = |turns: &'static [usize]| {
        move |scene: &Scene, answer: &mut Answer| {
            if scene.on_gpu("n2", 0) && turns.contains(&scene.turn) {
                answer.scale("gpu.gemm.bf16", 0.955);
            }
        }
    };
    let run = gpus(2).under(&strict).fault(dip(EVERY_TURN)).run();
    run.shows(".F", &["slow-gpu n2 gpu0"]);
    run.says("checklist line 1");
    assert_eq!((run.steps().count(), fold(&run.line(1).hosts)), (2, "n2".to_owned()));
    let mut once = Logs::of(gpus(2).under(&strict).fault(dip(&[0])));
    assert_eq!(once.judged().statuses(), "warn: pass");
    assert_eq!(once.by(&[strict[0], "check: node.gpus, limit: 2"]).judged().statuses(), "warn pass: pass");
}

#[test]
fn a_stored_run_is_held_to_lines_that_it_never_knew() {
    let judged = |line| Logs::of(fabric(3).tests(&[Test::Gemm, Test::Links, Test::Nccl])).by(&[line]).judged();
    judged("check: gpu.gemm.bf16, limit: 700 TFLOP/s").shows("FFF", &["missed-checklist n1,n2,n3"]);
    judged("check: link.rdma, limit: 399Gb/s").shows("FFF", &["missed-checklist n1,n2,n3"]);
    judged("check: nccl.all_reduce.cluster, limit: 99 GB/s").shows("???", &["missed-checklist n1,n2,n3"]);
    judged("check: storage.bw.read, limit: 1 GB/s").shows("???", &["not-covered n1,n2,n3"]);
}

#[test]
fn floors_between_nodes_are_measured_again_too() {
    let run = fabric(2).under(&["check: nccl.all_reduce, scope: the cluster, limit: 99 GB/s"]).run();
    run.shows("??", &["slow-collective n1,n2"]);
    run.says(", then ");
    let some = fabric(2).under(&["hosts: n[1-3]", "check: nccl.all_reduce.cluster, limit: 99 GB/s"]).run();
    assert_eq!((some.statuses(), some.nodes()), ("not-run: incomplete".into(), "..?".into()));
    let slower = |_: &Scene, answer: &mut Answer| answer.scale("link.rdma", 0.8);
    assert_eq!(fabric(3).under(&["check: link.rdma, limit: 35 GB/s"]).fault(slower).run().statuses(), "pass: pass");
}

#[test]
fn a_total_and_any_collective_over_any_network_are_measured_again_before_they_fail() {
    let dip = |turns: &'static [usize]| {
        move |scene: &Scene, answer: &mut Answer| answer.scale("", if turns.contains(&scene.turn) { 0.5 } else { 1.0 })
    };
    let total = || disks(2).under(&["check: storage.bw.read.total, limit: 3 GB/s"]);
    let gather = || {
        let sockets =
            disks(2).tests(&[Test::Nccl]).with(|all| all.settings.nccl.collectives = vec![Collective::AllGather]);
        sockets.under(&["check: nccl.all_gather.cluster, limit: 1.5 GB/s"])
    };
    for (cluster, cause) in [(&total as &dyn Fn() -> Cluster, "slow-storage"), (&gather, "slow-collective")] {
        assert_eq!(cluster().fault(dip(&[0])).run().statuses(), "warn: pass");
        cluster().fault(dip(EVERY_TURN)).run().shows("??", &[&format!("{cause} n1,n2")]);
        cluster().fault(dip(&[0, 2])).run().shows("??", &["intermittent n1,n2"]);
    }
}

#[test]
fn a_share_of_rated_is_of_what_the_part_can_do_and_unknown_parts_get_no_limit() {
    let line = ["check: gpu.gemm.bf16, limit: 60% of rated"];
    assert_eq!(gpus(1).under(&line).run().line(1).limit_source, "checklist: 593 TFLOP/s");
    assert_eq!(gpus(1).under(&line).with(|one| unrated(&mut one.nodes[0])).run().statuses(), "not-run: incomplete");
    let halved = |cluster: &mut Cluster| {
        cluster
            .nodes
            .iter_mut()
            .flat_map(|node| &mut node.ports)
            .for_each(|port| port.rate = LinkRate { megabits: 200_000 });
    };
    let links = || fabric(3).tests(&[Test::Links]).with(halved).fault(|_, answer| answer.scale("link.", 0.5));
    assert_eq!(links().run().nodes(), "...");
    assert_eq!(links().under(&["check: link.rdma, limit: 90% of rated"]).run().statuses(), "fail: fail");
}

#[test]
fn a_line_on_peers_names_the_part_and_is_not_met_by_one_that_has_none() {
    let line = ["check: gpu.gemm.bf16, limit: within 3% of peers"];
    let behind =
        |scene: &Scene, answer: &mut Answer| all_gpus_at(if scene.on_gpu("n1", 1) { 0.95 } else { 1.0 })(scene, answer);
    gpus(2).under(&line).fault(behind).run().shows("F.", &["slow-gpu n1 gpu1"]);
    Logs::of(gpus(2).fault(behind)).by(&line).judged().shows("F.", &["missed-checklist n1 gpu1"]);
    let capped = gpus(2).under(&line).with(|cluster| cluster.nodes[1].gpus[0].power_limit_watts = Some(300)).run();
    assert_eq!(
        (capped.nodes(), capped.line(1).note.split(';').next().unwrap()),
        (".?".into(), "the part has no peers")
    );
}

#[test]
fn the_inventory_is_held_to_counts_models_and_versions() {
    let lines = [
        "check: node.count, limit: 3",
        "check: node.gpu.model, limit: H100",
        "check: node.driver.version, limit: 570 or later",
        "check: node.port.rate, limit: 400Gb/s",
        "check: node.port.count, limit: 2",
    ];
    assert_eq!(gpus(3).under(&lines).run().statuses(), "pass pass pass pass pass: pass");
    assert_eq!(gpus(2).under(&lines).run().statuses(), "fail pass pass pass pass: fail");
    let run = gpus(3).under(&lines).with(|cluster| {
        cluster.nodes[0].gpus[1].name = "NVIDIA H800".to_owned();
        cluster.nodes[1].driver.as_mut().unwrap().version = "565.57.01".to_owned();
        cluster.nodes[2].ports[0].active = false;
    });
    let run = run.run();
    assert_eq!(run.statuses(), "pass fail fail fail fail: fail");
    assert_eq!([2, 3].map(|line| run.line(line).value.clone().unwrap()), ["NVIDIA H800", "565.57.01"]);
}

#[test]
fn an_unread_fact_counts_only_if_a_line_asks_for_it() {
    let unread = || gpus(1).with(|cluster| cluster.nodes[0].old_xids = None);
    assert_eq!(unread().under(&["check: gpu.health, limit: pass"]).run().statuses(), "pass: pass");
    for line in
        ["check: gpu.health.xid.old, limit: 0", "check: node.acs.bridges, limit: 0", "check: node.gpu.vbios, limit: 96"]
    {
        assert_eq!(unread().under(&[line]).run().statuses(), "not-run: incomplete", "{line}");
    }
}

#[test]
fn no_errors_means_none_and_is_not_shown_by_a_card_that_does_not_count_them() {
    let with_ecc = |ecc: Ecc| {
        let run = gpus(1).under(&["check: gpu.health.ecc.corrected, limit: 0"]);
        run.fault(move |_, answer| answer.exit.gpus[0].after.ecc = Feature::Read(ecc)).run().statuses()
    };
    assert_eq!(with_ecc(Ecc { enabled: true, ..Ecc::default() }), "pass: pass");
    assert_eq!(with_ecc(Ecc { enabled: true, corrected: 1, ..Ecc::default() }), "fail: fail");
    assert_eq!(with_ecc(Ecc::default()), "not-run: incomplete");
}

#[test]
fn nvlink_errors_include_bad_packets_and_need_no_count_of_crc_errors() {
    let counted = |crc_errors: Option<u64>, bad_packets: u64| {
        let links = move |bad| NvLink { active: 18, crc_errors, bad_packets: Some(bad), recoveries: Some(0) };
        let run = gpus(1).under(&["check: gpu.health.nvlink.errors, limit: 0"]).fault(move |_, answer| {
            for watch in &mut answer.exit.gpus {
                (watch.before.nvlink, watch.after.nvlink) =
                    (Feature::Read(links(0)), Feature::Read(links(bad_packets)));
            }
        });
        run.run().line(1).status
    };
    assert_eq!([counted(None, 0), counted(None, 1), counted(Some(0), 1)], [Status::Pass, Status::Fail, Status::Fail]);
}

#[test]
fn a_run_on_part_of_the_gpus_ports_or_nodes_does_not_meet_a_line_on_all() {
    let one_gpu = |cluster: &mut Cluster| cluster.settings.gpus = Some(1);
    assert_eq!(gpus(2).under(&["check: gpu.gemm, limit: pass"]).with(one_gpu).run().nodes(), "??");
    let across = ["check: nccl.all_reduce.cluster, limit: 1 GB/s"];
    assert_eq!(fabric(2).under(&across).with(one_gpu).run().statuses(), "not-run: incomplete");
    let one_port = |cluster: &mut Cluster| cluster.settings.network.hcas = vec!["mlx5_0".to_owned()];
    for line in ["check: link.rdma, limit: 40 GB/s", "check: link, limit: measured"] {
        assert_eq!(fabric(2).under(&[line]).with(one_port).run().nodes(), "??");
    }
    let ingest = disks(1).tests(&[Test::Dali]).under(&["check: dali, limit: measured"]);
    assert_eq!(ingest.with(|on_cpu| on_cpu.settings.gpus = Some(0)).run().statuses(), "not-run: incomplete");
    let sockets = disks(2).tests(&[Test::Links]).under(&["check: link, scope: each node, limit: measured"]);
    assert_eq!(sockets.run().nodes(), "..");
    disks(2).under(&["hosts: n[1-3]", "check: storage.bw, limit: pass"]).run().shows("..?", &["not-covered n3"]);
    assert_eq!(fabric(2).tests(&[Test::Nccl]).under(&["check: link, limit: measured"]).run().nodes(), "??");
    let lost = disks(3).under(&["check: storage.bw.read, limit: 1 GB/s"]).fault(lost_node("n2", |_| true)).run();
    assert_eq!((lost.statuses(), lost.nodes()), ("error: incomplete".into(), ".?.".into()));
}

#[test]
fn a_cluster_line_takes_one_run_on_exactly_the_contracted_nodes() {
    let total = "check: storage.bw.read, scope: the cluster, limit: 3 GB/s";
    let mut halves = Logs::of(disks(4).on("n1,n2")).and(disks(4).on("n3,n4")).by(&[total]);
    assert_eq!((halves.judged().statuses(), halves.judged().nodes()), ("not-run: incomplete".into(), "....".into()));
    assert_eq!(halves.retest(|| disks(4)).judged().statuses(), "pass: pass");
    assert_eq!(disks(4).under(&["hosts: n1", total]).run().statuses(), "not-run: incomplete");
    assert_eq!(disks(1).under(&[total]).run().statuses(), "fail: fail");
}

#[test]
fn a_line_with_a_path_or_threads_is_met_only_by_a_run_that_used_them() {
    let judged = |keys: &str, cluster: Cluster| {
        cluster.under(&[&format!("check: storage.bw.read, limit: 1 GB/s, {keys}")]).run().statuses()
    };
    assert_eq!(judged("path: /data/, threads: 16", disks(2)), "pass: pass");
    assert_eq!(judged("path: /lustre", disks(2)), "not-run: incomplete");
    assert_eq!(judged("threads: 8", disks(2)), "not-run: incomplete");
    let overridden = disks(2).with(|cluster| cluster.settings.storage.extra_flags = vec!["--numjobs=64".to_owned()]);
    assert_eq!(judged("threads: 16", overridden), "not-run: incomplete");
    let halved =
        disks(2).fault(|_, answer| answer.events.push(Event::Warning(Problem::new("storage-stalled-once", ""))));
    assert_eq!(judged("threads: 16", halved), "not-run: incomplete");
    let ingest = |batch| {
        disks(1).tests(&[Test::Dali]).under(&[&format!("check: dali.gpu.800x600.jpg, limit: 1k img/s, batch: {batch}")])
    };
    assert_eq!([512, 256].map(|batch| ingest(batch).run().statuses()), ["pass: pass", "not-run: incomplete"]);
    let on_cpu = |stated| {
        let cluster = Cluster::new(1, 0, 0).tests(&[Test::Dali]);
        let cluster =
            cluster.with(|cluster| (cluster.settings.gpus, cluster.settings.dali.batch_small) = (Some(0), stated));
        cluster.under(&["check: dali.cpu.800x600.jpg, limit: 1k img/s, batch: 512"]).run().statuses()
    };
    assert_eq!([Some(512), None].map(on_cpu), ["pass: pass", "not-run: incomplete"]);
}

#[test]
fn neither_a_figure_from_a_cache_nor_a_feature_that_is_absent_nor_no_limit_meets_a_line() {
    let cached = disks(2).fault(|_, answer| answer.figures("storage.bw.read", |figure| figure.indicative = true));
    let lines = ["check: storage.bw.read, limit: 1 GB/s", "check: storage.bw.read.total, limit: 1 GB/s"];
    assert_eq!(cached.under(&lines).run().statuses(), "not-run not-run: incomplete");
    let old = gpus(1).with(|cluster| cluster.nodes[0].gpus[0].sm = 80);
    assert_eq!(old.under(&["check: gpu.gemm.fp8, limit: 1 TFLOPS"]).run().statuses(), "not-run: incomplete");
    let lines = ["check: storage.bw.read, limit: pass", "check: storage.bw.read, limit: measured"];
    assert_eq!(disks(1).under(&lines).run().statuses(), "not-run measured: incomplete");
}

#[test]
fn a_group_does_not_pass_on_its_data_alone() {
    let lines = ["check: storage.bw, limit: pass"];
    assert_eq!(disks(1).under(&lines).run().statuses(), "not-run: incomplete");
    assert_eq!(disks(2).under(&lines).run().statuses(), "pass: pass");
    let cached = disks(2).fault(|_, answer| answer.figures("storage.bw.read", |figure| figure.indicative = true));
    assert_eq!(cached.under(&lines).run().statuses(), "not-run: incomplete");
}

#[test]
fn a_level_of_dcgm_is_not_met_if_a_test_failed_or_was_skipped_or_a_gpu_left_out() {
    let level = || gpus(2).tests(&[Test::Dcgm]).with(|all| install_dcgm(all, 2)).under(&["check: dcgm.diag, limit: 1"]);
    assert_eq!(level().run().statuses(), "pass: pass");
    for (cause, expected) in [("test-skipped", "error: incomplete"), ("gpu-memory-error", "fail: fail")] {
        let run = level().fault(move |scene, answer| {
            let subject = Subject::new("dcgm.memory", Some("gpu1".to_owned()));
            let result = Event::Result { subject, outcome: Outcome::Problem(Problem::new(cause, "")) };
            answer.events.extend(scene.on("n2").then_some(result));
        });
        let run = run.run();
        assert_eq!((run.statuses(), fold(&run.line(1).hosts)), (expected.into(), "n2".into()));
    }
    assert_eq!(level().with(|all| all.settings.gpus = Some(1)).run().statuses(), "not-run: incomplete");
}

#[test]
fn a_warning_fails_only_a_line_that_allows_none() {
    let capped = gpus(1).with(|cluster| cluster.nodes[0].gpus[0].power_limit_watts = Some(500));
    let lines = [
        "check: gpu.health, limit: no warnings",
        "check: node.gpu, limit: pass",
        "check: node.gpu, limit: no warnings",
    ];
    assert_eq!(capped.under(&lines).run().statuses(), "pass warn fail: fail");
}

#[test]
fn a_floor_that_is_met_many_times_over_is_questioned() {
    let doubted = |line| gpus(1).under(&[line]).run().report.notes.iter().any(|note| note.contains("Is the unit"));
    assert!(doubted("check: gpu.copy.h2d, limit: 50 Gb/s") && !doubted("check: gpu.copy.h2d, limit: 50 GB/s"));
}

#[test]
fn a_manual_line_keeps_the_run_incomplete_until_it_is_ticked() {
    let judged =
        |keys: &str| disks(1).under(&["check: storage.bw.verify, limit: pass", &format!("check: manual{keys}")]).run();
    assert_eq!((judged("").statuses(), judged("").nodes()), ("pass not-run: incomplete".into(), ".".into()));
    assert_eq!(judged(", ticked: {by: Buyer, date: 2027-01-02}").statuses(), "pass pass: pass");
    assert_eq!(judged(&format!(", {WAIVER}}}")).statuses(), "pass waived: pass");
}

#[test]
fn a_waiver_excuses_its_own_line_on_its_own_hosts() {
    let slow = || disks(5).fault(slow_disk("n2")).fault(slow_disk("n4"));
    let judged = |hosts: &str, others: &[&str]| {
        let waived = format!("check: storage.bw, limit: pass, {WAIVER}{hosts}}}");
        slow().under(&[&[&*waived], others].concat()).run()
    };
    let run = judged("", &[]);
    assert_eq!((run.statuses(), run.nodes()), ("waived: pass".into(), ".....".into()));
    assert!(run.report.findings.iter().all(|finding| finding.status == Status::Warn));
    let run = judged(", hosts: n2", &[]);
    assert_eq!((run.statuses(), run.nodes()), ("fail: fail".into(), "...F.".into()));
    assert_eq!(judged("", &["check: storage.bw.read, limit: 1 GB/s"]).statuses(), "fail fail: fail");
    assert_eq!(
        slow().under(&[&format!("check: storage.bw.read, limit: 1 GB/s, {WAIVER}}}")]).run().statuses(),
        "waived: fail"
    );
    assert_eq!(
        disks(2).under(&[&format!("check: storage.bw, limit: pass, {WAIVER}}}")]).run().statuses(),
        "pass: pass"
    );
}

#[test]
fn a_waiver_excuses_neither_wrong_data_nor_an_error_and_a_gap_only_if_it_says_so() {
    let line = format!("check: gpu.gemm.bf16, limit: 600 TFLOPS, {WAIVER}, untested: true}}");
    for (cause, expected) in [("wrong-values", "fail: fail"), ("cuda-error", "error: incomplete")] {
        let broken = move |_: &Scene, answer: &mut Answer| {
            answer.replace("gpu.gemm.bf16", Outcome::Problem(Problem::new(cause, "")))
        };
        assert_eq!(gpus(1).under(&[&line]).fault(broken).run().statuses(), expected);
    }
    assert_eq!(disks(1).under(&[&line]).run().statuses(), "waived: pass");
    assert_eq!(disks(1).under(&[&line.replace("true", "false")]).run().statuses(), "not-run: incomplete");
}

#[test]
fn a_waiver_for_some_untested_nodes_excuses_those() {
    let line = format!("check: gpu.gemm.bf16, limit: 600 TFLOPS, {WAIVER}, untested: true, hosts: n2}}");
    let run = disks(3).under(&[&line]).run();
    run.shows("?.?", &["not-covered n1,n3"]);
    assert_eq!(run.statuses(), "not-run: incomplete");
}

#[test]
fn a_later_run_under_a_laxer_checklist_does_not_undo_a_stricter_one() {
    let [strict, lax] = ["3", "1"].map(|rate| format!("check: storage.bw.read, limit: {rate} GB/s"));
    let mut logs = Logs::of(disks(2).under(&[&strict])).and(disks(2).under(&[&lax])).and(disks(2));
    assert!(logs.judged().statuses().ends_with("fail: fail"));
    assert_eq!(logs.by(&[&lax]).judged().statuses(), "pass: pass");
    let elsewhere = disks(3).tests(&[Test::CpuGemm]).under(&[&lax]);
    assert_eq!(Logs::of(elsewhere).and(disks(2).under(&["hosts: n[1-2]", &lax])).judged().nodes(), "..?");
}

fn log_of(tool: &str, named: &[&str], stated: &[&str], status: Status) -> Import {
    let hosts = |names: &[&str]| Vec::from_iter(names.iter().map(|name| Host::from(*name)));
    let id = if named.is_empty() { "nccl.all_reduce.unplaced" } else { "nccl.all_reduce.cluster" };
    let check = Check::new(Subject::new(id, None), hosts(named), status, "").with_value(Unit::BytesPerSecond.of(95e9));
    let (path, tool) = ("their.log".to_owned(), tool.to_owned());
    Import { path, tool, named: hosts(named), stated: hosts(stated), checks: vec![check], findings: Vec::new() }
}

#[test]
fn an_imported_log_serves_only_the_lines_that_name_its_tool_on_the_nodes_that_it_ran_on() {
    let line = "check: nccl.all_reduce.cluster, limit: 90 GB/s";
    let lines = [line, &format!("{line}, tool: nccl-tests")];
    assert_eq!(fabric(3).under(&lines).run().statuses(), "pass not-run: incomplete");
    let mut logs = Logs::of(disks(3)).by(&lines);
    let mut judged = |import| logs.merge(vec![import]).map(|merged| viewed(merged.report).statuses());
    let all = ["n1", "n2", "n3"];
    for (import, second) in [
        (log_of("nccl-tests+nccl", &["n1.site", "n2.site", "n3.site"], &[], Status::Measured), "pass: incomplete"),
        (log_of("nccl-tests", &[], &all, Status::Measured), "pass: incomplete"),
        (log_of("nccl-tests", &["a", "b", "n1"], &all, Status::Measured), "pass: incomplete"),
        (log_of("nccl-tests", &all, &[], Status::Fail), "fail: fail"),
        (log_of("nccl-tests", &[], &[], Status::Measured), "not-run: incomplete"),
        (log_of("nccl-tests", &all[..2], &[], Status::Measured), "not-run: incomplete"),
        (log_of("fio", &all, &[], Status::Measured), "not-run: incomplete"),
    ] {
        assert_eq!(judged(import), Ok(format!("not-run {second}")));
    }
    assert!(judged(log_of("nccl-tests", &all[..2], &all, Status::Measured)).is_err());
    assert!(judged(log_of("nccl-tests", &["x", "y", "z"], &[], Status::Measured)).is_err());
}

#[test]
#[ignore = "a benchmark: cargo test --release -p shakedown-runner --test simulated judging_1024 -- --ignored --nocapture"]
fn judging_1024_nodes_by_the_example_checklist() {
    let text = include_str!("../../../../../examples/h100-checklist.yaml").replace("hosts: gpu[001-064]", "");
    let checklist = shakedown_model::checklist::Checklist::parse("h100", &text).ok();
    for nodes in [256, 1024] {
        let cluster = Cluster::new(nodes, 8, 8).with(|cluster| cluster.header.checklist = checklist.clone());
        let mut logs = Logs::of(cluster.fault(slow_gpu("n7", 3, EVERY_TURN)));
        let time = |work: &mut dyn FnMut()| -> Duration {
            let start = Instant::now();
            work();
            start.elapsed()
        };
        let own = time(&mut || assert!(shakedown_judge::report(&logs.runs[0]).contract.is_some()));
        let merged = time(&mut || assert!(logs.judged().report.contract.is_some()));
        logs.runs[0].header.checklist = None;
        logs.runs[0].amended = None;
        let without = time(&mut || assert!(shakedown_judge::report(&logs.runs[0]).contract.is_none()));
        println!(
            "{nodes} nodes: judged in {own:.2?}, in a merge in {merged:.2?}, without a checklist in {without:.2?}"
        );
    }
}
