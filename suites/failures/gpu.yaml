# The GPU's own reports.
- cause: xid-hardware
  status: fail
  blame: hardware
  meaning: The driver reported a hardware fault
  action: Run nvidia-bug-report.sh, and have the GPU or its board replaced.
  xids: [48, 64, 74, 79, 95, 110, 140, 143]
- cause: xid-firmware
  status: fail
  blame: hardware
  meaning: The GPU's firmware stopped
  action: Power-cycle the node, and update the driver and VBIOS. If it recurs, have the GPU replaced.
  xids: [62, 119, 120]
- cause: xid-power
  status: fail
  blame: hardware
  meaning: The GPU lacks auxiliary power
  action: Have its power cables checked.
  xids: [54]
- cause: xid-wear
  status: fail
  blame: hardware
  meaning: The GPU contained a memory or link error
  action: Reset the GPU and test it again. If it recurs, have it replaced.
  xids: [63, 92, 94, 121]
- cause: xid-reset
  status: error
  blame: unknown
  meaning: The driver reported a fault that needs a reset
  action: Reset the GPU and test it again. If it recurs, have it replaced.
  xids: [46, 68, 109, 136, 144, 145, 146, 147, 148, 149, 150, 155, 156, 158]
- cause: gpu-lost
  status: fail
  blame: hardware
  meaning: The GPU has fallen off the bus
  action: Power-cycle the node. Have the GPU reseated or replaced.
  patterns: ['fallen off the bus', 'GPU is lost']
- cause: nvswitch-error
  status: error
  blame: unknown
  meaning: An NVSwitch reported an error
  action: Reset all GPUs. If it recurs, have the baseboard checked. NVIDIA's fabric manager guide lists the codes.
- cause: nvswitch-fault
  status: fail
  blame: hardware
  meaning: An NVSwitch had a fatal error
  action: Power-cycle the node. If it recurs, have the baseboard checked.
  patterns: ['Detected fatal (errors on )?NvSwitch']
- cause: ecc-uncorrected
  status: fail
  blame: hardware
  meaning: The GPU's memory had errors that ECC could not correct
  action: Reset the GPU so that the rows are remapped, and test it again. If it recurs, have it replaced.
  patterns:
    - 'CUDA_ERROR_ECC_UNCORRECTABLE'
    - 'uncorrectable ECC error'
    - 'double-bit ECC error'
    - 'SRAM Threshold Count exceeded'
    - 'Detected \d+ (ecc_dbe|Volatile DBE)'
- cause: row-remap-failed
  status: fail
  blame: hardware
  meaning: The GPU has run out of spare memory rows
  action: Have the GPU replaced.
  patterns:
    - 'row remapping failed'
    - 'exceeded uncorrectable row remap limit'
    - 'or more retired pages have been detected'
    - 'An excess of \d+ retired pages'
- cause: row-remap
  status: fail
  blame: hardware
  meaning: Faulty memory rows are being replaced by spare ones
  action: Reset the GPU to finish that, and test it again.
  patterns:
    - 'row remappings are pending'
    - 'rows were remapped'
    - 'A pending retired page'
    - 'Pending page retirements together'
- cause: nvlink-errors
  status: fail
  blame: hardware
  meaning: The GPU's NVLinks had errors
  action: Have the GPU and its baseboard checked.
  patterns:
    - 'CUDA_ERROR_NVLINK_UNCORRECTABLE'
    - 'uncorrectable NVLink error'
    - 'NvLink errors (on|found)'
    - 'Detected (effective|symbol) BER'
- cause: gpu-memory-error
  status: fail
  blame: hardware
  meaning: GPU memory returned other data than was written
  action: Have the GPU replaced.
  patterns: ['A memory mismatch was detected', 'miscompare failure in the L1 cache']
- cause: wrong-values
  status: fail
  blame: hardware
  meaning: A result was wrong
  action: Have the named part replaced. A later clean run does not clear this.
  patterns: ['Found \d+ (faulty|NaN-value) memory elements']
- cause: data-corrupted
  status: fail
  blame: hardware
  meaning: The storage returned other data than was written
  action: Have the drives, or the file system and the path to it, checked. A later clean run does not clear this.
  patterns: ['verify failed at file', 'verify: bad (magic|header)', 'Invalid or incomplete multibyte or wide character']
- cause: inforom-corrupt
  status: fail
  blame: hardware
  meaning: The GPU's InfoROM is corrupt
  action: Have the InfoROM flashed, or the GPU replaced.
  patterns: ['A corrupt InfoROM', 'infoROM is corrupted']

# GPU set-up.
- cause: driver-unusable
  status: error
  blame: setup
  meaning: GPUs are on the bus, but their driver does not work
  action: Install or reload the NVIDIA driver until nvidia-smi lists every GPU.
  patterns:
    - 'Driver/library version mismatch'
    - 'couldn.t communicate with the NVIDIA driver'
    - 'unsupported display driver / cuda driver combination'
    - 'CUDA_ERROR_SYSTEM_DRIVER_MISMATCH'
    - 'NVRM: API mismatch'
    - 'forward compatibility was attempted'
- cause: driver-too-old
  status: error
  blame: setup
  meaning: The GPU driver is too old
  action: Install a driver as new as the program's CUDA. shakedown's own tests need 525 or later.
  patterns:
    - 'driver version is insufficient'
    - 'CUDA_ERROR_(INSUFFICIENT_DRIVER|UNSUPPORTED_PTX_VERSION)'
    - 'PTX was compiled with an unsupported toolchain'
    - 'NVIDIA driver on your system is too old'
- cause: driver-known-bad
  status: error
  blame: setup
  meaning: This driver has a known fault on this GPU
  action: Install a later driver.
- cause: gpu-too-old
  status: error
  blame: setup
  meaning: The GPU is older than Volta, the oldest that can be tested
  action: Leave the node out, or state --gpus 0.
- cause: wrong-gpu-build
  status: error
  blame: setup
  meaning: The program was not built for this GPU
  action: Build it for the GPU's compute capability, or use a newer build.
  patterns:
    - 'no kernel image is available'
    - 'device kernel image is invalid'
    - 'CUDA_ERROR_NO_BINARY_FOR_GPU'
    - '[Cc]uda failure.*invalid device function'
- cause: fabric-manager-not-ready
  status: error
  blame: setup
  meaning: The NVSwitch fabric is not set up
  action: Install the fabric manager of the driver's version, and run `sudo systemctl start nvidia-fabricmanager`.
  patterns:
    - 'CUDA_ERROR_SYSTEM_NOT_READY'
    - 'system not yet initialized'
    - 'nvls\.cc.*invalid argument'
    - 'nvls\.cc.*(Cuda|CUDA) (failure|error) (1|401|802)\b'
    - 'Failed to bind NVLink SHARP'
    - '(CUDA|[Cc]uda) (error|failure|Error):? 802\b'
    - 'cudaErrorSystemNotReady'
    - 'Fabric Manager.*([Tt]raining|not initialized|is not running)'
    - 'Fabric State is \w'
    - 'Fabric Manager \(Cluster UUID'
- cause: imex-not-ready
  status: error
  blame: setup
  meaning: NVLink between nodes is not set up
  action: Start nvidia-imex on every node, check `nvidia-imex-ctl -N`, and give the job an IMEX channel.
  patterns: ['MNNVL \(cliqueSize \d+\) is available but not', 'IMEX \w+ status is']
- cause: persistence-mode-off
  status: error
  blame: setup
  meaning: The GPU's persistence mode is off
  action: Start nvidia-persistenced, or run `sudo nvidia-smi -pm 1`.
  patterns: ['Persistence mode for GPU \d+ is (currently )?disabled']
- cause: mig-enabled
  status: error
  blame: setup
  meaning: The GPU is split by MIG, so it cannot be tested whole
  action: Run `sudo nvidia-smi -i INDEX -mig 0`.
- cause: gpu-busy
  status: error
  blame: setup
  meaning: Other work is running on the GPU
  action: Stop the processes that nvidia-smi lists, and test it again.
  patterns:
    - 'CUDA_ERROR_DEVICE_UNAVAILABLE'
    - 'busy or unavailable'
    - 'has detected processes with graphics contexts'
    - 'MCUTIL|memory copy utilization .*(greater than|did not reach idle)'
- cause: gpu-memory-held
  status: error
  blame: setup
  meaning: Another process holds much of the GPU's memory
  action: Stop the processes that nvidia-smi lists, and test it again.
- cause: host-out-of-memory
  status: error
  blame: setup
  meaning: The node ran out of main memory
  action: Stop other work on it, or lower the batch size or thread count.
  patterns:
    - 'std::bad_alloc'
    - '^MemoryError'
    - '(?i)can.t allocate .{0,40} (pinned|host)'
    - 'Cannot allocate memory \(os error'
    - 'Out of memory: Kill'
    - 'Detected \d+ oom[-_]kill'
    - 'Memory cgroup out of memory'
    - 'Cannot allocate \d+ bytes on the host'
    - 'tasks? [\d,-]+: Out Of Memory'
- cause: gpu-out-of-memory
  status: error
  blame: setup
  meaning: The GPU ran out of memory
  action: Stop the processes that nvidia-smi lists, or lower the batch size.
  patterns:
    - 'CUDA_ERROR_OUT_OF_MEMORY'
    - 'cudaErrorMemoryAllocation'
    - 'Can.t allocate [0-9]+ bytes on device'
    - 'CUDA allocation failed'
    - '(?i)cuda.*out of memory'
    - 'ALLOCATOR_FAILURE'
    - 'CUBLAS_STATUS_ALLOC_FAILED'
    - 'std::exception: out of memory'
    - '(Error in .*alloc|Error \(gpu_burn).*out of memory'
    - 'Low mem for result'
    - 'Couldn.t allocate at least .* of GPU memory'
    - 'Failed to CUDA (calloc|malloc)'
    - 'CUDABadAlloc'
    - 'NVJPEG error "5"'
- cause: no-gpu
  status: error
  blame: setup
  meaning: No GPU was found
  action: Install the GPUs and their driver, or state --gpus 0 if none is expected.
  patterns:
    - 'no CUDA-capable device'
    - 'No CUDA (capable GPUs|devices)'
    - 'no available device\(s\) that support CUDA'
- cause: too-few-gpus
  status: error
  blame: setup
  meaning: The job asked for more GPUs than it could see
  action: Match ranks times GPUs to the node, and check CUDA_VISIBLE_DEVICES and the GPUs of the allocation.
  patterns: ['invalid device ordinal', 'Invalid number of GPUs: \d+ requested']
- cause: gpu-missing
  status: fail
  blame: hardware
  meaning: The node has fewer GPUs than it should
  action: Compare `lspci -d 10de:` with nvidia-smi, and have the missing GPU reseated or replaced.
- cause: gpus-unseen
  status: error
  blame: unknown
  meaning: The driver lists fewer GPUs than are on the bus
  action: Compare `lspci -d 10de:` with nvidia-smi and read the kernel log. If some are hidden on purpose, state --gpus in a new folder of logs.
  patterns:
    - 'RmInitAdapter failed'
- cause: gpus-untested
  status: warn
  blame: setup
  meaning: Not all of the node's GPUs were tested
  action: Leave out --gpus to test them all.
- cause: no-peer-access
  status: error
  blame: unknown
  meaning: GPUs that have NVLinks cannot reach each other
  action: Check the fabric manager and `nvidia-smi topo -p2p r`.
  patterns: ['peer access is not supported between']
- cause: peer-write-failed
  status: fail
  blame: unknown
  meaning: Data that one GPU wrote to another did not arrive
  action: Turn ACS and the IOMMU's translation off for the GPUs. If it recurs, have both GPUs and their links checked.
  # DCGM's "Error on line" is about preparing the buffers, before any write.
  patterns: ['in a peer-to-peer test: *($|[^E ])']

# GPU health and speed.
- cause: gpu-thermal
  status: fail
  blame: hardware
  meaning: The GPU slowed down because it was too hot
  action: Have its cooling and the inlet temperature checked.
  patterns:
    - '[Tt]hermal violations? (totaling|in GPU)'
    - 'exceeded user-specified maximum allowed temperature'
    # Not "temperature": DCGM's words for hw_slowdown name it as one of two possible causes.
    - '(?i)clocks (event for|are being throttled).*(thermal|too hot)'
- cause: gpu-slowdown
  status: fail
  blame: hardware
  meaning: The GPU's hardware cut its clocks
  action: Have the node's power supplies and the GPU's power cables checked.
  patterns:
    - '(?i)clocks (event for|are being throttled).*(hw_slowdown|power_brake|power brake)'
    - 'due to power violation'
- cause: pcie-degraded
  status: fail
  blame: hardware
  meaning: The PCIe link runs below what the card and its slot allow
  action: Have the card reseated, and its riser or retimer checked.
  patterns: ['is running at PCI link (generation|width)']
- cause: pcie-replays
  status: fail
  blame: hardware
  meaning: The PCIe link had to resend many packets
  action: Have the card reseated, and its riser or retimer checked.
  patterns: ['PCIe replays per minute', 'PCIe replay violation', 'Detected \d+ (pcie_replay|PCIe replay)']
- cause: nvlink-down
  status: fail
  blame: hardware
  meaning: Some of the GPU's NVLinks are down
  action: Power-cycle the node. If they stay down, have the GPU and its baseboard checked.
  patterns: ['NvLink (link |port )?\d+ is (currently )?down', 'NvLinks are up out of the expected']
- cause: ecc-corrected
  status: fail
  blame: hardware
  meaning: The GPU's memory needed a great many corrections
  action: Have the GPU replaced.
  patterns: ['single-bit ECC error\(s\) detected']
- cause: slow-gpu
  status: fail
  blame: hardware
  meaning: The GPU is slow
  action: Compare its clocks, power and temperature with its peers', and have it replaced if they do not explain it.
  patterns:
    - 'did not reach desired (stress level|power minimum)'
    - 'only achieved a memory bandwidth'
    - 'for GPU \d+ which is below the threshold'
- cause: slow-copy
  status: fail
  blame: hardware
  meaning: Copies to or from the GPU are slow
  action: Have its PCIe link or NVLinks, and the host's memory channels, checked.
  patterns: ['did not exceed minimum required bandwidth', 'exceeded maximum allowed latency']
- cause: slow-cpu
  status: fail
  blame: unknown
  meaning: The node's processors are slow
  action: Compare its BIOS power profile, frequency governor, cooling and other load with its peers'.
- cause: pcie-limited
  status: warn
  blame: setup
  meaning: The PCIe link is slower than the card could use
  action: If the slot should be faster, check the BIOS's PCIe settings and the riser.
- cause: power-capped
  status: warn
  blame: setup
  meaning: The GPU's power limit is below its default, so its rating's floors do not apply
  action: If that is not intended, restore it with `sudo nvidia-smi -pl WATTS`.
  patterns: ['which is too low to attempt to achieve target power']
- cause: ecc-off
  status: warn
  blame: setup
  meaning: ECC is switched off, so memory errors go uncounted
  action: Run `sudo nvidia-smi -e 1` and reboot.
- cause: old-errors
  status: warn
  blame: unknown
  meaning: The GPU had errors before this run
  action: Ask whether it was repaired since. Reboot the node and test it again for a clean record.
