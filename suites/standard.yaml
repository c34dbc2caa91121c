# The default suite, and the base of every other. It names every setting; `~` leaves one to the survey.
tests: [gemm, cpu-gemm, links, nccl, stg-bw, stg-125k, stg-iops, stg-meta, dali, dcgm, custom]
gpus: ~                 # for each node; 0 states that none is expected
shared_gpu: false       # the nodes are test nodes on one card, and take turns on it
runtime: ~              # docker or host
image: ~                # an image's name, or a bundle that `export` wrote
sudo: false             # read the facts that need root, through `sudo -n`
iterations: 1
sweep: false            # repeat on the first 1, 2, ... N hosts
pause: 0s               # between tests

gemm:
  precisions: [bf16, fp16, fp8, int8, tf32, fp32, fp64]
  duration: 84s         # of GPU load, shared by the precisions
  cpu_duration: 6s
  memory_passes: 8      # each writes and reads a pattern and its inverse
  power_steps: 0        # jumps from idle to full load, on all GPUs together

network:
  interface: ~          # on which the nodes reach each other
  hcas: []              # mlx5_0 or mlx5_0:1; empty takes the compute ports
  gid: ~
  traffic_class: ~
  link_duration: 2s     # each direction of each pair
  all_pairs: false
  topology: ~           # Slurm's topology.conf, on the controller

nccl:
  collectives: [all_reduce]
  max_size: 16GiB
  stop_when_level: true
  env: {}
  libraries: []         # folders on the nodes with a site's NCCL or network plugins

storage:
  path: ~
  time: {min: 10s, max: 24s}    # each pass; it ends in between once it is steady
  file_size: 4GiB       # at most, for each thread
  bw_threads: 16
  kib125_threads: 16
  iops_threads: 200
  meta_threads: 44
  meta_files: 500       # for each thread
  io_depth: 16
  direct: true
  engine: libaio
  read_pattern: read
  write_pattern: write
  extra_flags: []

dali:
  data_sets: [800x600.jpg, 3840x2160.jpg, 800x600.tfrecord, 3840x2160.tfrecord]
  time: {min: 6s, max: 15s}     # each data set
  images: ~             # for each pipeline: 1000; on the CPU, at most 128 for each thread
  batch_small: ~        # 512; on the CPU, at most 64 for each thread
  batch_large: ~        # 256; on the CPU, at most 8 for each thread
  threads: ~            # for each pipeline

dcgm:
  level: 1              # of `dcgmi diag`, 1 to 4
  required: false       # otherwise it runs only on the nodes that have DCGM
  deadline: ~           # by level: 10m, 30m, 2h or 8h
  may_skip: [eud, cpu_eud, nccl_tests, nvbandwidth, rist, cuda_toolkit_library]   # installed apart; other skips are errors

burn_in:
  duration: ~           # with it, the run is a burn-in: see docs/burn-in.md
  cycles: ~             # one for each 15 minutes, and 8 at most

custom: {}              # your own tests, by name: see docs/custom-tests.md
