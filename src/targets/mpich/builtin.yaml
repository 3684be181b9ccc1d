# What MPICH 4.0 to 5.0 with the ch4 device chooses when it is given no file. `mpir_smp` stands for the device's
# compositions of stages within and across nodes, and NODE_SIZE for the ranks that one node holds.
format: 1
tables:
  allgather: &allgather
    - { when: power_of_two and total_bytes < 512 KiB, use: mpir_recursive_doubling }
    - { when: total_bytes < 80 KiB, use: mpir_brucks }
    - { use: mpir_ring }

  allgatherv: *allgather

  allreduce:
    - { when: commutative and ranks_per_node > 1 and ranks > NODE_SIZE, use: mpir_smp }
    - { when: bytes <= 8 B, use: mpir_recursive_doubling }
    - { use: mpir_reduce_scatter_allgather }

  # Its tree says `comm_size<8`, which acts as `<=` there.
  alltoall:
    - { when: ranks > 8 and bytes <= 256 B, use: mpir_brucks }
    - { when: bytes <= 32 KiB, use: mpir_scattered }
    - { use: mpir_pairwise }

  alltoallv:
    - { use: mpir_scattered }

  barrier:
    - { when: ranks_per_node > 1, use: mpir_smp }
    - { use: mpir_dissemination }

  bcast:
    - { when: ranks_per_node > 1 and ranks < 8, use: mpir_smp }
    - { when: ranks_per_node > 1 and bytes < 12 KiB, use: mpir_smp }
    - { when: ranks_per_node > 1 and power_of_two and bytes < 512 KiB, use: mpir_smp }
    - { when: ranks < 8, use: mpir_binomial }
    - { when: bytes <= 12 KiB, use: mpir_binomial }
    - { when: power_of_two and bytes <= 512 KiB, use: mpir_scatter_recursive_doubling_allgather }
    - { use: mpir_scatter_ring_allgather }

  gather:
    - { use: mpir_binomial }

  reduce:
    - { when: commutative and ranks_per_node > 1, use: mpir_smp }
    - { when: bytes <= 2 KiB, use: mpir_binomial }
    - { use: mpir_reduce_scatter_gather }

  reduce_scatter:
    - { when: commutative and total_bytes < 512 KiB, use: mpir_recursive_halving }
    - { when: commutative, use: mpir_pairwise }
    - { use: [mpir_noncommutative, mpir_recursive_doubling] }

  scatter:
    - { use: mpir_binomial }
