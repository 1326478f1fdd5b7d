name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 120
    steps:
      - name: Install what the other steps need
        run: apt-get update && apt-get install -y --no-install-recommends bzip2 ca-certificates git
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # The compatibility stage builds the first release.
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      # The runner lacks the workloads and the CUDA toolkit. With CI=false, the stages that need them are named as
      # skipped, and do not fail the run.
      - name: Run the checks
        run: |
          git config --global --add safe.directory '*'
          CI=false .ci/run
