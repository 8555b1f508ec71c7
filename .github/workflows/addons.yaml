name: Add-on versions

# The run fails while a maker has a version that the built-in catalog lacks. Its summary lists them.
on:
  schedule:
    - cron: '17 5 * * 1'
  workflow_dispatch:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 24
          cache: npm
      - run: npm ci --ignore-scripts
      # Naming the shell turns pipefail on.
      - shell: bash
        run: npm run --silent addons:check | sed 's/^/- /' | tee -a "$GITHUB_STEP_SUMMARY"
