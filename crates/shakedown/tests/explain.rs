//! `explain`, through the binary.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

const LOG: &str = "\
 #bytes     #iterations    BW peak[Gb/sec]    BW average[Gb/sec]   MsgRate[Mpps]
 65536      5000             197.00             196.00               0.373840
---------------------------------------------------------------------------------------
";
const XID: &str = "NVRM: Xid (PCI:0000:3b:00): 79, \x07gone\n";

fn explain(folder: &Path, arguments: &[&str], input: &str) -> (i32, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_shakedown"));
    command.current_dir(folder).arg("explain").args(arguments);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // Bad arguments end the command before it reads.
    let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
    let output = child.wait_with_output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn the_exit_code_is_the_worst_verdict_of_files_folders_and_standard_input() {
    let folder = tempfile::tempdir().unwrap();
    let run = |arguments: &[&str], input| explain(folder.path(), arguments, input);
    fs::create_dir_all(folder.path().join("logs/n1")).unwrap();
    assert_eq!(run(&["logs"], "").0, 20);
    fs::write(folder.path().join("logs/n1/link.log"), LOG).unwrap();
    fs::write(folder.path().join("logs/.hidden"), "").unwrap();
    assert_eq!(run(&["logs"], "").0, 0);
    assert_eq!(run(&[], "nothing known").0, 11);
    let (code, text) = run(&["logs", "-"], XID);
    assert_eq!(code, 10);
    assert!(text.contains("PASS logs/n1/link.log (perftest)") && text.contains("xid-79 (blame: hardware), line 1"));
    assert!(text.ends_with("FAIL: of 2 logs, 1 pass, 1 fail and 0 incomplete\n") && !text.contains('\x07'), "{text}");

    std::os::unix::fs::symlink("../elsewhere", folder.path().join("logs/n2")).unwrap();
    assert_eq!(run(&["logs"], "").0, 2);
    fs::create_dir(folder.path().join("elsewhere")).unwrap();
    fs::write(folder.path().join("elsewhere/dmesg.txt"), XID).unwrap();
    std::os::unix::fs::symlink("an editor's lock", folder.path().join("logs/.#dmesg.txt")).unwrap();
    std::os::unix::fs::symlink("..", folder.path().join("logs/n1/up")).unwrap();
    assert_eq!(run(&["logs"], "").0, 10);
}

#[test]
fn bad_arguments_are_named_and_nothing_is_judged() {
    let here = Path::new(".");
    for (arguments, words) in
        [(&["absent.log"][..], "absent.log"), (&[], "name a log"), (&["--link-rate", "50GB/s"], "gigabits")]
    {
        let (code, text) = explain(here, arguments, "");
        assert!(code == 2 && text.contains(words), "{code} {text}");
    }
}

#[test]
fn a_link_rate_is_given_in_gigabits_or_by_its_generation() {
    let code = |rate| explain(Path::new("."), &["--link-rate", rate], LOG).0;
    assert_eq!(["200Gb/s", "HDR", "400 Gbps"].map(code), [0, 0, 10]);
}

fn samples() -> PathBuf {
    let beside = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/samples");
    std::env::var_os("SHAKEDOWN_SAMPLES").map_or(beside, PathBuf::from).join("logs")
}

#[test]
fn real_logs_give_their_expected_readings() {
    let Ok(expected) = fs::read(samples().join("expected.json")) else {
        return eprintln!("skipped: no real logs; set SHAKEDOWN_SAMPLES to the folder that holds logs/expected.json");
    };
    let expected: Vec<Value> = serde_json::from_slice(&expected).unwrap();
    let names = expected.iter().map(|sample| sample["file"].as_str().unwrap());
    let (_, text) = explain(&samples(), &Vec::from_iter(names.chain(["--json"])), "");
    let document: Value = serde_json::from_str(&text).unwrap();
    let files = document["files"].as_array().unwrap();
    assert_eq!(files.len(), expected.len());
    for (sample, file) in expected.iter().zip(files) {
        assert_eq!((&file["path"], file["verdict"] == "pass"), (&sample["file"], sample["passes"] == true), "{file:#}");
        assert_eq!(file["findings"][0]["cause"], sample["cause"], "{file:#}");
        assert!(sample["blame"].is_null() || file["findings"][0]["blame"] == sample["blame"], "{file:#}");
        for (name, value) in sample["figures"].as_object().unwrap() {
            assert_eq!(file["figures"][name].as_f64(), value.as_f64(), "{name} of {file:#}");
        }
    }
}
