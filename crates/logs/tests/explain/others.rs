use shakedown_model::report::Blame;
use shakedown_model::report::Verdict::{Fail, Incomplete, Pass};

use super::*;

#[test]
fn gpu_burn_s_ok_needs_work_and_no_errors() {
    assert_shows(&GPU_BURN.replace("270 (50200", "0 (0").replace("540 (50400", "0 (0"), Incomplete, "no-work");
    assert_shows(&GPU_BURN.replacen("0 - 0", "0 - 12  (WARNING!)", 1), Fail, "wrong-values");
    assert_shows(&GPU_BURN.replace("50400", "30400").replace("50300", "50350"), Pass, "slow-gpu");
}

#[test]
fn the_error_count_of_a_dead_worker_blames_no_gpu() {
    let died = GPU_BURN.replace("0 - 0", "0 - -5337  (DIED!)").replace("GPU 1: OK", "GPU 1: FAULTY");
    assert_shows(&died, Incomplete, "worker-died");
}

#[test]
fn the_watchdog_s_finding_names_the_test_that_was_running() {
    let log = read(GST.replacen("300000.5", "300000.5\nTEST INT8 appears to be hung", 1));
    assert_eq!(outcome(&log), (Incomplete, "watchdog-timeout"));
    assert!(log.findings[0].message.ends_with("while TF32 ran"));
    assert_shows(&GST.replacen("PASSED", "DID NOT EXECUTE", 1), Incomplete, "test-skipped");
    assert_shows(&GST.replacen("300000.5", "inf", 1), Incomplete, "impossible-figure");
}

#[test]
fn an_error_of_one_fio_job_wins_over_the_summary() {
    let with_error = |number: i32| FIO_JSON.replacen("\"error\": 0", &format!("\"error\": {number}"), 1);
    assert_shows(&with_error(5), Fail, "storage-io-error");
    assert_shows(&with_error(13), Incomplete, "storage-permission");
    assert_shows(&with_error(28), Incomplete, "no-space");
    assert_shows(&with_error(111), Incomplete, "peer-failed");
    assert_shows(&FIO.replacen("err= 0", "err=22", 1), Incomplete, "job-failed");
    assert_shows(&format!("fio: terminating on signal 2\n{FIO}"), Incomplete, "no-result");
}

#[test]
fn fio_s_last_status_replaces_the_earlier_ones() {
    let burst = FIO_JSON.replace("1048576000,", "9048576000,").replace("\"timestamp\": 1000", "\"timestamp\": 995");
    let log = read(burst.replace("\"elapsed\": 11", "\"elapsed\": 6") + FIO_JSON);
    assert_eq!(log.figures, read(FIO_JSON).figures);
    let again = &FIO[FIO.find("fio-3").unwrap()..];
    assert_eq!(read(FIO.replace("2500", "9500") + again).figures, read(FIO).figures);
}

#[test]
fn a_fio_client_s_servers_are_summed_once_and_must_all_report() {
    let json = FIO_JSON.replace("\"jobs\"", "\"client_stats\"").replace("\"b\"", "\"All clients\"");
    assert_eq!(read(json).figures["read_iops"], 1000.0);
    let (opening, report) = FIO.split_at(FIO.find("fio-3").unwrap());
    let servers = format!("hostname=n1, be=0\nhostname=n2, be=0\n{}", prefixed("<n1> ", opening));
    let log = read(format!("{servers}{report}{report}"));
    assert_eq!((log.verdict, log.figures["read_iops"], log.hosts.len()), (Pass, 5000.0, 2));
    assert_shows(&format!("{servers}{report}"), Incomplete, "no-result");
}

#[test]
fn fio_2_counts_in_kibibytes() {
    let log = read(
        "j: (groupid=0, jobs=1): err= 0: pid=9\n  read : io=1000.0MB, bw=102400KB/s, iops=25600, runt= 10000msec\n\
         Run status group 0 (all jobs):\n   READ: io=1000.0MB, aggrb=102400KB/s, minb=102400KB/s",
    );
    assert_eq!((log.verdict, log.figures["read_bytes_per_s"]), (Pass, 104_857_600.0));
}

#[test]
fn mdtest_is_read_from_a_paste_and_its_errors_count() {
    assert_eq!(read(MDTEST.replace('\n', " ")).figures, read(MDTEST).figures);
    assert_shows(&MDTEST.replacen("SUMMARY", "WARNING: unable to create file a\nSUMMARY", 1), Incomplete, "job-failed");
}

#[test]
fn perftest_is_held_to_the_stated_rate() {
    assert_eq!(outcome(&read_on(1, 400, PERFTEST)), (Pass, ""));
    assert_eq!(outcome(&read_on(1, 800, PERFTEST)), (Fail, "slow-link"));
    let latency = " #bytes #iterations t_min[usec] t_max[usec] t_typical[usec] t_avg[usec]\n 2 1000 1.0 9.0 1.5 1.6\n";
    assert_eq!(read(format!("{latency}------------")).figures["latency_us"], 1.5);
}

#[test]
fn a_port_that_is_down_fails_only_where_it_was_planned() {
    let down = IBSTAT.replace(
        "Active\n\t\tPhysical state: LinkUp\n\t\tRate: 200",
        "Down\n\t\tPhysical state: Polling\n\t\tRate: 40",
    );
    assert_shows(&down, Incomplete, "ib-port-down");
    assert_eq!(outcome(&read_on(1, 400, &down)), (Pass, "ib-port-down"));
    assert_eq!(outcome(&read_on(2, 400, &down)), (Fail, "ib-port-down"));
    assert_eq!(outcome(&read_on(2, 400, IBSTAT)), (Fail, "port-rate"));
    let rate_alone = Fabric { nics: None, link_rate: Some(LinkRate { megabits: 400_000 }) };
    assert_eq!(outcome(&explain::read("log", IBSTAT.as_bytes(), rate_alone).unwrap()), (Incomplete, "port-rate"));
    assert_eq!(outcome(&read_on(3, 200, IBSTAT)), (Fail, "hca-missing"));
}

#[test]
fn an_active_port_whose_ip_interface_is_down_passes() {
    let verbose = "0000:0c:00.0 mlx5_0 (MT4123 - MCX653105A) ConnectX-6 fw 20.31.1014 port 1 (ACTIVE) ==> ib0 (Down)";
    assert_shows(verbose, Pass, "");
    let log = read(verbose.replace("ACTIVE", "DOWN  "));
    assert_eq!((outcome(&log), log.findings[0].device.as_deref()), ((Incomplete, "ib-port-down"), Some("mlx5_0:1")));
}

#[test]
fn solves_of_one_problem_must_agree_and_no_event_may_be_lost() {
    assert_shows(&HPGMG.replace("5.000000000000002", "5.001"), Fail, "wrong-values");
    assert_shows(&HPGMG.replace("5.000000000000002e-05", "nan"), Fail, "wrong-values");
    assert_shows(&format!("[0] iter:3 unexpected rx ev 12, batch len 20\n{GDS}"), Fail, "gpudirect-lost-events");
}

#[test]
fn the_kernel_log_names_the_first_xid_its_gpu_and_its_host() {
    let lines = "NVRM: Xid (PCI:0000:3b:00): 45, Ch 8\nNVRM: Xid (PCI:0000:3b:00): 79, gone\n\
                 NVRM: GPU 0000:3b:00.0: GPU has fallen off the bus.";
    let log = read(prefixed("Mar  1 10:00:00 n7 kernel: [ 12.345678] ", lines));
    assert_eq!(Vec::from_iter(log.findings.iter().map(|found| &found.cause)), ["xid-79", "xid-45"]);
    assert_eq!((log.findings[0].device.as_deref(), &log.hosts), (Some("0000:3b:00"), &["n7".into()].into()));
    assert_shows("NVRM: GPU 0000:3b:00.0: GPU has fallen off the bus.", Fail, "gpu-lost");
}

#[test]
fn nvlink_errors_are_as_bad_as_they_say() {
    for line in [
        "nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 20034, Fatal, Link 3",
        "NVRM: Xid (PCI:0000:3b:00): 149, NETIR Fatal XC0",
    ] {
        let log = read(line);
        assert_eq!((log.verdict, log.findings[0].blame, log.hosts.len()), (Fail, Blame::Hardware, 0));
        assert_eq!(read(line.replace("Fatal", "Non-fatal")).verdict, Incomplete);
    }
}

#[test]
fn a_gpu_whose_work_stops_early_is_not_ok() {
    let step = |percent, work| {
        format!("{percent}.0%  proc'd: {percent} (900 Gflop/s) - {work} (900 Gflop/s)  errors: 0 - 0\n")
    };
    let burn = |last| [step(10, 10), step(20, 20), step(100, last)].concat() + "Tested 2 GPUs:\nGPU 0: OK\nGPU 1: OK";
    assert_shows(&burn(100), Pass, "");
    let log = read(burn(20));
    assert_eq!((outcome(&log), log.findings[0].device.as_deref()), ((Incomplete, "job-hung"), Some("gpu1")));
    assert_shows(&burn(100).replace(" (900 Gflop/s)", ""), Pass, "");
}

#[test]
fn a_gpu_whose_count_never_rises_again_is_ok_only_if_its_batches_are_long() {
    let step = |percent| format!("{percent}.0%  proc'd: 270 (900 Gflop/s)  errors: 0\n");
    let burn = |first| step(first) + &step(100) + "Tested 1 GPUs:\nGPU 0: OK";
    assert_shows(&burn(10), Incomplete, "job-hung");
    assert_shows(&burn(40), Pass, "");
}

#[test]
fn hpgmg_needs_a_rate_above_zero() {
    for rate in ["0.000e+00", "inf"] {
        let idle = HPGMG.replace("1.600e+09", rate);
        assert_shows(&idle, Incomplete, "impossible-figure");
        assert_shows(&format!("{HPGMG}{idle}"), Incomplete, "impossible-figure");
    }
}

#[test]
fn a_gpu_whose_rate_is_zero_or_no_number_is_not_ok() {
    let burn = |rate| format!("100.0%  proc'd: 540 ({rate} Gflop/s)  errors: 0\nTested 1 GPUs:\nGPU 0: OK");
    assert_shows(&burn("900"), Pass, "");
    for rate in ["0", "nan", "-nan", "inf"] {
        assert_shows(&burn(rate), Incomplete, "impossible-figure");
    }
}

#[test]
fn a_debug_build_of_gst_passes_by_the_tests_that_it_ran() {
    let debug = GST.replace("***** TEST PASSED ****", "testing cublasLt pass");
    assert_shows(&debug, Incomplete, "no-result");
    let debug = debug.replacen("device(s)", "device(s)\nDEBUG_MATRIX_SIZES: Checking matrix size only", 1);
    assert_shows(&debug, Pass, "");
    assert_shows(&debug.replace("Gflops", "nothing"), Incomplete, "no-result");
}

#[test]
fn fio_s_verify_line_is_not_taken_for_a_host_s() {
    assert_shows("verify: bad magic header 0, wanted acca at file /mnt/a offset 0", Fail, "data-corrupted");
}

#[test]
fn an_excerpt_gives_its_figure_but_no_pass() {
    let log = read(&FIO[FIO.find("Run status").unwrap()..]);
    assert_eq!((log.verdict, log.figures["write_bytes_per_s"]), (Incomplete, 5_120_000.0));
    let log = read(PERFTEST.trim_end().trim_end_matches('-'));
    assert_eq!((log.verdict, log.figures["bandwidth_bytes_per_s"]), (Incomplete, 49e9));
}

#[test]
fn mdtest_passes_with_a_harmless_warning_and_as_pages_show_it() {
    assert_shows(&MDTEST.replacen("SUMMARY", "WARNING: unable to use realpath() on file system\nSUMMARY", 1), Pass, "");
    assert_shows(&MDTEST.replace("--", "–"), Pass, "");
    let middle = &MDTEST[MDTEST.find("mdtest-").unwrap()..MDTEST.find("SUMMARY time").unwrap()];
    assert_shows(&middle.repeat(2), Pass, "");
    assert_shows(&format!("{middle}{}", &middle[..100]), Incomplete, "no-result");
}

#[test]
fn a_bidirectional_test_is_held_to_the_rate_each_way() {
    let both = PERFTEST.replace("BW Test", "Bidirectional BW Test");
    assert_eq!(outcome(&read_on(1, 400, &both)), (Fail, "slow-link"));
    let log = read_on(1, 200, &both);
    assert_eq!((log.verdict, log.figures["bandwidth_bytes_per_s"], log.results[0].value), (Pass, 49e9, Some(24.5e9)));
}

#[test]
fn ibdev2netdev_is_read_in_columns_and_counts_each_port_once() {
    let list =
        "mlx5_0 port 1 ==> ib0 (Up)\nmlx5_0 port 1 ==> ib0.8001 (Up)\nmlx5_1   port  1  ==>  ib1   (Down)  # spare";
    let log = read(list);
    assert_eq!((log.figures["ports_active"], log.figures["ports_down"], log.findings.len()), (1.0, 1.0, 1));
    assert_shows("mlx5_0 ==> ib0 (Up)", Pass, "");
}

#[test]
fn a_list_without_rates_is_no_proof_of_a_stated_rate() {
    let list = "mlx5_0 port 1 ==> ib0 (Up)\n";
    assert_eq!(outcome(&read_on(1, 400, list)), (Incomplete, "no-result"));
    assert_eq!(outcome(&read_on(1, 400, &format!("{list}{PERFTEST}"))), (Pass, ""));
    let one_down = format!("{list}mlx5_1 port 1 ==> ib1 (Down)");
    assert_eq!([1, 2].map(|nics| read_on(nics, 400, &one_down).verdict), [Incomplete, Fail]);
}

#[test]
fn in_a_kernel_log_the_gpu_s_reports_come_first() {
    let others = "n1 sshd[9]: error: kex_exchange_identification: read\nOut of memory: Killed process 7\n";
    assert_shows(&format!("{others}NVRM: Xid (PCI:0000:3b:00): 31, Ch 8"), Incomplete, "xid-31");
    assert_shows("nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 12028, Non-fatal, Link 3", Incomplete, "sxid-12028");
}
