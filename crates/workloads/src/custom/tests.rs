use std::net::Ipv4Addr;

use shakedown_model::job::CustomJob;
use shakedown_model::layers::Layers;

use crate::control::told_by;

/// All that it told but the time that it took.
fn run(command: &str, more: &str) -> Vec<String> {
    let figures = r"{rate: {pattern: 'rate (\S+)', unit: GB/s}, ok: {pattern: PASSED}}";
    let suite = format!("custom: {{t: {{command: {command}, figures: {figures}, {more}}}}}");
    let (name, test) = Layers::from_file("suite", &suite).unwrap().settings().unwrap().custom.pop_first().unwrap();
    let (gpus, ports, hosts) = (Vec::new(), Vec::new(), "n[1-2]".to_owned());
    let job = CustomJob { name, test, gpus, ports, hosts, rank: 0, master: Ipv4Addr::LOCALHOST, interface: None };
    let mut told = told_by(|control| super::run(&job, control));
    told.retain(|line| !line.starts_with("custom.t.run"));
    told
}

#[test]
fn the_last_line_that_matches_gives_the_figure_in_base_units() {
    let told = run(r"'printf ''rate 1\rrate 2.5e0\r\n\377\n''; cat; echo PASSED >&2'", "");
    assert_eq!(told, ["custom.t.ok: 1", "custom.t.rate: 2500000000", "done"]);
}

#[test]
fn the_words_of_a_list_reach_no_shell() {
    assert_eq!(run("[echo, rate, '$NNODES']", ""), ["custom.t.rate: figure-missing", "done"]);
    assert_eq!(run("echo rate $NNODES$MORE", "env: {MORE: 0}"), ["custom.t.rate: 20000000000", "done"]);
}

#[test]
fn a_figure_that_is_not_a_finite_number_is_missing() {
    for word in ["nan", "inf", "1,5"] {
        assert_eq!(run(&format!("'echo rate {word}'"), ""), ["custom.t.rate: figure-missing", "done"]);
    }
}

#[test]
fn a_figure_in_a_line_that_may_be_cut_off_is_missing() {
    let told = run("echo rate 900; (printf 'rate 9'; sleep 4; echo 50) &", "");
    assert_eq!(told, ["custom.t.rate: figure-missing", "done"]);
}

#[test]
fn figures_are_withheld_unless_the_command_ends_well() {
    assert_eq!(run("echo rate 1 PASSED; exit 3", ""), ["job-failed"]);
    assert_eq!(run("echo rate 1 PASSED; exec sleep 60", "deadline: 1s"), ["deadline-missed"]);
    assert_eq!(run("echo rate 1 PASSED; echo FAILED", "fails_on: FAILED"), ["custom-failed"]);
    assert_eq!(run("echo rate 1 PASSED; sleep 4 & printf FAILED", "fails_on: FAILED"), ["custom-failed"]);
    assert_eq!(run("[no-such-program]", ""), ["tool-missing"]);
}
