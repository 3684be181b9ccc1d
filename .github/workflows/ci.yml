name: ci
on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    container:
      image: rust:1.100-bookworm
      # The Slurm test creates a network namespace, and the MPI libraries need more than the default shared memory.
      options: --privileged --shm-size 2g
    steps:
      - uses: actions/checkout@v7
      - run: git config --global --add safe.directory '*'
      - run: rustup component add clippy rustfmt
      - run: .ci/run
