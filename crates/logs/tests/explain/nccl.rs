use shakedown_logs::import;
use shakedown_model::report::Verdict::{Fail, Incomplete, Pass};

use super::*;

const CLOSING: &str = "# Out of bounds values : 0 OK\n# Avg bus bandwidth    : 50\n";

#[test]
fn every_layout_gives_its_bus_bandwidth_and_its_collective() {
    let (old, new) = ("time algbw busbw error", "time algbw busbw #wrong");
    let iterations = "cputime algbw busbw #wrong i_min i_max i_p99 i_cv%";
    let layouts = [
        ("redop", old, "sum 9 40.00 70.00 2e-07 9 41.00 71.75 2e-07", "all_reduce"),
        ("", old, "9 80.00 70.00 0e+00 9 82.00 71.75 0e+00", "all_gather"),
        ("redop", old, "9 80.00 70.00 0e+00 9 82.00 71.75 N/A", "alltoall"),
        ("root", old, "0 9 70.00 70.00 0e+00 9 71.75 71.75 0e+00", "broadcast"),
        ("redop root", new, "sum -1 9 80.00 70.00 0 9 82.00 71.75 0", "reduce_scatter"),
        ("redop root", new, "sum -1 9 70.00 70.00 0 9 71.75 71.75 N/A", "sendrecv"),
        ("redop root", iterations, "sum 0 9 70.00 70.00 0 8 99 98 1.5 9 71.75 71.75 0 8 99 98 1.5", "reduce"),
    ];
    for (opening, half, row, collective) in layouts {
        for (column, time) in [("", ""), ("timestamp", "2027-03-01 10:00:00")] {
            let log = read(format!(
                "# size count type {opening} {half} {half} {column}\n1024 256 float {row} {time}\n{CLOSING}"
            ));
            assert_eq!((log.verdict, log.figures["peak_busbw_gbs"]), (Pass, 71.75), "{row}");
            assert_eq!(import::checks(&log)[0].id, format!("nccl.{collective}.unplaced"));
        }
    }
}

#[test]
fn a_row_that_messages_split_is_joined_again() {
    let messages = [
        "n1:40:55 [0] NCCL INFO Launch mode Parallel\n",
        "4f3a9c:40:55 [0] NCCL INFO Connected all rings\nn2:42:57 [0] NCCL INFO Connected all trees\n",
        "[2027-03-01 10:00:00] n1:40:55 [0] NCCL INFO Connected all rings\n",
        "NCCL version 2.27.7+cuda13.0\n",
    ];
    for message in messages {
        let split = NCCL.replace("-1    33554", &format!("-1{message}    33554"));
        let log = read(split.replace("0    33346", &format!("0{message}    33346")));
        assert_eq!((log.verdict, log.figures["peak_busbw_gbs"]), (Pass, 96.6), "{message}");
    }
    let other_rank = "-1[1,2]<stdout>:n2:42:57 [0] NCCL INFO Connected all trees\n[1,0]<stdout>:    33554";
    assert_eq!(
        read(prefixed("[1,0]<stdout>:", NCCL).replace("-1    33554", other_rank)).figures["peak_busbw_gbs"],
        96.6
    );
}

#[test]
fn wrong_values_fail_though_the_closing_line_or_a_later_run_is_clean() {
    let wrong = NCCL.replace("96.60      0", "96.60  1e+06");
    assert_shows(&format!("{wrong}{NCCL}"), Fail, "wrong-values");
    assert_shows(&NCCL.replace("0 OK", "2 FAILED"), Fail, "wrong-values");
    assert_shows(&NCCL.replace("      0", "    N/A"), Incomplete, "data-not-checked");
}

#[test]
fn processes_that_never_joined_do_not_pass() {
    assert_shows(
        &String::from_iter(NCCL.lines().map(|line| format!("{line}\n{line}\n"))),
        Incomplete,
        "ranks-not-joined",
    );
    let alone = NCCL.lines().filter(|line| !line.contains("Rank") || line.contains("Rank  0"));
    assert_shows(&Vec::from_iter(alone).join("\n"), Incomplete, "ranks-not-joined");
}

#[test]
fn a_shortened_list_of_ranks_is_not_taken_for_one_node() {
    let log = read(Vec::from_iter(NCCL.lines().filter(|line| !line.contains(" n1 "))).join("\n"));
    assert_eq!((log.figures["ranks"], log.figures.get("nodes")), (4.0, None));
    assert_eq!(import::checks(&log)[0].id, "nccl.all_reduce.unplaced");
}

#[test]
fn sockets_matter_only_between_nodes_where_nobody_chose_them() {
    let sockets = format!("n1:40:55 [0] NCCL INFO Using network Socket\n{NCCL}");
    assert_shows(&sockets, Incomplete, "socket-fallback");
    assert_shows(&sockets.replace("n2", "n1"), Pass, "");
    assert_shows(
        &format!("n1:40:55 [0] NCCL INFO NCCL_IB_DISABLE set by environment to 1.\n{sockets}"),
        Pass,
        "socket-fallback",
    );
    assert_shows(&format!("{sockets}n2: Test CUDA failure common.cu:1 'unknown error'"), Incomplete, "cuda-error");
}

#[test]
fn a_warning_that_the_run_survived_does_not_spoil_it() {
    let warning = "n1:40:55 [0] socket.cc:1 NCCL WARN Connection closed by remote peer n2\n";
    let routine = "n1:40:55 [0] NCCL INFO Call to connect returned Connection refused, retrying\n";
    assert_shows(&format!("{routine}{NCCL}"), Pass, "");
    assert_shows(&format!("{NCCL}{warning}"), Pass, "peer-failed");
    assert_shows(&format!("{NCCL}{}{warning}", &NCCL[..200]), Incomplete, "peer-failed");
    assert_shows(&format!("{}{warning}", routine.trim_end()), Incomplete, "peer-failed");
}

#[test]
fn the_result_is_held_to_the_stated_fabric_or_matched_with_common_ones() {
    assert!(read(NCCL).notes[0].contains("2 x 400 Gb/s (97%)"));
    assert_eq!(outcome(&read_on(2, 400, NCCL)), (Pass, ""));
    assert_eq!(outcome(&read_on(2, 800, NCCL)), (Fail, "slow-collective"));
    let (table, end) = NCCL.split_at(NCCL.find("# Out of bounds").unwrap());
    let collapsed =
        format!("{table}8589934592 2147483648 float sum -1 429497 20.00 30.00 0 429497 20.00 30.00 0\n{end}");
    assert_eq!(outcome(&read_on(2, 400, &collapsed)), (Fail, "slow-collective"));
    // Two GPUs use two ports, small messages fill none, and one node uses none.
    for text in [
        NCCL.to_owned(),
        NCCL.replace("2147483648", "2097152").replace("96.", "9."),
        NCCL.replace("n2", "n1").replace("96.", "9."),
    ] {
        assert_eq!(read_on(8, 400, &text).verdict, Pass);
    }
}

#[test]
fn set_up_errors_are_named_by_their_cause() {
    let warnings = [
        ("Call to ibv_reg_mr failed with error Cannot allocate memory", "memlock-limit"),
        ("Call to ibv_reg_mr failed", "memlock-limit"),
        (
            "Error: failed to extend /dev/shm/nccl-a to 9637892 bytes, error: No space left on device (28)",
            "shm-too-small",
        ),
        ("Call to posix_fallocate failed : No space left on device", "shm-too-small"),
        ("Duplicate GPU detected : rank 0 and rank 1 both on CUDA device 7000", "duplicate-gpu"),
        ("Cuda failure 'an illegal memory access was encountered'", "cuda-error"),
        ("Cuda failure 2 'out of memory'", "gpu-out-of-memory"),
        (
            "socketStartConnect: connecting to address with family 0 is neither AF_INET(2) nor AF_INET6(10)",
            "no-socket-interface",
        ),
        (
            "NET/IB: Got completion from peer a with status=IBV_WC_RETRY_EXC_ERR(12) opcode=IBV_WC_SEND(0)",
            "ib-retry-exceeded",
        ),
        ("Something new", "nccl-warning"),
    ];
    for (warning, cause) in warnings {
        let ending = "n1: Test NCCL failure common.cu:1 'unhandled system error'\nExit code:    3";
        assert_shows(&format!("n1:40:55 [0] a.cc:1 NCCL WARN {warning}\n{ending}"), Incomplete, cause);
    }
}

#[test]
fn a_sound_run_passes_with_wrapped_rows_with_prose_and_with_a_low_memlock() {
    assert_eq!(read(NCCL.replace("      0\n", "\n0\n")).figures, read(NCCL).figures);
    assert_shows(&format!("{NCCL}Why is algbw lower than busbw?"), Pass, "");
    assert_shows(&format!("libibverbs: Warning: RLIMIT_MEMLOCK is 65536 bytes.\n{NCCL}"), Pass, "memlock-limit");
}

#[test]
fn rows_without_their_header_still_show_wrong_values() {
    assert_shows("1024 256 float sum -1 9.00 40.00 70.00 0 9.00 41.00 71.75 12", Fail, "wrong-values");
}

#[test]
fn what_follows_from_a_cause_does_not_hide_it() {
    let sockets =
        "n1:4:5 [0] a.cc:1 NCCL WARN Failed to open libibverbs.so[.1]\nn2:4:5 [0] NCCL INFO Using network Socket";
    assert_shows(sockets, Incomplete, "socket-fallback");
    let abort = "Watchdog caught collective operation timeout\nmpirun noticed that process rank 0 exited on signal 6";
    assert_shows(abort, Incomplete, "nccl-hang");
}
