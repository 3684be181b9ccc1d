# SimGrid 4.1's `mpich` selector. It uses node-aware bcast and reductions, even with one rank per node.
# Where SimGrid picks `pair` for an odd rank count, on which `pair` aborts, this file has `ring`.
# SimGrid's thresholds for allgatherv and reduce_scatter count elements; here those have 1 and 4 bytes.
format: 1
tables:
  allgather:
    - { when: power_of_two and total_bytes < 512 KiB, use: rdb }
    - { when: total_bytes <= 80 KiB, use: bruck }
    - { use: ring }

  allgatherv:
    - { when: bytes = 0, use: mpich_rdb } # Sends no messages
    - { when: power_of_two and total_bytes < 512 KiB, use: mpich_rdb }
    - { when: total_bytes <= 80 KiB, use: ompi_bruck }
    - { use: mpich_ring }

  allreduce:
    - { when: commutative, use: mvapich2_two_level }
    - { use: rdb }

  alltoall:
    - { when: ranks >= 8 and bytes < 256 B, use: bruck }
    - { when: bytes < 32 KiB, use: mvapich2_scatter_dest }
    - { use: ring }

  alltoallv:
    - { use: bruck }

  barrier:
    - { use: ompi_bruck }

  bcast:
    - { when: uniform_nodes, use: SMP_binomial }
    - { when: ranks <= 8, use: binomial_tree }
    - { when: bytes < 12 KiB, use: binomial_tree }
    - { when: even and bytes < 512 KiB, use: scatter_rdb_allgather }
    - { use: scatter_LR_allgather }

  gather:
    - { use: ompi_binomial }

  reduce:
    - { when: commutative, use: mvapich2_two_level }
    - { use: binomial }

  reduce_scatter:
    - { when: commutative and total_bytes > 2 MiB, use: mpich_pair }
    - { when: not commutative, use: [mpich_noncomm, mpich_rdb] }
    - { use: mpich_rdb }

  scatter:
    - { use: ompi_binomial }
