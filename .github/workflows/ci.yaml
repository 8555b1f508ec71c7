# This runs .ci/run. On GitHub's runners, these parts of it are skipped:
#
# - The tests on a real node (test/node), which need root on Debian. The job `image` builds and starts the image instead.
# - The tests that need outside data, such as makers' manifests and charts. Cluster API's CRDs are stand-ins without it.
#
# .ci/run itself leaves out the tests beside Cluster API's own programs (test/capi), the install from a Git URL and the
# benchmarks. docs/dev/testing.md says how to run each of them.
name: CI

on:
  pull_request:
  push:
    branches: [main]
  workflow_call:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      matrix:
        node: [20, 24]
    steps:
      - uses: actions/checkout@v4
        with:
          # The upgrade test builds the released commits.
          fetch-depth: 0
      - uses: actions/setup-node@v4
        with:
          node-version: ${{ matrix.node }}
          cache: npm
      - uses: mamba-org/setup-micromamba@v2
      - run: sudo apt-get update
      # This includes the main job on the oldest Kubernetes, which the tests install with micromamba.
      - run: .ci/run

  image:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
      - run: docker build --tag outfitter .
      - run: docker run --rm --read-only outfitter --version
