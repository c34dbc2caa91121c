//! The readers of fio, nccl-tests, mdtest and DALI, on logs that were written for these tests.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use shakedown_logs::bobber::Log;
use shakedown_model::report::Status;
use shakedown_model::scaling::Reading;

type Fixture = (&'static str, &'static str);

macro_rules! fixture {
    ($name:literal) => {
        ($name, include_str!(concat!("bobber/", $name)))
    };
}

const FIO: Fixture = fixture!("stg_iops_iteration_1_threads_8_systems_2_version_6_3_1.log");
const NCCL: Fixture = fixture!("nccl_iteration_1_gpus_2_systems_2_version_6_3_1.log");
const MDTEST: Fixture = fixture!("stg_meta_iteration_1_systems_2_version_6_3_1.log");
const DALI: Fixture = fixture!("dali_iteration_1_gpus_2_systems_2_version_6_3_1.log");
const ALL: [Fixture; 4] = [FIO, NCCL, MDTEST, DALI];

fn read(name: &str, text: &str) -> Vec<Reading> {
    Log::named(name).unwrap().read(text)
}

fn figures(name: &str, text: &str) -> Vec<f64> {
    read(name, text).into_iter().map(|reading| reading.outcome.unwrap().round()).collect()
}

/// The status of a log that gives no figure.
fn flaw(name: &str, text: &str) -> Option<Status> {
    let statuses = read(name, text).into_iter().map(|reading| Some(reading.outcome.err()?.status));
    statuses.collect::<Option<Vec<_>>>()?.into_iter().max()
}

#[test]
fn a_known_failure_beside_a_whole_table_spoils_it() {
    let sockets = "a:40:40 [0] NCCL INFO NET/IB : No device found.\na:40:40 [0] NCCL INFO Using network Socket\n";
    assert_eq!(flaw(NCCL.0, &format!("{sockets}{}", NCCL.1)), Some(Status::Error));
    for (name, text) in ALL {
        assert_eq!(flaw(name, &format!("{text}NVRM: Xid (PCI:0000:3b:00): 79, gone\n")), Some(Status::Fail), "{name}");
    }
}

#[test]
fn rounded_iops_are_worked_out_from_the_count_of_requests() {
    assert_eq!(figures(FIO.0, FIO.1), [1_939_200.0 + 1_938_000.0, 2.0 * 87_940.0]);
}

#[test]
fn iops_keep_their_decimals_where_the_count_is_missing() {
    assert_eq!(figures(FIO.0, &FIO.1.replace("issued", "")), [1_900_000.0 + 1_938_000.0, 2.0 * 87_900.0]);
}

#[test]
fn bandwidth_is_the_finest_figure_of_each_node_summed() {
    let written = (2.0 * 60.4 * 1024_f64.powi(3) / 180.0).round();
    assert_eq!(figures(&FIO.0.replace("iops", "bw"), FIO.1), [7943e6 + 7938e6, written]);
}

#[test]
fn an_error_in_fio_gives_no_figure() {
    assert!(flaw(FIO.0, &FIO.1.replacen("err= 0", "err= 5", 1)).is_some());
}

#[test]
fn a_log_of_fewer_nodes_than_its_name_says_gives_no_figure() {
    for (name, text) in ALL {
        assert_eq!(flaw(&name.replace("systems_2", "systems_3"), text), Some(Status::Error), "{name}");
    }
}

#[test]
fn bus_bandwidth_is_found_by_its_heading_in_old_and_new_tables() {
    assert_eq!(figures(NCCL.0, NCCL.1), [30e9]);
    let old = NCCL.1.replace("root", "").replace(" -1 ", "").replace("#wrong", "error").replace("    0", " 2e-07");
    assert_eq!(figures(NCCL.0, &old), [30e9]);
    let tagged: String = NCCL.1.lines().map(|line| format!("[1,0]<stdout>:{line}\r\n")).collect();
    assert_eq!(figures(NCCL.0, &tagged), [30e9]);
}

#[test]
fn wrong_values_fail_whether_a_row_or_the_closing_line_shows_them() {
    assert_eq!(flaw(NCCL.0, &NCCL.1.replace("30.45      0", "30.45      8")), Some(Status::Fail));
    assert_eq!(flaw(NCCL.0, &NCCL.1.replace("0 OK", "1 FAILED")), Some(Status::Fail));
}

#[test]
fn unchecked_data_and_a_late_crash_give_no_figure() {
    assert_eq!(flaw(NCCL.0, &NCCL.1.replace("      0", "    N/A")), Some(Status::Error));
    assert!(flaw(NCCL.0, &format!("{} .. b pid 42: Test failure common.cu:1\n", NCCL.1)).is_some());
}

#[test]
fn metadata_rates_are_the_means_of_the_operations_that_ran() {
    assert_eq!(figures(MDTEST.0, MDTEST.1), [8000.0, 60_000.0, 4000.0]);
}

#[test]
fn dali_is_summed_over_nodes_without_the_warm_up() {
    assert_eq!(figures(DALI.0, DALI.1), [6000.0, 1.8e9, 800.0, 4e9, 7000.0, 2.1e9, 900.0, 4.5e9]);
}

#[test]
fn a_log_cut_anywhere_before_its_last_line_gives_no_figure() {
    for (name, text) in ALL {
        let last_line = text.trim_end().rfind('\n').unwrap() + 1;
        for end in 0..=last_line {
            assert!(flaw(name, &text[..end]).is_some(), "{name} cut at {end}");
        }
    }
}

const PATCH: &str = "inf|NaN|-1|1e308|9{30}|\n|.{0,4}";

fn is_possible(reading: &Reading) -> bool {
    reading.outcome.as_ref().map_or(true, |value| value.is_finite() && *value >= 0.0)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn arbitrary_bytes_give_no_figure(bytes: Vec<u8>) {
        for (name, _) in ALL {
            prop_assert!(flaw(name, &String::from_utf8_lossy(&bytes)).is_some());
        }
    }

    #[test]
    fn any_name_is_read_without_a_panic(name in "(nccl|dali|stg_bw)_iteration_1_.*systems_[0-9]+_version_.*\\.log") {
        prop_assert!(Log::named(&name).is_none_or(|log| log.read(NCCL.1).iter().all(is_possible)));
    }

    #[test]
    fn a_damaged_log_gives_no_panic_and_no_impossible_figure(
        (name, text) in prop::sample::select(&ALL[..]),
        edits in prop::collection::vec((any::<prop::sample::Index>(), 0..40_usize, PATCH), 1..6),
    ) {
        let mut bytes = text.as_bytes().to_vec();
        for (at, length, patch) in edits {
            let start = at.index(bytes.len());
            bytes.splice(start..bytes.len().min(start + length), patch.bytes());
        }
        prop_assert!(read(name, &String::from_utf8_lossy(&bytes)).iter().all(is_possible));
    }
}
