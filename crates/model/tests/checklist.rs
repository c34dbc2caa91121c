//! Checklists as people write them, and the slips that must not get through.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::Value;
use shakedown_model::checklist::{Bound, Checklist, Criterion, DEFAULT, Limit, Scope, known_ids};
use shakedown_model::explanation::Tool;
use shakedown_model::layers::Layers;
use shakedown_model::settings::{Collective, Precision, Settings, Test};
use shakedown_model::units::Unit;

const EXAMPLE: &str = include_str!("../../../examples/h100-checklist.yaml");

/// Its keys, given with `; ` between them, start on line 4.
fn one_line(keys: &str) -> Result<Checklist, String> {
    Checklist::parse("c.yaml", &format!("lines:\n- ref: 3.10\n  text: words\n  {}\n", keys.replace("; ", "\n  ")))
}

fn criterion(keys: &str) -> Criterion {
    one_line(keys).unwrap().lines()[0].criterion.clone().unwrap()
}

fn limit(check: &str, typed: &str) -> Limit {
    criterion(&format!("check: {check}; limit: '{typed}'")).limit
}

fn planned(suite: &str, text: &str) -> Settings {
    let mut layers = Layers::built_in(suite).unwrap();
    Checklist::parse("c.yaml", text).unwrap().plan(&mut layers, None).unwrap();
    layers.settings().unwrap()
}

#[test]
fn figures_come_to_base_units_with_the_bound_that_suits_the_check() {
    use {Bound::*, Unit::*};
    for (check, typed, bound, unit, value) in [
        ("link.rdma", "46 GB/s", AtLeast, BytesPerSecond, 46e9),
        ("link.rdma", "400Gb/s", AtLeast, BytesPerSecond, 50e9),
        ("link.rdma", "≥ 400 Gbps", AtLeast, BytesPerSecond, 50e9),
        ("link.rdma", "400\u{a0}GBIT/S or more", AtLeast, BytesPerSecond, 50e9),
        ("storage.bw.read", "> 2 GiB/s", Over, BytesPerSecond, 2_147_483_648.0),
        ("storage.iops.read", "At least 100,000 iops", AtLeast, Iops, 1e5),
        ("storage.iops.read", "1.5M IOPS", AtLeast, Iops, 1.5e6),
        ("gpu.gemm.bf16", "600 tflops", AtLeast, Flops, 6e14),
        ("gpu.gemm.int8", "1.2e3 TOPS", AtLeast, Ops, 1.2e15),
        ("storage.bw.read.p99", "2 ms", AtMost, Seconds, 2e-3),
        ("gpu.health.temperature", "under 85 °C", Under, Celsius, 85.0),
        ("gpu.health.xid", "0", AtMost, Count, 0.0),
        ("node.gpus", "8", Exactly, Count, 8.0),
        ("node.burn-in.hours", "2 Days", AtLeast, Seconds, 172_800.0),
        ("custom.hpl.time", "at most 20 min", AtMost, Seconds, 1200.0),
    ] {
        assert_eq!(limit(check, typed), Limit::Figure(bound, unit.of(value)), "{typed}");
    }
    assert_eq!(limit("link.rdma", "90% of rated"), Limit::OfRated(0.9));
    assert_eq!(limit("gpu.gemm.fp8", "Within 5 % of peers"), Limit::UnderPeers(0.05));
    assert_eq!(limit("gpu.gemm.fp8", "75% of peers"), Limit::UnderPeers(0.25));
    assert_eq!(limit("gpu.memory.pattern", "0 errors"), Limit::Pass);
}

#[test]
fn a_model_matches_by_whole_words_and_a_version_by_its_parts() {
    let admits = |check, typed, found| limit(check, typed).admits(found);
    assert!(admits("node.gpu.model", "h100 80GB", "NVIDIA H100 80GB HBM3"));
    assert!(!admits("node.gpu.model", "H20", "NVIDIA H200") && !admits("node.gpu.model", "H100 NVL", "NVIDIA H100"));
    let driver = |typed| admits("node.driver.version", typed, "570.86.10");
    assert!(driver("570") && driver("570.86.10") && driver(">= 570.9") && driver("550 or later"));
    assert!(driver("570.x") && !driver("575.X"));
    assert!(!driver("57") && !driver("570.86.1") && !driver("570.124+") && !driver("570.86.10.1"));
    assert!(admits("node.gpu.vbios", "at least 96.00.74.00.09", "96.00.74.00.0D"));
    let unquoted = one_line("check: node.driver.version; limit: 570.10").unwrap();
    assert_eq!(unquoted.lines()[0].reference, "3.10");
    assert!(!unquoted.criteria().next().unwrap().limit.admits("570.1"));
}

#[test]
fn the_scope_picks_the_total_or_the_test_across_nodes() {
    for (keys, check, scope) in [
        ("check: storage.bw.read", "storage.bw.read", Scope::Node),
        ("check: Storage.BW.read; scope: Cluster", "storage.bw.read.total", Scope::Cluster),
        ("check: nccl.all_reduce; scope: per node", "nccl.all_reduce.node", Scope::Node),
        ("check: nccl.all_reduce; scope: the cluster", "nccl.all_reduce.cluster", Scope::Cluster),
    ] {
        let found = criterion(&format!("{keys}; limit: 1 GB/s"));
        assert_eq!((found.check.as_str(), found.scope), (check, scope));
    }
    assert_eq!(criterion("check: gpu.health.xid; scope: the cluster; limit: 0").scope, Scope::Gpu);
}

#[test]
fn a_slip_is_refused_with_its_line_and_the_way_to_mend_it() {
    for (keys, line, words) in [
        ("check: link.rdma; limt: 1 GB/s", 5, "did you mean `limit`?"),
        ("limit: 1 GB/s; check: link.rmda", 5, "did you mean `link.rdma`?"),
        ("check: bf16; limit: 1 TFLOPS", 4, "did you mean `gpu.gemm.bf16`?"),
        ("check: gpu.gemm.bf16; limit: 600 TFLPOS", 5, "did you mean `TFLOP/s`?"),
        ("check: gpu.gemm.bf16; limit: 600", 5, "did you mean `600 TFLOP/s`?"),
        ("check: link.rdma; limit: 46 GB", 5, "did you mean `46 GB/s`?"),
        ("check: link.rdma; limit: 46 gb/s", 5, "bytes or bits"),
        ("check: link.rdma; limit: 46 GB/S", 5, "bytes or bits"),
        ("check: link.rdma; limit: 4,6 GB/s", 5, "with a point"),
        ("check: link.rdma; limit: 1 200 MB/s", 5, "without spaces"),
        ("check: link.rdma; limit: -1 GB/s", 5, "number"),
        ("check: link.rdma; limit: 0 GB/s", 5, "would test nothing"),
        ("check: link.rdma; limit: at most 46 GB/s", 5, "at least"),
        ("check: link.rdma; limit: >= 46 GB/s", 5, "in quotes"),
        ("check: link.rdma; limit: 90%", 5, "90% of rated"),
        ("check: link.rdma; limit: within 100% of peers", 5, "above 0%"),
        ("check: link.rdma; limit:", 5, "empty"),
        ("check: link.rdma", 4, "no `limit:`"),
        ("check: link.rdma; limit: 46 GB/s; limit: 1 GB/s", 2, "duplicate"),
        ("check: link.rdma; limit: 46 GB/s; path: /data", 6, "does not apply"),
        ("check: storage.bw.read; limit: 90% of rated", 5, "no rating"),
        ("check: storage.bw.read; limit: 1 GB/s; path:", 6, "absolute"),
        ("check: storage.bw.read; limit: 1 GB/s; threads: 0", 6, "above 0"),
        ("check: storage.bw.read; limit: 1 GB/s; scope: each GPU", 6, "each node"),
        ("check: storage.bw.read; limit: 1 GB/s; scope: the clutser", 6, "did you mean `the cluster`?"),
        ("check: storage.bw.read; limit: 1 GB/s; tool: foi", 6, "did you mean `fio`?"),
        ("check: gpu.gemm.bf16; limit: 600 TFLOPS; scope: each node", 6, "each GPU"),
        ("check: nccl.all_reduce; limit: 370 GB/s", 4, "needs a scope"),
        ("check: gpu.health.ecc; limit: 0", 5, "gpu.health.ecc.uncorrected"),
        ("check: gpu.health.xid; limit: at least 1", 5, "at most"),
        ("check: custom.hpl.errors; limit: 5", 5, "`at least` or `at most`"),
        ("check: manual; limit: 1 GB/s", 5, "takes no `limit:`"),
        ("check: node.gpus; limit: 8; ticked: {by: me, date: 2027-01-02}", 6, "manual"),
        ("check: node.gpus; limit: 8; waiver: {by: me, reason: why}", 6, "date"),
        ("check: node.gpus; limit: 8; waiver: {by: '', date: 2027-01-02, reason: why}", 6, "`by:` is empty"),
        ("check: node.gpus; limit: 8; waiver: {by: me, date: 01-02-27, reason: why}", 6, "year-month-day"),
        ("check: node.gpus; limit: 8; waiver: {by: me, date: 2027-01-02, reason: why, hosts: }", 6, "hosts"),
        ("check: node.gpus; limit: 8; waiver: {by: me, date: 2027-01-02, reason: why, host: n1}", 6, "`hosts`?"),
    ] {
        let error = one_line(keys).expect_err(keys);
        assert!(error.starts_with(&format!("c.yaml: line {line}: ")) && error.contains(words), "{keys}\n{error}");
    }
}

#[test]
fn a_checklist_that_tests_nothing_or_is_too_long_is_refused() {
    let line = "- {ref: a, text: b, check: node.gpus, limit: 8}\n";
    let (twice, long) = (format!("lines:\n{line}{line}"), format!("lines:\n{}", line.repeat(1001)));
    for text in ["", "# lines:", "lines: []", "lines:\n- {ref: a, text: b, check: manual}", &twice, &long] {
        assert!(Checklist::parse("c.yaml", text).is_err(), "{text}");
    }
}

#[test]
fn a_file_from_windows_reads_like_a_clean_one_and_a_journal_gives_it_back() {
    let clean = Checklist::parse("c.yaml", EXAMPLE).unwrap();
    let saved = Checklist::parse("c.yaml", &format!("\u{feff}{}", EXAMPLE.replace('\n', " \r\n\r\n"))).unwrap();
    assert_eq!((clean.lines(), &clean.targets), (saved.lines(), &saved.targets));
    assert_eq!(serde_json::from_str::<Checklist>(&serde_json::to_string(&clean).unwrap()).unwrap(), clean);
}

#[test]
fn the_run_plans_what_the_lines_need() {
    let settings = planned("quick", EXAMPLE);
    assert!([Test::Links, Test::Dcgm].iter().all(|test| settings.tests.contains(test)) && settings.tests.is_sorted());
    assert!(settings.gemm.precisions.contains(&Precision::Fp8) && settings.dcgm.required);
    assert_eq!((settings.gpus, settings.dcgm.level), (Some(8), 3));
    assert_eq!((settings.storage.bw_threads, settings.dali.batch_small), (16, Some(512)));
    assert_eq!(settings.storage.path.unwrap().to_str(), Some("/mnt/data"));
    assert_eq!(settings.burn_in.duration.unwrap().as_secs(), 48 * 3600);
    let mut layers = Layers::built_in("quick").unwrap();
    Checklist::parse("c.yaml", EXAMPLE).unwrap().plan(&mut layers, Some(Test::Gemm)).unwrap();
    assert_eq!(layers.settings().unwrap().burn_in.duration, None);
    assert!(planned("quick", DEFAULT).tests.contains(&Test::Links));
}

#[test]
fn a_line_on_a_test_of_the_users_own_must_name_one_that_the_suite_has() {
    let suite = "custom: {hpl: {command: xhpl, figures: {rate: {pattern: '(\\S+)', unit: GFLOP/s}}}}";
    let settings = Layers::from_file("s.yaml", suite).unwrap().settings().unwrap();
    let check = |name| one_line(&format!("check: {name}; limit: 1 PFLOPS")).unwrap().check_custom_tests(&settings);
    assert_eq!(check("custom.hpl.rate"), Ok(()));
    let error = check("custom.hpl.rte").unwrap_err();
    assert!(error.contains("line 4") && error.ends_with("did you mean `custom.hpl.rate`?"), "{error}");
}

#[test]
fn a_line_that_the_users_own_test_could_never_meet_is_refused() {
    let judged = |scope: &str, keys: &str| {
        let suite =
            format!("custom: {{a: {{command: x, scope: {scope}, figures: {{t: {{pattern: '(.+)', unit: s}}}}}}}}");
        let settings = Layers::from_file("s.yaml", &suite).unwrap().settings().unwrap();
        one_line(&format!("check: custom.a.t; {keys}")).unwrap().check_custom_tests(&settings)
    };
    assert_eq!(judged("cluster", "limit: at most 50 ms; scope: the cluster"), Ok(()));
    assert_eq!(judged("cluster", "limit: measured"), Ok(()));
    for (scope, keys, words) in [
        ("cluster", "limit: at most 50 ms", "`scope: the cluster`"),
        ("node", "limit: at most 50 ms; scope: the cluster", "`scope: each node`"),
        ("node", "limit: 5 GB/s", "not in the unit"),
        ("node", "limit: pass", "no limit of its own"),
    ] {
        assert!(judged(scope, keys).unwrap_err().contains(words), "{keys}");
    }
}

#[test]
fn the_schema_names_the_checks_tools_and_keys_that_the_parser_knows() {
    let schema: Value = serde_json::from_str(include_str!("../suites/checklists/schema.json")).unwrap();
    let keys = &schema["$defs"]["line"]["properties"];
    let short = Collective::ALL.iter().map(|collective| format!("nccl.{collective}"));
    let checks = Vec::from_iter(known_ids().map(str::to_owned).chain(short).chain(["manual".to_owned()]));
    assert_eq!(keys["check"]["anyOf"][0]["enum"], Value::from(checks.clone()), "{checks:?}");
    assert_eq!(keys["tool"]["enum"], Value::from_iter(Tool::ALL.iter().map(|tool| tool.word())));
    let error = one_line("nonesuch: 1").unwrap_err();
    let mut known = Vec::from_iter(error.split('`').skip(3).step_by(2));
    known.sort_unstable();
    assert_eq!(Vec::from_iter(keys.as_object().unwrap().keys()), known);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_limit_makes_the_parser_panic_and_a_floor_is_above_zero(
        check in prop::sample::select(&["link.rdma", "node.kernel", "gpu.health", "custom.a.b", "node.gpus"][..]),
        typed in "(>=|≥|at least |within )?[0-9.,eE_ -]{0,6}(%| of |rated|[kKGMİµ°]i?|[bB]/s|ps|\\PC){0,3}",
    ) {
        if let Ok(checklist) = one_line(&format!("check: {check}; limit: {typed:?}"))
            && let Limit::Figure(Bound::AtLeast, least) = checklist.criteria().next().unwrap().limit
        {
            prop_assert!(least.value > 0.0);
        }
    }
}
