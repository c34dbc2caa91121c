//! A user's own commands on the host, and all that they start.

use std::process::Child;

use shakedown_tests::{Cluster, signal, wait_until};

/// One in a process group of its own, and one in a session of its own whose parent has gone.
const ESCAPES: &str = "timeout 900 sleep 901 & (setsid sleep 902 &)";

fn start(cluster: &Cluster, command: &str, more: &str) -> Child {
    std::fs::write(cluster.path("own.yaml"), format!("custom: {{own: {{command: '{command}', {more}}}}}")).unwrap();
    cluster.start("shakedown run-custom --gpus 0 --suite own.yaml logs n1")
}

fn start_escaping(cluster: &Cluster) -> Child {
    let child = start(cluster, &format!("{ESCAPES}; ps -o ppid= $PPID >/run/agent; sleep 903"), "");
    wait_until("all have started", || (1..=3).all(|last| cluster.runs_on("n1", &format!("sleep 90{last}"))));
    child
}

#[test]
fn all_that_a_command_started_ends_with_it_at_its_deadline_and_on_ctrl_c() {
    let cluster = Cluster::up("n1:bare");
    cluster.finish(start(&cluster, ESCAPES, "deadline: 60s")).expect(0, &[]);
    assert!(!cluster.runs_on("n1", "sleep 90"));

    cluster.finish(start(&cluster, &format!("{ESCAPES}; wait"), "deadline: 2s")).expect(11, &["deadline-missed n1"]);
    assert!(!cluster.runs_on("n1", "sleep 90"));

    let child = start_escaping(&cluster);
    signal(&child, "INT");
    cluster.finish(child).expect(130, &[]);
    assert!(!cluster.runs_on("n1", "sleep 90"));
}

#[test]
fn all_that_a_command_started_ends_when_its_agent_is_killed() {
    let cluster = Cluster::up("n1:bare");
    let child = start_escaping(&cluster);
    signal(&child, "STOP");
    cluster.on("n1", "kill -KILL $(cat /run/agent)");
    wait_until("all have gone", || !cluster.runs_on("n1", "sleep 90"));
    signal(&child, "KILL");
    cluster.finish(child);
}

#[test]
fn a_failure_that_was_printed_outlasts_a_stop_but_a_complaint_about_the_stop_is_none() {
    let cluster = Cluster::up("n1:bare");
    let stopped = |command: &str| {
        let child = start(&cluster, command, "fails_on: ^WRONG");
        wait_until("it waits", || cluster.runs_on("n1", "sleep 901"));
        signal(&child, "INT");
        cluster.finish(child)
    };
    stopped("echo WRONG; sleep 1; sleep 901").expect(130, &["custom-failed n1"]);
    // The reader lies deeper than the writer, and so is killed later.
    stopped("sleep 901 | ( ( ( (read line; echo WRONG); :); :); :)").expect(130, &[]);
}

#[test]
fn a_command_sees_its_orphans_vanish_and_the_last_words_of_its_helpers_count() {
    let cluster = Cluster::up("n1:bare");
    let waits = "id=$(sleep 0.1 & echo $!); while kill -0 $id; do sleep 0.1; done";
    let command = format!("{waits}; (for line in $(seq 30) WRONG; do sleep 0.1; echo $line; done) &");
    cluster.finish(start(&cluster, &command, "deadline: 60s, fails_on: WRONG")).expect(10, &["custom-failed n1"]);
    cluster.finish(start(&cluster, "while echo on; do sleep 0.1; done &", "deadline: 2s")).says(11, "still printed");
}

#[test]
fn a_controller_that_is_stopped_for_a_while_neither_holds_a_command_up_nor_blames_its_node() {
    let cluster = Cluster::up("n1:bare");
    let floods = "until [ -e /run/go ]; do sleep 0.1; done; yes a line of some length | head -c 8000000";
    let child = start(&cluster, floods, "deadline: 20s");
    wait_until("it waits", || cluster.runs_on("n1", "sh -c until"));
    signal(&child, "STOP");
    cluster.on("n1", "touch /run/go; sleep 25");
    signal(&child, "CONT");
    cluster.finish(child).expect(0, &[]);
}

#[test]
fn commands_share_a_process_until_one_fails_or_it_is_killed_and_none_gets_the_words_of_another() {
    let cluster = Cluster::up("n1:bare");
    let tests = [
        ("a", format!("{ESCAPES}; printf \"first\\377\""), ""),
        ("b", "! pgrep -f ^sleep.90 && test -z \"$OWN\" && echo second".to_owned(), ""),
        ("c", "test $OWN = 1 && exit 3".to_owned(), "env: {OWN: 1}"),
        ("d", "true".to_owned(), ""),
        ("e", "kill -KILL $PPID".to_owned(), ""),
        ("f", "true".to_owned(), "env: {OWN: 1}"),
        ("g", "test -z \"$OWN\"".to_owned(), ""),
    ];
    let line =
        |(name, command, more): &_| format!("  {name}: {{command: 'echo $PPID >>/run/parents; {command}', {more}}}\n");
    std::fs::write(cluster.path("own.yaml"), format!("custom:\n{}", String::from_iter(tests.iter().map(line))))
        .unwrap();
    let run = cluster.run("shakedown run-custom --gpus 0 --suite own.yaml logs n1");
    let statuses = tests.each_ref().map(|(name, ..)| run.check(&format!("custom.{name}.run"), "n1")["status"].clone());
    assert_eq!(statuses, ["pass", "pass", "error", "pass", "error", "pass", "pass"], "{}", run.output);
    assert_eq!(cluster.on("n1", "uniq -c /run/parents | awk '{ printf $1 }'"), "322");
    let [first, second] = ["a", "b"].map(|name| cluster.log(&run, &format!("custom.{name}.run"), "n1"));
    assert!(first.contains("\nfirst\u{fffd}\n") && first.ends_with("(exit status 0)\n"), "{first}");
    assert!(second.starts_with("$ sh") && second.contains("\nsecond\n") && !second.contains("first"), "{second}");
    cluster.assert_clean();
}
