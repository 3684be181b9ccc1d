# Open MPI's scatter rule, as SimGrid had it from 2013 to 2022:
# a binomial tree above `small_comm_size` ranks and below `small_block_size` bytes.
format: 1
tables:
  scatter:
    - { when: ranks > 10 and bytes < 300 B, use: ompi_binomial }
    - { use: ompi_basic_linear }
