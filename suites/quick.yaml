# About a minute, without the link, 125 KiB and metadata tests. Too short and too small to sign for.
tests: [gemm, cpu-gemm, nccl, stg-bw, stg-iops, dali, dcgm, custom]

gemm:
  precisions: [bf16, fp16]
  duration: 10s
  cpu_duration: 3s
  memory_passes: 2

network:
  link_duration: 1s

nccl:
  max_size: 1GiB

storage:
  time: {min: 4s, max: 6s}
  file_size: 256MiB
  bw_threads: 4
  kib125_threads: 4
  iops_threads: 8
  meta_threads: 4
  meta_files: 200

dali:
  data_sets: [800x600.jpg]
  time: {min: 4s, max: 8s}
  images: 256
  batch_small: 64
  batch_large: 16
