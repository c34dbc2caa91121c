//! Faults on nodes and on the controller, one at a time.

use std::os::unix::fs::PermissionsExt;
use std::process::Child;
use std::time::Duration;

use shakedown_tests::{BRIEF, Cluster, SHARED, binary, signal, wait_until};

const TWO_TESTS: &str = "shakedown run-all --gpus 0 --suite quick --io-depth 2 --set 'tests=[stg-bw, stg-iops]' \
                         --set 'storage.time={min: 2s, max: 2s}'";
const LONG_TEST: &str = "shakedown run-stg-iops --gpus 0 --suite quick --io-depth 2 --duration 300s";

fn slow_cluster(specs: &str) -> Cluster {
    let cluster = Cluster::up(specs);
    specs.split(' ').for_each(|spec| cluster.control(&format!("disk {} 20000000 500", &spec[..2])));
    cluster
}

fn start_until_second_step(cluster: &Cluster, arguments: &str) -> Child {
    let child = cluster.start(&format!("{TWO_TESTS} {arguments}"));
    wait_until("the second step runs", || cluster.journal().contains("raw/002-") && cluster.runs_on("n2", "fio"));
    child
}

#[test]
fn a_broken_connection_costs_a_reconnect_and_the_step_in_hand() {
    let cluster = slow_cluster("n1:bare n2:bare");
    let child = start_until_second_step(&cluster, &format!("--storage {SHARED} logs tester@n[1-2]"));
    cluster.on("n2", "kill -KILL $(pgrep -f '^sshd.*tester')");
    let run = cluster.finish(child);
    run.expect(0, &["node-outage n2"]);
    assert!(cluster.log(&run, "storage.iops.read", "n1").contains("started anew"));
    assert!(!cluster.log(&run, "storage.bw.read", "n2").contains("started anew"));
    cluster.assert_clean();
}

/// Each node gets a port, and a test whose first start gives it seven errors and waits to be cut off.
fn start_until_port_errors(cluster: &Cluster, hosts: &[&str]) -> Child {
    let port = "/sys/class/infiniband/mlx5_0/ports/1";
    let hca = format!(
        "mount -t tmpfs none /sys/class && mkdir -p {port}/counters && cd {port} && echo '1: CA' >../../node_type && \
         echo InfiniBand >link_layer && echo '4: ACTIVE' >state && echo 400 >rate && echo 0 >counters/symbol_error && \
         chmod 666 counters/symbol_error"
    );
    hosts.iter().for_each(|host| drop(cluster.on(host, &hca)));
    let (counter, note_agent) = (format!("{port}/counters/symbol_error"), "ps -o ppid= $PPID >/sys/class/agent");
    let command = format!("grep -q 7 {counter} || {{ {note_agent}; echo 7 >{counter}; sleep 99; }}");
    std::fs::write(cluster.path("own.yaml"), format!("custom: {{own: {{command: '{command}'}}}}")).unwrap();
    let child = cluster.start(&format!("shakedown run-custom --gpus 0 --suite own.yaml logs {}", hosts.join(",")));
    wait_until("the errors are there", || hosts.iter().all(|host| cluster.runs_on(host, "sleep 99")));
    child
}

#[test]
fn errors_of_a_job_that_ends_out_of_reach_are_handed_over_and_a_node_that_cannot_does_not_pass() {
    let cluster = Cluster::up("n1:bare n2:bare");
    let child = start_until_port_errors(&cluster, &["n1", "n2"]);
    cluster.on("n1", "kill -HUP $(cat /sys/class/agent)");
    cluster.on("n2", "kill -KILL $(cat /sys/class/agent)");
    let run = cluster.finish(child);
    run.expect(10, &["node-outage n1", "port-errors n1", "watch-lost n2"]);
    assert_eq!((run.value("link.errors", "n1"), &*run.fit_hosts()), (7.0, ""));
    cluster.run("shakedown retest logs n2").says(0, "All the runs together");
    let merged = std::fs::read_to_string(cluster.path("logs/report.json")).unwrap();
    assert_eq!(serde_json::from_str::<serde_json::Value>(&merged).unwrap()["nodes"][1]["verdict"], "pass");
}

#[test]
fn errors_of_the_job_in_hand_outlast_a_killed_controller() {
    let cluster = Cluster::up("n1:bare");
    let child = start_until_port_errors(&cluster, &["n1"]);
    signal(&child, "KILL");
    cluster.finish(child);
    cluster.run("shakedown resume logs").expect(10, &["port-errors n1"]);
    assert_eq!(cluster.on("n1", "find /var/tmp -name 'seen.*'"), "");
}

#[test]
fn the_jobs_of_an_agent_that_left_by_itself_are_repeated() {
    let cluster = slow_cluster("n1:bare n2:bare");
    let child = start_until_second_step(&cluster, "logs n1,n2");
    cluster.on("n2", "pkill -HUP -f '^/var/tmp/shakedown-agent'");
    cluster.finish(child).expect(0, &["node-outage n2"]);
    cluster.assert_clean();
}

#[test]
fn a_node_that_was_given_up_just_before_an_outage_ended_is_taken_back_with_the_others() {
    let cluster = slow_cluster("n1:bare n2:bare");
    let child = start_until_second_step(&cluster, "logs n1,n2");
    let refuse = "nft 'add table ip cut; add chain ip cut in { type filter hook input priority 0; };
        add rule ip cut in tcp dport 22 tcp flags syn reject with tcp reset'; pkill -KILL -f '^sshd.*root'";
    // Each is waited for until 40 s after its last word.
    for (node, seconds) in [("n2", 15), ("n1", 31)] {
        cluster.on(node, refuse);
        std::thread::sleep(Duration::from_secs(seconds));
    }
    for node in ["n2", "n1"] {
        cluster.on(node, "nft delete table ip cut");
    }
    cluster.finish(child).expect(0, &["node-outage n1", "node-outage n2"]);
    cluster.assert_clean();
}

#[test]
fn a_node_whose_line_breaks_while_it_gets_the_agent_gets_it_again() {
    let cluster = Cluster::up("n1:bare n2:bare");
    cluster.control("link n2 1mbit");
    let child = cluster.start(&format!("shakedown run-stg-iops {BRIEF} logs n1,n2"));
    wait_until("the agent is on its way", || cluster.runs_on("n2", "^head -c [0-9]*$"));
    cluster.on("n2", "pkill -KILL -f '^sshd.*root'");
    cluster.control("link n2 10gbit");
    cluster.finish(child).expect(0, &["node-outage n2"]);
    cluster.assert_clean();
}

#[test]
fn a_node_whose_line_breaks_during_the_survey_is_surveyed_again_and_so_is_one_that_was_out_of_reach() {
    let cluster = Cluster::up("n1:bare n2:bare");
    cluster.on("n2", "mkfifo /run/slow && mount --bind /run/slow /proc/cpuinfo");
    cluster.control("run ip route add blackhole 198.18.0.1");
    let child = cluster.start(&format!("shakedown run-stg-iops {BRIEF} logs n1,n2"));
    wait_until("n2 has its agent", || cluster.runs_on("n2", "^/var/tmp/.* agent"));
    cluster.control("run ip route delete blackhole 198.18.0.1");
    // Opening the pipe waits until the survey reads it.
    cluster.on(
        "n2",
        "timeout 60 sh -c \"exec 3>/run/slow; umount -l /proc/cpuinfo; pkill -KILL -f '^/var/tmp/.* agent'\"",
    );
    cluster.finish(child).expect(0, &["node-outage n2"]);
    cluster.assert_clean();
}

#[test]
fn a_node_whose_line_breaks_while_it_gets_the_image_joins_the_others_late() {
    let cluster = Cluster::up("n1 n2");
    crate::slurm::import_image(&cluster, "n2", "small");
    cluster.run("shakedown discover n1").says(0, "A run would use");
    cluster.control("link n1 1mbit");
    let child = cluster.start(&format!("shakedown run-stg-iops {BRIEF} --image small --storage {SHARED} logs n1,n2"));
    wait_until("the image is on its way", || cluster.runs_on("n1", "/var/tmp/.* load-image"));
    cluster.on("n1", "pkill -KILL -f '^sshd.*root'");
    cluster.control("link n1 10gbit");
    let run = cluster.finish(child);
    run.expect(0, &["node-outage n1"]);
    run.says(0, ", shared by n[1-2]");
}

#[test]
fn a_resume_that_reaches_no_node_costs_nothing_and_only_the_controllers_own_restart_is_a_symptom() {
    let mut cluster = slow_cluster("n1:bare n2:bare");
    let child = start_until_second_step(&cluster, "logs n1,n2");
    signal(&child, "KILL");
    cluster.finish(child);
    for node in ["n1", "n2"] {
        cluster.kill(node);
        cluster.boot(node);
    }
    std::fs::write(cluster.path("strange"), "UserKnownHostsFile /dev/null").unwrap();
    cluster.run("shakedown resume --ssh-config strange logs/latest/").says(11, "shakedown resume logs/2");
    let run = cluster.run("unshare --uts sh -c 'hostname n1; shakedown resume logs'");
    run.expect(11, &["node-restarted n1", "restarted-between n2"]);
    assert_eq!(run.fit_hosts(), "n2");
}

#[test]
fn a_node_that_restarts_is_set_aside_and_clean_removes_only_what_it_left() {
    let mut cluster = slow_cluster("n1:bare n2:bare");
    let child = start_until_second_step(&cluster, "logs n1,n2");
    cluster.kill("n2");
    cluster.boot("n2");
    let run = cluster.finish(child);
    run.expect(11, &["node-restarted n2"]);
    assert_eq!(run.fit_hosts(), "n1");

    let lookalike = "/var/tmp/shakedown-19990101-000000-abcdef/n2";
    cluster.on("n2", &format!("mkdir -p {lookalike}"));
    cluster.run("shakedown clean n1,n2").says(0, "n2: removed /var/tmp/shakedown-2");
    cluster.on("n2", &format!("rmdir {lookalike}"));
    cluster.assert_clean();
}

#[test]
fn resume_goes_on_after_a_killed_controller_and_a_torn_line_without_repeating_finished_steps() {
    let cluster = slow_cluster("n1:bare n2:bare");
    let child = start_until_second_step(&cluster, &format!("--storage {SHARED} logs n1,n2"));
    signal(&child, "KILL");
    cluster.finish(child);
    let before = cluster.journal();
    std::fs::write(cluster.path("logs/latest/journal.jsonl"), format!("{before}{{\"time\":\"20")).unwrap();
    cluster.run("shakedown status logs").says(11, "was cut off");

    let run = cluster.run("shakedown resume logs");
    run.expect(0, &[]);
    assert!(cluster.journal().starts_with(&before));
    assert!(!cluster.log(&run, "storage.bw.read", "n1").contains("started anew"));
    cluster.assert_clean();
    cluster.run("shakedown resume logs").says(0, "nothing left to do");
}

#[test]
fn a_detached_run_outlives_its_login_keeps_other_runs_off_and_stops_on_request() {
    let cluster = slow_cluster("n1:bare");
    cluster.run(&format!("{LONG_TEST} --detach --storage /absent logs n1")).says(2, "no node has the storage folder");
    let login = format!("setsid --wait sh -c '{LONG_TEST} --detach logs n1; trap \"\" HUP; kill -HUP 0'");
    cluster.run(&login).says(0, "shakedown stop logs/2");
    wait_until("fio runs", || cluster.runs_on("n1", "fio"));
    cluster.run("shakedown status logs").says(11, "is going: stg-iops on 1 node");
    cluster.run("shakedown resume logs").says(2, "still going");
    let others =
        [format!("{LONG_TEST} other guest@n1"), "shakedown clean n1".to_owned()].map(|line| cluster.start(&line));
    others.into_iter().for_each(|other| cluster.finish(other).says(11, "Another run is testing the node"));
    assert!(cluster.runs_on("n1", "fio"));

    cluster.run("shakedown stop logs").says(0, "was stopped");
    let log = std::fs::read_to_string(cluster.path("logs/latest/controller.log")).unwrap();
    assert!(log.contains("Every node has confirmed"), "{log}");
    cluster.assert_clean();
}

#[test]
fn a_closed_terminal_stops_the_run_in_order_and_a_second_ctrl_c_leaves_at_once() {
    let cluster = slow_cluster("n1:bare");
    let child = cluster.start(&format!("--default-signal=HUP {LONG_TEST} logs n1"));
    wait_until("fio runs", || cluster.runs_on("n1", "fio"));
    signal(&child, "HUP");
    cluster.finish(child).expect(130, &[]);
    cluster.assert_clean();

    let child = cluster.start("shakedown resume logs");
    wait_until("fio runs", || cluster.runs_on("n1", "fio"));
    cluster.control("freeze n1");
    signal(&child, "INT");
    wait_until("it is stopping", || cluster.journal().matches("\"stopping\"").count() == 2);
    signal(&child, "INT");
    let run = cluster.finish(child);
    run.says(130, "Not confirmed idle: n1");
    run.expect(130, &[]);
}

#[test]
fn a_full_disk_on_the_controller_stops_the_run_and_it_resumes_once_there_is_room() {
    let cluster = slow_cluster("n1:bare");
    let script = format!(
        "mkdir small && mount -t tmpfs -o size=6m none small\n{TWO_TESTS} small n1 &\n\
         until grep -qs raw/001 small/latest/journal.jsonl; do sleep 0.1; done; cat /dev/zero >small/filler\n\
         wait $!; echo \"first: $?\"; rm small/filler; shakedown resume small"
    );
    std::fs::write(cluster.path("script"), script).unwrap();
    let run = cluster.run("unshare --mount sh script");
    ["first: 1\n", "No space left on device", "Every node has confirmed", "PASS"]
        .iter()
        .for_each(|words| run.says(0, words));
    cluster.assert_clean();
}

#[test]
fn two_names_for_one_machine_and_too_few_open_files_are_refused() {
    let cluster = Cluster::up("n1:bare");
    cluster.run(&format!("{LONG_TEST} logs n1,tester@198.18.0.1")).says(2, "are one machine, n1");
    cluster.run(&format!("prlimit --nofile=1024 {LONG_TEST} logs 'n[1-400]'")).says(2, "raise the hard limit");
}

#[test]
fn a_node_that_floods_or_sends_garbage_loses_only_its_own_result() {
    let cluster = Cluster::up("n1:bare n2:bare n3:bare n4:bare");
    std::fs::copy(binary(), cluster.state.join("srv/real")).unwrap();
    let agent = r#"#!/bin/sh
        [ $(hostname) = n1 ] && exec /srv/real "$@"
        echo 'shakedown: ready'
        case $(hostname) in
        n2) cat /dev/zero ;;
        n3) yes '{"output":{"task":0,"text":"not mine"}}' ;;
        n4) head -c 100000 /dev/urandom ;;
        esac"#;
    std::fs::write(cluster.path("agent"), agent).unwrap();
    std::fs::set_permissions(cluster.path("agent"), PermissionsExt::from_mode(0o755)).unwrap();
    let run = cluster.run("shakedown run-gemm --gpus 0 --duration 1s --agent agent logs 'n[1-4]'");
    let findings = run.report["findings"].as_array().unwrap();
    assert!(findings.iter().all(|finding| finding["cause"] == "node-garbled"), "{}", run.output);
    assert_eq!((run.code, &*run.fit_hosts()), (11, "n1"));
}

#[test]
fn a_jump_host_that_takes_one_login_at_a_time_and_one_session_for_each_is_ordinary() {
    let cluster = Cluster::up("jump:bare n1:bare n2:bare n3:bare n4:bare");
    let state = cluster.state.display();
    let strict = "-p 2222 -o MaxStartups=1 -o MaxSessions=1 -o AllowTcpForwarding=yes -o Banner=/etc/passwd";
    for node in ["jump", "n1", "n2", "n3", "n4"] {
        cluster.on(node, &format!("/usr/sbin/sshd {strict} -f {state}/sshd_config"));
    }
    std::fs::write(cluster.path("config"), format!("Include {state}/ssh_config\nPort 2222\nHost n*\nProxyJump jump"))
        .unwrap();
    let run = cluster.run("shakedown discover --ssh-config config 'tester@n[1-4]'");
    run.says(0, "A run would use");
}
