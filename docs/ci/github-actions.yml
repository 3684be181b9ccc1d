# Fails a pull request whose selectors are stale, and shows on the run's summary page what its rules change.
# Set the repository variables COLL_TUNE_GIT and COLL_TUNE_REV to where coll-tune lives and the commit to use.
name: collectives
on: pull_request

permissions:
  contents: read

jobs:
  review:
    runs-on: ubuntu-latest
    defaults:
      run:
        shell: bash # Sets pipefail, so that `tee` hides no failure
    env:
      COLL_TUNE_GIT: ${{ vars.COLL_TUNE_GIT }}
      COLL_TUNE_REV: ${{ vars.COLL_TUNE_REV }}
      BASE: ${{ github.event.pull_request.base.sha }}
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0
      - id: cache
        uses: actions/cache@v6
        with:
          path: ~/.cargo/bin/coll-tune
          key: coll-tune-${{ runner.os }}-${{ vars.COLL_TUNE_REV }}
      - name: Install coll-tune
        if: steps.cache.outputs.cache-hit != 'true'
        run: cargo install --locked --git "$COLL_TUNE_GIT" --rev "$COLL_TUNE_REV" coll-tune
      - name: Check that the committed outputs are current
        run: coll-tune run jobs.yaml --check --format markdown | tee -a "$GITHUB_STEP_SUMMARY"
      - name: Compare the rules with those of the base branch
        run: |
          if git show "$BASE:rules.yaml" > "$RUNNER_TEMP/old.yaml"; then
            coll-tune diff "$RUNNER_TEMP/old.yaml" rules.yaml --platform cluster.xml --format markdown |
              tee -a "$GITHUB_STEP_SUMMARY"
          fi
