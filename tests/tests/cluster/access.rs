//! Reaching nodes, and input that is wrong.

use shakedown_tests::Cluster;

const BRIEF_GEMM: &str = "shakedown run-gemm --gpus 0 --duration 1s";

#[test]
fn nodes_that_cannot_be_reached_are_named_and_the_others_are_tested() {
    let cluster = Cluster::up("n1:bare n2:bare n3:bare");
    cluster.control("link n2 off");
    let run = cluster.run(&format!("{BRIEF_GEMM} logs n1,n2,stranger@n3,nowhere"));
    run.expect(11, &["ssh-key-refused n3", "unknown-host nowhere", "unreachable n2"]);
    assert_eq!(run.fit_hosts(), "n1");
}

#[test]
fn an_account_without_a_shell_is_not_taken_for_an_agent_that_cannot_start() {
    let cluster = Cluster::up("n1:bare n2:bare");
    let run = cluster.run(&format!("{BRIEF_GEMM} logs nobody@n1,mute@n2"));
    assert_eq!(run.output.matches("did not run the command that it was given").count(), 2, "{}", run.output);
    run.says(11, "This account is currently not available");
}

#[test]
fn host_keys_are_checked_as_the_users_config_says_and_never_asked_about() {
    let cluster = Cluster::up("n1:bare n2:bare n3:bare");
    let state = cluster.state.display();
    let other = std::fs::read_to_string(format!("{state}/user_key.pub")).unwrap();
    std::fs::write(cluster.path("known"), format!("n1 {other}")).unwrap();
    let known = cluster.path("known").display().to_string();
    let config =
        format!("IdentityFile {state}/user_key\nUserKnownHostsFile {known}\nHost n3\nStrictHostKeyChecking accept-new");
    // As for ssh -F, it may have any name and any owner.
    std::fs::write(cluster.path("site[1] \"config"), config).unwrap();
    std::os::unix::fs::chown(cluster.path("site[1] \"config"), Some(4001), None).unwrap();
    let run = cluster.run(&format!("{BRIEF_GEMM} --ssh-config site* logs n1,n2,n3"));
    run.expect(11, &["host-key-changed n1", "host-key-unknown n2"]);
    assert_eq!(run.fit_hosts(), "n3");
}

#[test]
fn a_node_without_docker_or_the_right_to_use_it_is_an_error_unless_jobs_run_on_the_host() {
    let cluster = Cluster::up("n1 n2:bare");
    cluster.run(&format!("{BRIEF_GEMM} logs guest@n1,n2")).expect(11, &["docker-missing n2", "docker-permission n1"]);
    cluster.run(&format!("{BRIEF_GEMM} --runtime host logs guest@n1")).expect(0, &[]);
}

#[test]
fn the_agent_is_sent_once_past_a_noisy_login_a_noexec_mount_and_another_users_folder() {
    let cluster = Cluster::up("n1:bare");
    cluster.on("n1", "echo 'printf \"welcome\"; echo oops >&2' >/home/tester/.bashrc");
    cluster.on(
        "n1",
        "mount -o remount,bind,noexec /var/tmp && mount -t tmpfs tmpfs /tmp && mkdir -m 777 /tmp/shakedown-agent-4001",
    );
    let cached = || {
        cluster.run("shakedown discover tester@n1").says(0, "A run would use: --gpus 0 --ssh-iface eth0");
        cluster.on("n1", "find /var/tmp /tmp /home -path '*shakedown-agent*' -type f -printf '%h %i %T@\\n'")
    };
    let first = cached();
    assert!(first.starts_with("/home/tester/.cache/") && first.lines().count() == 1, "{first}");
    assert_eq!(cached(), first);
}

#[test]
fn nodes_that_share_a_home_folder_do_not_replace_the_agent_under_each_other() {
    let cluster = Cluster::up("n1:bare n2:bare");
    for node in ["n1", "n2"] {
        cluster.on(node, "mount --bind /srv/shared /home/tester && mount -o remount,bind,noexec /var/tmp");
        cluster.on(node, "mount -t tmpfs -o noexec tmpfs /tmp");
    }
    // Containers mount the agent by this path.
    let test = "--set 'tests=[custom]' --set 'custom.own.command=test -e \"$(readlink /proc/$PPID/exe)\"'";
    cluster.run(&format!("shakedown run-all --gpus 0 {test} logs 'tester@n[1-2]'")).expect(0, &[]);
    assert_eq!(cluster.on("n1", "ls /home/tester/.cache/* | wc -l"), "1");
}

#[test]
fn an_agent_that_cannot_start_is_explained() {
    let cluster = Cluster::up("n1:bare");
    std::fs::write(cluster.path("foreign"), b"\x7fELF\0\0\0\0").unwrap();
    let run = cluster.run(&format!("{BRIEF_GEMM} --agent foreign logs n1"));
    run.expect(11, &["agent-cannot-start n1"]);
    run.says(11, "--agent FILE");
}

#[test]
fn bad_input_exits_2_with_its_cause_and_leaves_earlier_runs_alone() {
    let cluster = Cluster::up("n1:bare");
    let first = cluster.run(&format!("{BRIEF_GEMM} logs n1"));
    std::fs::write(cluster.path("bad.yaml"), "gemm:\n\tduration: 5s\n").unwrap();
    let cases = [
        ("logs n1,n1", "n1 is in the host list twice"),
        ("logs @absent", "absent: No such file"),
        ("bad.yaml/logs n1", "cannot write to bad.yaml/logs"),
        ("--suite bad.yaml logs n1", "line 2"),
        ("--suite quik logs n1", "choose quick, standard or burn-in"),
        ("--storage /absent logs n1", "no node has the storage folder /absent"),
        ("--bw-threads 0 logs n1", "--bw-threads: storage.bw_threads must be from 1"),
        ("--stg-extra-flags --filename=/dev/null logs n1", "choose fio's files"),
        ("--ssh-config logs logs n1", "logs: Is a directory"),
        ("--level 3 --set tests=[gemm] logs n1", "`tests` leaves it out"),
        ("--checklist default --set dcgm.required=true --set tests=[gemm] logs n1", "`tests` leaves it out"),
        ("--image bad.yaml logs n1", "is not a bundle"),
    ];
    for (arguments, words) in cases {
        let run = cluster.run(&format!("shakedown run-all --gpus 0 {arguments}"));
        run.says(2, words);
        assert_eq!(run.report, first.report);
    }
    assert_eq!(cluster.path("logs").read_dir().unwrap().count(), 2);
}

#[test]
fn the_controller_leaves_no_ssh_socket_behind() {
    let cluster = Cluster::up("n1:bare n2:bare");
    let often = "for _ in $(seq 8); do shakedown discover n1,n2 >/dev/null; done";
    let run = cluster.run(&format!("unshare --mount sh -c 'cp $(which shakedown) /run; mount -t tmpfs tmpfs /tmp; PATH=/run:$PATH; {often}; ls /tmp'"));
    assert_eq!((run.code, &*run.output), (0, ""));
}

#[test]
fn discover_gives_every_fact_as_json() {
    let cluster = Cluster::up("n1 n2:bare");
    let run = cluster.run("shakedown discover --json n1,n2");
    let found: serde_json::Value = serde_json::from_str(&run.output).unwrap();
    let nodes = found["nodes"].as_array().unwrap();
    assert_eq!(
        (run.code, &nodes[1]["inventory"]["hostname"], &nodes[1]["inventory"]["engine"]),
        (0, &"n2".into(), &"absent".into())
    );
    assert!(nodes[0]["inventory"]["engine"]["ready"]["version"].is_string());
}
