# Storage.
- cause: storage-missing
  status: error
  blame: setup
  meaning: The storage path is not a folder on the node
  action: Mount the file system there, or correct --storage.
  patterns:
    - 'fio: \S+ is not a directory'
- cause: storage-differs
  status: error
  blame: setup
  meaning: The storage path is on another kind of file system than on the other nodes
  action: Mount the file system there.
- cause: storage-untested
  status: error
  blame: setup
  meaning: The node mounts a parallel file system, but node-local scratch was tested
  action: Add --storage with a folder on that file system. To clear this run, give `cast` that folder, then `retest`.
- cause: read-only-storage
  status: error
  blame: setup
  meaning: The storage is mounted read-only
  action: Mount it for writing. If the kernel made it read-only, read its log first.
  patterns: ['Read-only file system']
- cause: shm-too-small
  status: error
  blame: setup
  meaning: NCCL has too little room in /dev/shm
  action: Empty or enlarge /dev/shm; for Docker, give --shm-size=1g.
  patterns:
    - '(creating|extend|allocate).*/dev/shm/nccl'
    - 'Error while creating shared memory segment'
    - 'posix_fallocate failed : No space left'
    - 'Error while (creating|attaching to) shared memory segment.*No space'
    - 'insufficient shared memory \(shm\)'
- cause: no-space
  status: error
  blame: setup
  meaning: The storage has too little room
  action: Free space or quota there, or name another folder with --storage.
  patterns: ['No space left on device', '[Qq]uota exceeded']
- cause: storage-permission
  status: error
  blame: setup
  meaning: The user may not write to the storage path
  action: Give the SSH user or one of its groups write access, or name another folder with --storage.
  patterns: ['(fio: |func=).*error=Permission denied']
- cause: o-direct-unsupported
  status: error
  blame: setup
  meaning: The file system does not take direct I/O
  action: Test another file system, or add --no-direct and accept that caches may flatter the figures.
  patterns:
    - 'does not support direct=1'
    - 'destination does not support O_DIRECT'
    - 'first direct IO errored'
- cause: storage-io-error
  status: fail
  blame: hardware
  meaning: The storage failed a read or a write
  action: Read the node's kernel log, and have the drive or the file system checked.
  patterns: ['io_u error.*Input/output error', 'err= ?5\b.*error=Input/output error']
- cause: storage-stalled
  status: error
  blame: unknown
  meaning: The storage stopped answering
  action: Read the kernel log of the node and of the storage servers.
- cause: storage-stalled-once
  status: warn
  blame: unknown
  meaning: The storage stalled under the full number of threads
  action: Read the kernel log of the node and of the storage servers.
- cause: slow-storage
  status: fail
  blame: hardware
  meaning: The node's storage is slow
  action: Have its drives, or its path to the shared storage, checked.
- cause: slow-ingest
  status: fail
  blame: unknown
  meaning: The node reads and decodes images slowly
  action: Look at its storage, CPU and GPU checks to see which holds it back.
- cause: batch-reduced
  status: warn
  blame: setup
  meaning: DALI ran with a smaller batch than was asked for
  action: State that batch with --batch-size-sm or --batch-size-lg, so that runs can be compared.
