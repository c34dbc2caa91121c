//! The flags that change a suite's settings. Their fields are named as in Bobber's `command_parameters.json`.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use serde::{Deserialize, Serialize};
use shakedown_model::checklist::explain_yaml;
use shakedown_model::layers::{Layers, SettingsError};
use shakedown_model::settings::{Collective, Precision, ReadPattern, Runtime, Span, Test, WritePattern};
use shakedown_model::units::Bytes;

use crate::exit::Failure;

#[derive(Args, Default, Deserialize)]
#[serde(default)]
#[command(next_help_heading = "Settings")]
pub struct Flags {
    /// GPUs in each node; 0 states that none is expected [default: as found]
    #[arg(long, value_name = "N", value_parser = gpus)]
    gpus: Option<u32>,
    /// A preset such as dgx-h100; other flags win over it
    #[arg(long, value_name = "NAME")]
    system: Option<String>,
    /// How long the command's test runs, such as 90s or 2h; with run-all, the GEMM load; with a burn-in, all of it
    #[arg(long, value_name = "TIME", value_parser = duration)]
    #[serde(skip)]
    duration: Option<Duration>,
    /// Repeat the tests this many times
    #[arg(long, value_name = "N")]
    iterations: Option<u32>,
    /// Repeat the tests on the first 1, 2, ... N hosts
    #[arg(long)]
    sweep: bool,
    /// Wait between tests
    #[arg(long, value_name = "SECONDS")]
    pause: Option<u32>,
    /// docker or host; under Slurm also apptainer or pyxis [default: what the nodes have]
    #[arg(long)]
    runtime: Option<Runtime>,
    /// An image's name, or a file that `export` wrote; under Slurm also a .sif or .sqsh file
    #[arg(long, value_name = "NAME|FILE")]
    image: Option<String>,
    /// Also read the facts that need root, through sudo -n
    #[arg(long)]
    sudo: bool,
    /// Change any setting of the suite, as in storage.file_size=1GiB
    #[arg(long, value_name = "KEY=VALUE", value_parser = assignment)]
    set: Vec<(String, String)>,

    /// Any of fp64, fp32, tf32, fp16, bf16, fp8, int8
    #[arg(long, value_name = "LIST", value_delimiter = ',', help_heading = "GPUs")]
    precision: Vec<Precision>,
    /// The level of DCGM's diagnostic, from 1 (seconds) to 4 (hours) [default: 1]
    #[arg(long, value_name = "N", help_heading = "GPUs")]
    pub level: Option<u32>,

    /// The interface on which the nodes reach each other [default: as found]
    #[arg(long, value_name = "NAME", help_heading = "Network")]
    ssh_iface: Option<String>,
    /// The HCAs to use, as in mlx5_0,mlx5_3 [default: the compute ones]
    #[arg(long, value_name = "LIST", help_heading = "Network")]
    nccl_ib_hcas: Option<String>,
    /// The GID index for RoCE
    #[arg(long, value_name = "N", help_heading = "Network")]
    compute_gid: Option<u8>,
    /// The traffic class for RoCE
    #[arg(long, value_name = "N", help_heading = "Network")]
    nccl_tc: Option<u8>,
    /// Sweep up to this message size [default: until the curve levels off]
    #[arg(long, value_name = "GIB", help_heading = "Network")]
    nccl_max: Option<f64>,
    /// Any of all_reduce, all_gather, reduce_scatter, alltoall, broadcast
    #[arg(long, value_name = "LIST", value_delimiter = ',', help_heading = "Network")]
    collective: Vec<Collective>,
    /// A variable for NCCL
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment, help_heading = "Network")]
    nccl_env: Vec<(String, String)>,
    /// A folder on the nodes with the site's libnccl.so.2 or network plugins
    #[arg(long, value_name = "FOLDER", help_heading = "Network")]
    nccl_lib: Vec<PathBuf>,
    /// Measure the path between every two nodes
    #[arg(long, help_heading = "Network")]
    all_pairs: bool,
    /// Slurm's topology.conf, so that a slow switch can be named
    #[arg(long, value_name = "FILE", help_heading = "Network")]
    topology: Option<PathBuf>,

    /// A folder on the file system to test [default: what `cast` recorded, else /var/tmp]
    #[arg(long, value_name = "PATH", help_heading = "Storage")]
    storage: Option<PathBuf>,
    /// fio threads on each node, for 1 MiB blocks
    #[arg(long, value_name = "N", help_heading = "Storage")]
    bw_threads: Option<u32>,
    /// fio threads on each node, for 125 KiB blocks
    #[arg(long = "125k-threads", value_name = "N", help_heading = "Storage")]
    stg_125k_threads: Option<u32>,
    /// fio threads on each node, for 4 KiB blocks
    #[arg(long, value_name = "N", help_heading = "Storage")]
    iops_threads: Option<u32>,
    /// Requests that each thread keeps in flight
    #[arg(long, value_name = "N", help_heading = "Storage")]
    io_depth: Option<u32>,
    /// fio's engine; Bobber's baselines assume posixaio
    #[arg(long, value_name = "NAME", help_heading = "Storage")]
    io_engine: Option<String>,
    /// Go through the page cache, which may flatter the figures
    #[arg(long, help_heading = "Storage")]
    no_direct: bool,
    /// read or randread
    #[arg(long, value_name = "NAME", help_heading = "Storage")]
    read_pattern: Option<ReadPattern>,
    /// write or randwrite
    #[arg(long, value_name = "NAME", help_heading = "Storage")]
    write_pattern: Option<WritePattern>,
    /// More fio options, which win over shakedown's
    #[arg(long, value_name = "ARGS", allow_hyphen_values = true, help_heading = "Storage")]
    stg_extra_flags: Option<String>,

    /// The batch for 800x600 images
    #[arg(long, value_name = "N", help_heading = "DALI")]
    batch_size_sm: Option<u32>,
    /// The batch for 3840x2160 images
    #[arg(long, value_name = "N", help_heading = "DALI")]
    batch_size_lg: Option<u32>,
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .ok_or("join a name and a value with =")
}

fn gpus(text: &str) -> Result<u32, &'static str> {
    text.parse().map_err(|_| "give a count, or leave the flag out to test all")
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    humantime::parse_duration(text).map_err(|_| "give a time with its unit, as in 90s, 10m or 48h")
}

/// Sets keys, naming as their origin the flag, or else the file that the flags were read from.
struct Setter<'a> {
    layers: &'a mut Layers,
    file: Option<&'a str>,
}

impl Setter<'_> {
    fn set(&mut self, flag: &str, key: &str, value: Option<impl Serialize>) -> Result<(), Failure> {
        Ok(value.map_or(Ok(()), |value| self.layers.set(self.file.unwrap_or(flag), key, value))?)
    }
}

fn unless_empty<T>(list: &[T]) -> Option<&[T]> {
    (!list.is_empty()).then_some(list)
}

impl Flags {
    /// `only` is the one test that the command runs.
    pub fn apply(&self, layers: &mut Layers, file: Option<&str>, only: Option<Test>) -> Result<(), Failure> {
        self.system.iter().try_for_each(|name| layers.apply_system(name))?;
        let setter = &mut Setter { layers, file };
        setter.set("--gpus", "gpus", self.gpus)?;
        setter.set("--iterations", "iterations", self.iterations)?;
        setter.set("--sweep", "sweep", self.sweep.then_some(true))?;
        setter.set("--pause", "pause", self.pause.map(|seconds| format!("{seconds}s")))?;
        setter.set("--runtime", "runtime", self.runtime)?;
        setter.set("--image", "image", self.image.as_ref())?;
        setter.set("--sudo", "sudo", self.sudo.then_some(true))?;
        setter.set("--precision", "gemm.precisions", unless_empty(&self.precision))?;
        setter.set("--batch-size-sm", "dali.batch_small", self.batch_size_sm)?;
        setter.set("--batch-size-lg", "dali.batch_large", self.batch_size_lg)?;
        setter.set("--level", "dcgm.level", self.level)?;
        let dcgm_asked_for = only == Some(Test::Dcgm) || self.level.is_some();
        setter.set("the command", "dcgm.required", dcgm_asked_for.then_some(true))?;
        self.apply_duration(setter, only)?;
        self.apply_network(setter)?;
        self.apply_storage(setter)?;
        self.set.iter().try_for_each(|(key, value)| {
            layers.set_yaml("--set", key, value).map_err(|error| {
                let SettingsError::Yaml { source, .. } = &error else { return error.into() };
                // The line that it starts with is of a text that the user never wrote.
                let explained = explain_yaml(source, "");
                Failure::BadInput(format!("--set: {}", explained.split_once(": ").map_or(&*explained, |(_, why)| why)))
            })
        })
    }

    fn apply_duration(&self, setter: &mut Setter, only: Option<Test>) -> Result<(), Failure> {
        let text = self.duration.map(|time| humantime::format_duration(time).to_string());
        match only {
            _ if setter.layers.is_burn_in() => setter.set("--duration", "burn_in.duration", text),
            None | Some(Test::Gemm | Test::CpuGemm) => {
                setter.set("--duration", "gemm.cpu_duration", text.as_ref().filter(|_| only.is_some()))?;
                setter.set("--duration", "gemm.duration", text)
            }
            Some(Test::Links) => setter.set("--duration", "network.link_duration", text),
            Some(Test::Dali) => setter.set("--duration", "dali.time", self.duration.map(Span::exactly)),
            Some(Test::Nccl | Test::StorageMetadata | Test::Dcgm | Test::Custom) if text.is_some() => Err(
                Failure::bad_input("this test does a fixed amount of work; use --iterations in place of --duration"),
            ),
            Some(_) => setter.set("--duration", "storage.time", self.duration.map(Span::exactly)),
        }
    }

    fn apply_network(&self, setter: &mut Setter) -> Result<(), Failure> {
        // Bobber writes an empty string for a flag that was not given.
        let [interface, hcas] =
            [&self.ssh_iface, &self.nccl_ib_hcas].map(|text| text.as_ref().filter(|text| !text.is_empty()));
        let hcas = hcas.map(|list| Vec::from_iter(list.trim_start_matches('=').split(',').map(str::trim)));
        setter.set("--ssh-iface", "network.interface", interface)?;
        setter.set("--nccl-ib-hcas", "network.hcas", hcas)?;
        setter.set("--compute-gid", "network.gid", self.compute_gid)?;
        setter.set("--nccl-tc", "network.traffic_class", self.nccl_tc)?;
        setter.set("--all-pairs", "network.all_pairs", self.all_pairs.then_some(true))?;
        setter.set("--topology", "network.topology", self.topology.as_ref())?;
        setter.set(
            "--nccl-max",
            "nccl.max_size",
            self.nccl_max.map(|size| Bytes((size * Bytes::GIB as f64) as u64)),
        )?;
        setter.set("--nccl-max", "nccl.stop_when_level", self.nccl_max.map(|_| false))?;
        setter.set("--collective", "nccl.collectives", unless_empty(&self.collective))?;
        setter.set("--nccl-lib", "nccl.libraries", unless_empty(&self.nccl_lib))?;
        self.nccl_env
            .iter()
            .try_for_each(|(name, value)| setter.set("--nccl-env", &format!("nccl.env.{name}"), Some(value)))
    }

    fn apply_storage(&self, setter: &mut Setter) -> Result<(), Failure> {
        let unbalanced = || Failure::bad_input("--stg-extra-flags: a quote is not closed");
        let extra =
            self.stg_extra_flags.as_deref().map(|text| shlex::split(text).ok_or_else(unbalanced)).transpose()?;
        setter.set("--storage", "storage.path", self.storage.as_ref())?;
        setter.set("--bw-threads", "storage.bw_threads", self.bw_threads)?;
        setter.set("--125k-threads", "storage.kib125_threads", self.stg_125k_threads)?;
        setter.set("--iops-threads", "storage.iops_threads", self.iops_threads)?;
        setter.set("--io-depth", "storage.io_depth", self.io_depth)?;
        setter.set("--io-engine", "storage.engine", self.io_engine.as_ref())?;
        setter.set("--no-direct", "storage.direct", self.no_direct.then_some(false))?;
        setter.set("--read-pattern", "storage.read_pattern", self.read_pattern)?;
        setter.set("--write-pattern", "storage.write_pattern", self.write_pattern)?;
        setter.set("--stg-extra-flags", "storage.extra_flags", extra)
    }
}

#[cfg(test)]
mod tests {
    use clap::FromArgMatches;
    use serde_json::json;

    use super::*;

    #[test]
    fn no_built_in_suite_drops_the_tests_that_run_only_if_asked_for() {
        for suite in ["quick", "standard", "burn-in"] {
            let tests = Layers::built_in(suite).unwrap().settings().unwrap().tests;
            assert!(tests.contains(&Test::Dcgm) && tests.contains(&Test::Custom), "{suite}");
        }
    }

    /// The simulated and the cluster tests follow each of these settings on to its job.
    #[test]
    fn each_flag_sets_its_setting() {
        let cases = [
            ("--ssh-iface eth7", "/network/interface", json!("eth7")),
            ("--nccl-ib-hcas =mlx5_1,mlx5_10:2", "/network/hcas", json!(["mlx5_1", "mlx5_10:2"])),
            ("--compute-gid 3", "/network/gid", json!(3)),
            ("--nccl-tc 106", "/network/traffic_class", json!(106)),
            ("--nccl-max 4", "/nccl/max_size", json!(Bytes(4 * Bytes::GIB))),
            ("--nccl-max 4", "/nccl/stop_when_level", json!(false)),
            ("--collective broadcast,alltoall", "/nccl/collectives", json!(["broadcast", "alltoall"])),
            ("--nccl-env NCCL_CROSS_NIC=1", "/nccl/env/NCCL_CROSS_NIC", json!("1")),
            ("--nccl-lib /opt/site", "/nccl/libraries", json!(["/opt/site"])),
            ("--precision fp8", "/gemm/precisions", json!(["fp8"])),
            ("--system dgx-2", "/storage/iops_threads", json!(80)),
            ("--system dgx-2 --iops-threads 7", "/storage/iops_threads", json!(7)),
        ];
        for (line, setting, value) in cases {
            let command = Flags::augment_args(clap::Command::new("run").no_binary_name(true));
            let flags = Flags::from_arg_matches(&command.get_matches_from(line.split(' '))).unwrap();
            let mut layers = Layers::built_in("standard").unwrap();
            assert!(flags.apply(&mut layers, None, None).is_ok(), "{line}");
            assert_eq!(json!(layers.settings().unwrap()).pointer(setting), Some(&value), "{line}");
        }
    }
}
