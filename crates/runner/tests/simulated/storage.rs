//! Slow and corrupting storage, local and shared.

use shakedown_model::inventory::StorageOrigin;
use shakedown_model::job::Job;
use shakedown_model::plan::Purpose;
use shakedown_model::report::Verdict;
use shakedown_model::settings::Test;

use crate::cluster::Cluster;
use crate::faults::slow_disk;

fn storage(nodes: usize, shared: bool) -> Cluster {
    Cluster::new(nodes, 1, 0).tests(&[Test::StorageBandwidth]).with(|cluster| cluster.shared_storage = shared)
}

#[test]
fn a_node_with_slow_storage_is_named_and_on_shared_storage_only_after_a_test_alone() {
    for shared in [false, true] {
        storage(2, shared).fault(slow_disk("n2")).run().shows(".F", &["slow-storage n2"]);
        let run = storage(4, shared).fault(slow_disk("n2")).run();
        run.shows(".F..", &["slow-storage n2"]);
        assert_eq!(run.steps().last().unwrap().waves.len(), if shared { 2 } else { 1 });
    }
}

#[test]
fn a_node_that_only_lost_the_race_for_shared_storage_passes() {
    let run = storage(4, true).fault(|scene, answer| match scene.purpose {
        Purpose::Nodes { .. } => slow_disk("n2")(scene, answer),
        _ => answer.scale("storage.", 3.0),
    });
    run.run().shows("....", &[]);
}

#[test]
fn a_parallel_file_system_that_is_left_untested_makes_the_run_incomplete() {
    let with = |origin| {
        let mount = |cluster: &mut Cluster| {
            cluster.nodes[0].parallel_mounts = vec!["/lustre".into()];
            cluster.nodes[0].storage.iter_mut().flatten().for_each(|storage| storage.origin = origin);
        };
        storage(1, false).with(mount).run()
    };
    let run = with(StorageOrigin::Scratch);
    run.shows("?", &["storage-untested n1"]);
    run.says("--storage /lustre");
    with(StorageOrigin::Cast).shows(".", &[]);
}

#[test]
fn one_node_that_has_the_mount_shows_that_the_others_lack_it() {
    let cluster = storage(3, false).with(|cluster| {
        for (number, storage) in cluster.nodes.iter_mut().flat_map(|node| &mut node.storage).flatten().enumerate() {
            storage.origin = StorageOrigin::Cast;
            if number > 0 {
                (storage.mount, storage.file_system) = ("/".into(), "ext4".to_owned());
            }
        }
    });
    cluster.run().shows(".??", &["storage-differs n2,n3"]);
}

#[test]
fn the_total_is_the_sum_of_all_nodes() {
    let total = storage(4, true).run().check("storage.bw.read.total").value.unwrap();
    assert!((total / 8e9 - 1.0).abs() < 0.02);
}

#[test]
fn corrupted_data_fails_and_on_shared_storage_blames_neither_reader_nor_writer_alone() {
    for (shared, nodes, finding) in [(false, ".F.", "data-corrupted n2"), (true, ".??", "data-corrupted n2,n3")] {
        let run = storage(3, shared).fault(|scene, answer| {
            if scene.on("n2") {
                answer.abort("job-failed", "crc32c: verify failed at file data.0");
            }
        });
        let run = run.run();
        run.shows(nodes, &[finding]);
        assert_eq!(run.report.verdict, Verdict::Fail);
    }
}

#[test]
fn dali_on_a_small_cpu_gets_smaller_batches_and_fewer_images_unless_they_are_stated() {
    let sizes = |gpus, cores, stated| {
        let cluster = Cluster::new(1, gpus, 0).tests(&[Test::Dali]).with(|cluster| {
            (cluster.settings.gpus, cluster.nodes[0].platform.cores) = (Some(gpus), cores);
            cluster.settings.dali.batch_large = stated;
        });
        let run = cluster.run();
        let Job::Dali(job) = &run.steps().flat_map(|step| step.tasks()).next().unwrap().job else { panic!() };
        [job.images, job.batch_small, job.batch_large]
    };
    assert_eq!([sizes(1, 2, None), sizes(0, 64, None)], [[1000, 512, 256]; 2]);
    assert_eq!([sizes(0, 2, None), sizes(0, 2, Some(100))], [[256, 128, 16], [256, 128, 100]]);
}
