use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use shakedown_model::job::Cpus;
use shakedown_model::layers::Layers;
use shakedown_model::settings::{Precision, Settings};
use shakedown_model::units::{Bytes, Unit};

fn read(text: &str) -> Result<Settings, String> {
    Layers::from_file("my.yaml", text).and_then(|layers| layers.settings()).map_err(|error| error.to_string())
}

#[test]
fn every_built_in_suite_and_preset_is_valid() {
    for suite in ["quick", "standard", "burn-in"] {
        for system in ["dgx-2", "dgx-a100-single", "dgx-a100-dual", "dgx-h100", "dgx-h200", "dgx-b200"] {
            let mut layers = Layers::built_in(suite).unwrap();
            layers.apply_system(system).unwrap();
            assert_eq!(layers.settings().unwrap().network.hcas.len(), 8, "{suite}, {system}");
        }
    }
}

#[test]
fn each_value_remembers_the_last_layer_that_set_it() {
    let mut layers = Layers::from_file("my.yaml", "extends: quick\nstorage: {io_depth: 4, iops_threads: 3}").unwrap();
    layers.apply_system("dgx-2").unwrap();
    layers.set("--gpus", "gpus", 4).unwrap();
    let effect = layers.in_effect();
    let of = |key| {
        effect.iter().find(|entry| entry.key == key).map(|entry| format!("{} from {}", entry.value, entry.origin))
    };
    assert_eq!(of("storage.bw_threads").unwrap(), "4 from suite quick");
    assert_eq!(of("storage.io_depth").unwrap(), "4 from my.yaml");
    assert_eq!(of("storage.iops_threads").unwrap(), "80 from --system dgx-2");
    assert_eq!(of("gpus").unwrap(), "4 from --gpus");
}

#[test]
fn a_suite_as_people_save_it_reads_like_a_clean_one() {
    let typed = "\u{feff}---\r\n# ours\r\nextends: Quick\r\ngemm:\r\n  precisions: [BF16]\r\n  duration: 2 min\r\n\r\n\
                 storage:\r\n  file_size: 1 gib\r\nnccl:\r\n  env: {NCCL_IB_TIMEOUT: 22}\r\ndali:\r\n  # images: 5\r\n";
    let settings = read(typed).unwrap();
    assert_eq!((settings.gemm.precisions, settings.gemm.duration), (vec![Precision::Bf16], Duration::from_secs(120)));
    assert_eq!((settings.storage.file_size, settings.dali.images), (Bytes(Bytes::GIB), Some(256)));
    assert_eq!(settings.nccl.env["NCCL_IB_TIMEOUT"], "22");
}

#[test]
fn a_mistake_is_named_with_its_file_and_its_line_or_key() {
    let cases = [
        ("gemm:\n  durration: 5s", "unknown field `durration`", "line 2"),
        ("\ngemm: {precisions: [fp4]}", "`fp4` is not one of", "line 2"),
        ("storage:\n  file_size: 4096", "a number and a unit", "line 2"),
        ("tests: [gemm\n", "my.yaml", "line 2"),
        ("gpus: 1\ngpus: 2", "duplicate", "gpus"),
        ("storage: {bw_threads: 0}", "storage.bw_threads", "from 1 to 4096"),
        ("storage: {path: data}", "storage.path", "absolute"),
        ("storage: {extra_flags: [--directory=/home]}", "storage.extra_flags", "files"),
        ("", "my.yaml", "has no settings"),
        ("# nothing yet\n", "my.yaml", "has no settings"),
        ("tests: []", "tests", "one or more"),
        ("dcgm: {level: 5}", "dcgm.level", "from 1 to 4"),
        ("extends: burn-in\ntests: [nccl]", "tests", "burn-in's loads"),
        ("extends: burn-in\nsweep: true", "sweep", "off in a burn-in"),
        ("custom:\n  ../hpl: {command: x}", "is not a name", "line 2"),
        ("custom: {hpl: {deadline: 5m}}", "custom.hpl.command", "a shell line"),
        ("custom:\n  hpl: {comand: x}", "unknown field `comand`", "line 2"),
        ("custom: {hpl: {command: x, figures: {f: {pattern: '(a', unit: s}}}}", "f.pattern", "regular expression"),
        ("custom: {hpl: {command: x, figures: {f: {pattern: 'a*'}}}}", "f.pattern", "empty line"),
        ("custom: {hpl: {command: x, figures: {f: {pattern: 'a', unit: s}}}}", "f.pattern", "one (group)"),
        ("custom: {hpl: {command: x, figures: {f: {pattern: '(a)', unit: Gflop/h}}}}", "f.unit", "GFLOP/s"),
    ];
    for (text, what, place) in cases {
        let error = read(text).unwrap_err();
        assert!(error.starts_with("my.yaml: ") && error.contains(what) && error.contains(place), "{error}");
    }
}

#[test]
fn stored_settings_read_back_the_same() {
    let settings = read("extends: burn-in\ncustom: {a: {command: [xhpl, -n, 4]}, b: {command: a | b}}").unwrap();
    let commands = Vec::from_iter(settings.custom.values().map(|test| test.command.0.clone()));
    assert_eq!(commands, [["xhpl", "-n", "4"], ["sh", "-c", "a | b"]]);
    assert_eq!(read(&serde_json::to_string(&settings).unwrap()), Ok(settings));
}

#[test]
fn the_manual_s_custom_tests_are_valid() {
    let page = include_str!("../../../docs/custom-tests.md");
    let suite = page.split("```yaml").nth(1).and_then(|rest| rest.split("```").next()).unwrap();
    assert_eq!(read(suite).unwrap().custom.len(), 2);
}

#[test]
fn quantities_show_three_digits_and_a_prefix() {
    let shown =
        [Unit::Flops.of(6.934e14), Unit::BytesPerSecond.of(2.4e9), Unit::Seconds.of(2.21e-5), Unit::Iops.of(87_900.0)];
    assert_eq!(shown.map(|quantity| quantity.to_string()), ["693 TFLOP/s", "2.40 GB/s", "22.1 us", "87900 IO/s"]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_size_reads_back_from_its_own_text(number: u32, shift in 0..32_u32) {
        let size = Bytes(u64::from(number) << shift);
        prop_assert_eq!(size.to_string().parse(), Ok(size));
    }

    #[test]
    fn a_list_of_processors_reads_back_from_either_form(cpus in prop::collection::btree_set(0..64_usize, 0..40)) {
        let cpus = Vec::from_iter(cpus);
        for text in [serde_json::to_string(&cpus), serde_json::to_string(&Cpus::of(&cpus))] {
            prop_assert_eq!(&Vec::from_iter(serde_json::from_str::<Cpus>(&text.unwrap()).unwrap().iter()), &cpus);
        }
    }

    #[test]
    fn any_assignment_is_taken_or_refused_by_name(key in "(gpus|storage|nccl|env|time|min|\\.){1,4}", value in "[\\[\\]{}:~ a1s-]{0,6}") {
        let mut layers = Layers::built_in("quick").unwrap();
        if let Err(error) = layers.set_yaml("--set", &key, &value).and_then(|()| layers.settings()) {
            prop_assert!(error.to_string().starts_with("--set: ") || error.to_string().contains(" must be "), "{}", error);
        }
    }
}
