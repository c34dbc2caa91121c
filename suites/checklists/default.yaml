# yaml-language-server: $schema=schema.json
# `--checklist default`: what any GPU cluster should meet where the contract gives no numbers. Copy it to add yours.
title: Default acceptance checklist
lines:
  - {ref: N1, text: Every node can be reached throughout, check: node.access, limit: pass}
  - {ref: N2, text: Every node has all its GPUs, check: node.gpus, limit: pass}
  - {ref: N3, text: The driver is supported and has no known fault, check: node.driver, limit: pass}

  - {ref: G1, text: Every GPU sustains its matrix rates with right results, check: gpu.gemm, limit: pass}
  - {ref: G2, text: Every GPU's memory holds test patterns, check: gpu.memory.pattern, limit: pass}
  - {ref: G3, text: Every GPU reaches its memory bandwidth, check: gpu.memory.bandwidth, limit: pass}
  - {ref: G4, text: Every GPU copies to and from the host and its peers at full rate, check: gpu.copy, limit: pass}
  - {ref: G5, text: No GPU logs an Xid, check: gpu.health.xid, limit: 0}
  - {ref: G6, text: No GPU has an uncorrected memory error, check: gpu.health.ecc.uncorrected, limit: 0}
  - {ref: G7, text: No GPU slows down for heat or power supply, check: gpu.health.clocks, limit: pass}
  - {ref: G8, text: Every GPU has its full PCIe link under load, check: gpu.health.pcie, limit: pass}

  - {ref: F1, text: Every link between nodes carries traffic at its rate, check: link, limit: measured}
  - {ref: F2, text: NCCL gives right results on every node, check: nccl, limit: measured}
  - {ref: F3, text: NCCL runs across all nodes together, check: nccl.all_reduce, scope: the cluster, limit: measured}

  - {ref: S1, text: Storage returns what was written at a like rate on every node, check: storage.bw, limit: measured}
  - {ref: S2, text: The same holds for small blocks, check: storage.iops, limit: measured}
  - {ref: S3, text: Every node feeds an input pipeline from the storage, check: dali, limit: measured}
