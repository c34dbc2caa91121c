//! `parse-results`, through the real binary. The journals were recorded from real runs on two test nodes.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

const JOURNAL: &str = include_str!("results/two-nodes.jsonl");
const RECORDED_ID: &str = "20270102-152705-2ab175";
const NCCL: &str = "nccl_iteration_1_gpus_2_systems_2_version_6_3_1.log";
const FIO: &str = "stg_iops_iteration_1_threads_8_systems_2_version_6_3_1.log";

/// A scratch folder that holds `logs`.
struct Site(tempfile::TempDir);

fn beside_crate(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

impl Site {
    fn empty() -> Self {
        let site = Self(tempfile::tempdir().unwrap());
        fs::create_dir(site.path("logs")).unwrap();
        site
    }

    fn copy_of(folder: &Path) -> Self {
        let site = Self::empty();
        for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
            fs::write(site.path("logs").join(entry.file_name()), fs::read(entry.path()).unwrap()).unwrap();
        }
        site
    }

    fn bobber() -> Self {
        Self::copy_of(&beside_crate("../logs/tests/bobber"))
    }

    fn with_run(self, id: &str, journal: &str) -> Self {
        self.write(&format!("logs/{id}/journal.jsonl"), &journal.replace(RECORDED_ID, id));
        self
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    #[track_caller]
    fn expect(&self, code: i32, arguments: &str) -> String {
        self.call(code, &format!("parse-results {arguments}"))
    }

    #[track_caller]
    fn call(&self, code: i32, arguments: &str) -> String {
        let mut command = Command::new(env!("CARGO_BIN_EXE_shakedown"));
        let output = command.current_dir(&self.0).args(arguments.split(' ')).output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.code(), Some(code), "{text}");
        text
    }

    #[track_caller]
    fn compare(&self, code: i32, systems: &str) -> String {
        self.write("limits.yaml", &format!("systems: {{{systems}}}"));
        self.expect(code, "--custom-baseline limits.yaml logs")
    }
}

fn checklist(site: &Site, keys: &str) {
    site.write("c.yaml", &format!("lines:\n- {{ref: A, text: words, {keys}}}\n"));
}

fn row(output: &str, label: &str) -> Vec<String> {
    let line = output.lines().find(|line| line.contains(label)).unwrap_or_else(|| panic!("no {label} in {output}"));
    line.split(['│', '┆']).map(str::trim).filter(|cell| !cell.is_empty()).skip(1).map(str::to_owned).collect()
}

#[test]
fn a_log_that_is_only_there_compressed_is_not_passed_over() {
    let site = Site::bobber();
    site.write("logs/nccl_iteration_1_gpus_2_systems_2_version_6_3_1.log.gz", "");
    site.expect(0, "logs");
    site.write("logs/nccl_iteration_2_gpus_2_systems_2_version_6_3_1.log.tar.gz", "");
    assert!(site.expect(11, "logs").contains("unpacked"));
}

#[test]
fn a_real_folder_of_bobbers_gives_its_true_figures_and_meets_the_baseline_that_bobber_wrote() {
    let sample = beside_crate("../../../shared/samples/bobber-run");
    if !sample.is_dir() {
        return eprintln!("skipped: {} is absent", sample.display());
    }
    let site = Site::copy_of(&sample);
    let output = site.expect(0, "--custom-baseline logs/baseline.yaml logs");
    assert_eq!(row(&output, "FIO Read (GB/s)"), ["2.916", "2.791", "0.96X"]);
    assert_eq!(row(&output, "FIO Write (GB/s)"), ["4.411", "4.582", "1.04X"]);
    assert_eq!(row(&output, "FIO Read (k IOPS)"), ["33.597", "50.722", "1.51X"]);
    assert_eq!(row(&output, "FIO Write (k IOPS)"), ["39.637", "52.117", "1.31X"]);
    assert_eq!(row(&output, "NCCL"), ["-", "1.810", "N/A"]);
}

#[test]
fn tests_that_never_ran_are_not_shown_as_zero() {
    let site = Site::bobber();
    assert!(!site.expect(0, "--json-filename out.json logs").contains("125K"));
    let system = &site.json("out.json")["systems"]["2"];
    assert_eq!(system["bandwidth"]["read"], Value::Null);
    assert_eq!(system["nccl"], json!({"max_bus_bw": 30.0, "max_bus_bytes": 1 << 30, "max_bus_bw_units": "GB/s"}));
    assert_eq!(system["iops"]["parameters"]["read"]["blocksize"], 4096);
    assert_eq!(system["dali"]["800x600 tfrecord"]["average images/second"], 7000.0);
    assert!(!site.read("logs/baseline.yaml").contains("bandwidth"));
}

#[test]
fn scale_is_fitted_to_the_node_counts_that_ran() {
    let site = Site::empty();
    for (nodes, rate) in [(1, 1000), (2, 2000), (10, 10_000)] {
        let log = format!(
            "SUMMARY rate:\nOperation Max Min Mean Std Dev\nFile stat : 0 0 {rate} 0\n-- finished at noon --\n"
        );
        site.write(&format!("logs/stg_meta_iteration_1_systems_{nodes}_version_6_3_1.log"), &log);
    }
    assert_eq!(row(&site.expect(0, "logs"), "File stat"), ["1.000", "2.000", "10.000", "2.00X"]);
}

#[test]
fn a_figure_must_reach_its_limit_less_the_tolerance() {
    let site = Site::bobber();
    site.compare(0, "2: {nccl: {max_bus_bw: 30}, bandwidth: {read: 0}}");
    site.compare(10, "'2': {nccl: {max_bus_bw: 31}}");
    site.expect(10, "--custom-baseline limits.yaml --baseline-tolerance 3 logs");
    site.expect(
        0,
        "--custom-baseline limits.yaml --baseline-tolerance 4 --compare-baseline dgx-a100-pod-baseline logs",
    );
    site.expect(10, "--compare-baseline dgx-a100-pod-baseline logs");
}

#[test]
fn one_bad_iteration_keeps_a_baseline_from_passing() {
    let site = Site::bobber();
    let (sound, second) = (site.read(&format!("logs/{NCCL}")), format!("logs/{}", NCCL.replace("n_1", "n_2")));
    site.write(&second, &sound.replace("0 OK", "2 FAILED"));
    assert!(site.compare(10, "2: {nccl: {max_bus_bw: 1}}").contains("wrong values"));
    site.write(&second, &sound[..sound.find("# Out of").unwrap()]);
    assert!(site.compare(11, "2: {nccl: {max_bus_bw: 1}}").contains("without its closing lines"));
    site.expect(11, "logs");
    assert!(!site.read("logs/baseline.yaml").contains("nccl"));
}

#[test]
fn a_node_count_or_a_test_that_never_ran_is_incomplete() {
    let site = Site::bobber();
    site.compare(11, "2: {nccl: {max_bus_bw: 1}}, 4: {nccl: {max_bus_bw: 1}}");
    site.compare(11, "2: {125k_bandwidth: {read: 1}}");
    site.expect(11, "--compare-baseline single-dgx-station-baseline logs");
}

#[test]
fn a_baseline_that_would_leave_a_limit_unchecked_is_refused() {
    let site = Site::bobber();
    for limits in ["", "read: 0", "raed: 1", "read: .nan", "read: -1", "read: 1 k", "read: ", "read: 9e9, read: 1"] {
        site.compare(2, &format!("2: {{iops: {{{limits}}}}}"));
    }
    site.compare(2, "2: {iops: {read: 1}, ncl: {max_bus_bw: 1}}");
    site.expect(2, "--compare-baseline nonesuch logs");
    site.expect(2, "--baseline-tolerance 100 logs");
    assert!(!site.path("logs/baseline.yaml").exists());
}

#[test]
fn a_baseline_that_is_compared_or_was_edited_is_kept() {
    let site = Site::bobber();
    site.expect(0, "logs");
    let written = site.read("logs/baseline.yaml");
    site.expect(0, "--custom-baseline logs/baseline.yaml logs");
    fs::remove_file(site.path("logs").join(FIO)).unwrap();
    site.expect(11, "--custom-baseline ./logs/baseline.yaml logs");
    site.expect(2, "--json-filename logs/baseline.yaml logs");
    assert_eq!(site.read("logs/baseline.yaml"), written);
    site.expect(0, "logs");
    assert!(!site.read("logs/baseline.yaml").contains("iops"));

    let edited = written.replace("max_bus_bw: 30", "max_bus_bw: 25");
    site.write("logs/baseline.yaml", &edited);
    site.expect(0, "logs");
    assert_eq!(site.read("logs/baseline.yaml"), edited);
    assert!(site.read("logs/baseline.new.yaml").contains("max_bus_bw: 30"));
}

#[test]
fn logs_of_two_versions_need_the_override() {
    let site = Site::bobber();
    site.write(&format!("logs/{}", NCCL.replace("6_3_1", "6_2_0")), &site.read(&format!("logs/{NCCL}")));
    site.expect(2, "logs");
    site.expect(0, "--override-version-check logs");
}

#[test]
fn a_folder_without_logs_exits_with_20() {
    let site = Site::empty();
    site.write("logs/other.log", "");
    site.expect(20, "logs");
    site.expect(20, "absent");
}

#[test]
fn runs_are_merged_once_each_with_links_from_the_folder_above() {
    let site = Site::empty().with_run("a", JOURNAL).with_run("b", JOURNAL);
    std::os::unix::fs::symlink("b", site.path("logs/latest")).unwrap();
    fs::create_dir(site.path("logs/copy")).unwrap();
    fs::copy(site.path("logs/a/journal.jsonl"), site.path("logs/copy/journal.jsonl")).unwrap();
    site.expect(0, "logs");
    let report = site.json("logs/report.json");
    let reads = report["checks"].as_array().unwrap().iter().filter(|check| check["id"] == "storage.bw.read");
    let folders: Vec<_> = reads.map(|check| check["log"].as_str().unwrap().split_once("/raw/").unwrap().0).collect();
    assert_eq!(folders, ["a", "a", "b", "b"]);
    assert!(site.read("logs/report.html").contains("href=\"./b/raw/"));
}

#[test]
fn a_later_pass_does_not_clear_a_run_that_was_cut_short() {
    let site = Site::empty().with_run("a", &JOURNAL[..JOURNAL.len() - 20]).with_run("b", JOURNAL);
    site.compare(11, "2: {iops: {read: 1}}");
    assert_eq!(site.json("logs/report.json")["nodes"][0]["verdict"], "incomplete");
}

#[test]
fn corrupted_data_stands_against_a_later_pass_and_spoils_the_figures() {
    let corrupt = |line: &str| {
        let mut entry: Value = serde_json::from_str(line).unwrap();
        if line.contains(r#""check":"storage.iops.verify""#) {
            let problem = json!({"problem": {"cause": "data-corrupted", "detail": "bad checksum"}});
            entry["event"]["event"]["result"]["outcome"] = problem;
        }
        format!("{entry}\n")
    };
    let site = Site::empty().with_run("a", &String::from_iter(JOURNAL.lines().map(corrupt))).with_run("b", JOURNAL);
    assert!(site.compare(10, "2: {iops: {read: 1}}").contains("0 of 1 limit met"));
    assert_eq!(site.json("logs/report.json")["nodes"][0]["verdict"], "fail");
    assert!(!site.read("logs/baseline.yaml").contains("iops"));
}

#[test]
fn an_unreadable_or_lost_journal_is_named_and_clears_no_node() {
    let site = Site::empty().with_run("a", JOURNAL);
    site.expect(0, "logs");
    fs::create_dir(site.path("logs/20270101-000000-abcdef")).unwrap();
    assert!(site.expect(11, "logs").contains("20270101-000000-abcdef cannot be read"));
    assert_eq!(site.json("logs/report.json")["nodes"][0]["verdict"], "incomplete");
    site.write("logs/a/journal.jsonl", "damaged\n");
    site.expect(11, "logs");
    assert_eq!(site.json("logs/report.json")["verdict"], "incomplete");
}

#[test]
fn a_runs_own_report_is_left_alone() {
    let site = Site::empty().with_run("a", JOURNAL);
    site.write("logs/a/report.json", "signed");
    site.expect(0, "logs/a");
    site.expect(0, "logs");
    site.expect(2, "--json-filename logs/a/report.json logs");
    assert_eq!(site.read("logs/a/report.json"), "signed");
}

#[test]
fn a_missed_baseline_fails_the_report_and_names_the_engine() {
    let site = Site::empty().with_run("a", JOURNAL);
    assert!(site.compare(0, "2: {iops: {read: 3900}}").contains("--io-engine posixaio"));
    site.compare(10, "2: {iops: {read: 4100}}");
    let report = site.json("logs/report.json");
    assert_eq!((&report["verdict"], &report["findings"][0]["cause"]), (&json!("fail"), &json!("missed-baseline")));
    assert!(!Site::bobber().compare(0, "2: {iops: {read: 1}}").contains("--io-engine"));
}

#[test]
fn a_fast_series_does_not_hide_a_slow_run() {
    Site::bobber().with_run("a", JOURNAL).compare(10, "2: {iops: {read: 4100}}");
}

#[test]
fn neither_dali_on_the_cpu_nor_one_node_of_two_stands_in_for_another_figure() {
    let site = Site::empty().with_run("a", JOURNAL);
    site.compare(11, "2: {dali: {800x600 standard jpg: 1}}");
    site.compare(11, "1: {iops: {read: 1}}");
}

#[test]
fn a_run_stored_in_format_1_on_a_real_gpu_opens_whole() {
    let site = Site::empty().with_run("stored", include_str!("results/shared-gpu.jsonl"));
    assert!(!site.expect(0, "logs").contains("not-run"));
    let report = site.json("logs/report.json");
    let checks = report["checks"].as_array().unwrap();
    let value = |id: &str| checks.iter().find(|check| check["id"] == id).unwrap()["value"].as_f64().unwrap();
    assert!(
        (6.6e14..6.7e14).contains(&value("gpu.gemm.bf16"))
            && (1.8e9..1.9e9).contains(&value("nccl.all_reduce.cluster"))
    );
    assert_eq!((value("gpu.health.temperature"), value("storage.iops.read").round()), (63.0, 10_000.0));
}

#[test]
fn a_stored_run_is_judged_again_by_a_checklist_and_a_waiver_shows_as_an_exception() {
    let site = Site::empty().with_run("a", JOURNAL);
    let waiver = "waiver: {by: A. Buyer, date: 2027-01-02, reason: discount}";
    for (code, keys, words) in [
        (0, "check: storage.iops.read, scope: the cluster, limit: 3.9k IOPS", "PASS"),
        (10, "check: storage.iops.read, limit: 3.9k IOPS", "missed-checklist"),
        (0, &format!("check: storage.iops.read, limit: 3.9k IOPS, {waiver}"), "accepted with exceptions"),
        (11, "check: gpu.gemm.bf16, limit: 600 TFLOP/s", "not-covered"),
        (2, "check: storage.iops.raed, limit: 3.9k IOPS", "line 2: `storage.iops.raed` is not a check"),
    ] {
        checklist(&site, keys);
        let output = site.expect(code, "--checklist c.yaml logs");
        assert!(output.to_lowercase().contains(&words.to_lowercase()), "{output}");
    }
    site.expect(11, "--checklist default logs");
    Site::bobber().expect(2, "--checklist default logs");
}

#[test]
fn an_imported_log_is_marked_and_serves_a_line_that_names_its_tool() {
    let site = Site::empty().with_run("a", JOURNAL);
    let table = "# Collective test starting: all_reduce_perf
# Using devices
#  Rank  0 Group  0 Pid 1 on n1 device  0 [0x1b] NVIDIA H100
#  Rank  1 Group  0 Pid 1 on n2 device  0 [0x1b] NVIDIA H100
#       size     count  type  redop  root   time  algbw  busbw #wrong   time  algbw  busbw #wrong
  1073741824 268435456 float    sum    -1  22370  48.00  48.00      0  22370  48.00  48.00      0
# Out of bounds values : 0 OK
# Avg bus bandwidth    : 48
";
    site.write("their.log", table);
    checklist(&site, "check: nccl.all_reduce, scope: the cluster, limit: 45 GB/s, tool: nccl-tests");
    site.expect(11, "--checklist c.yaml logs");
    site.expect(0, "--checklist c.yaml --import their.log logs");
    let report = site.json("logs/report.json");
    assert!(report["checks"].as_array().unwrap().iter().any(|check| check["imported"] == "nccl-tests"));
    assert!(report["contract"]["lines"][0]["note"].as_str().unwrap().contains("imported"));
    site.expect(2, "--import n1=their.log logs");
    site.expect(2, "--import c.yaml logs");
    site.write("their.log", &table[..table.find("# Out of").unwrap()]);
    site.expect(11, "--checklist c.yaml --import their.log logs");
}

#[test]
fn a_retest_with_nothing_to_repeat_starts_nothing() {
    let site = Site::empty().with_run("a", JOURNAL);
    assert!(site.call(0, "retest logs").contains("Nothing was started"));
    assert!(site.call(2, "retest logs n9").contains("n9 is in none of the runs"));
    assert!(site.call(2, "retest logs/a").contains("the folder above"));
    site.call(20, "retest absent");
}

#[test]
fn a_retest_refuses_a_line_on_a_custom_test_that_no_run_defines() {
    let site = Site::empty().with_run("a", JOURNAL);
    checklist(&site, "check: custom.hpl, limit: pass");
    assert!(site.call(2, "retest --checklist c.yaml logs").contains("does not define `custom.hpl`"));
}

#[test]
fn a_run_a_folder_of_runs_and_a_report_can_be_compared() {
    let site = Site::empty().with_run("a", JOURNAL);
    site.expect(0, "logs");
    site.call(0, "compare logs/a logs");
    let mut report = site.json("logs/report.json");
    let mut checks = report["checks"].as_array_mut().unwrap().iter_mut();
    checks.find(|check| check["id"] == "storage.iops.read").unwrap()["value"] = json!(1000);
    site.write("slower.json", &report.to_string());
    assert_eq!(row(&site.call(10, "compare logs slower.json"), "storage.iops.read")[0], "n1");
    site.call(2, "compare logs logs/a/journal.jsonl");
    site.call(20, "compare logs absent");
}

#[test]
fn a_suite_with_a_slip_is_refused_with_its_line_and_the_way_to_mend_it() {
    let site = Site::empty();
    for (text, words) in [
        ("\u{feff}gpus: 0\r\nitertions: 2\r\n", "did you mean `iterations`?"),
        ("gemm:\n\tduration: 1s\n", "line 2"),
        ("extends:\u{a0}quick\ngpus: 0\n", "no-break spaces"),
        ("```yaml\ngpus: 0\n```\n", "remove the ``` lines"),
    ] {
        site.write("s.yaml", text);
        let output = site.call(2, "run-all --dry-run --suite s.yaml logs localhost");
        assert!(output.contains(words), "{output}");
    }
}
