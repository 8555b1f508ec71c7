# Comments on each pull request with what it would change. It needs no cluster's credentials.
name: Add-on diff

on:
  pull_request:

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: addon-diff-${{ github.ref }}
  cancel-in-progress: true

env:
  # The controller's image, which also has helm, kustomize and git.
  OUTFITTER_IMAGE: registry.example.com/outfitter:0.2.0

jobs:
  diff:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      # GitHub checks out the pull request merged into its target, so the first parent is the target.
      - uses: actions/checkout@v4
        with:
          path: change
          fetch-depth: 2
          persist-credentials: false
      - name: Install
        run: |
          mkdir bin
          cat > bin/outfitter <<'SCRIPT'
          #!/bin/sh
          exec docker run --rm --user "$(id -u)" --volume "$PWD:$PWD:ro" --workdir "$PWD" "$OUTFITTER_IMAGE" "$@"
          SCRIPT
          chmod +x bin/outfitter
          echo "$PWD/bin" >> "$GITHUB_PATH"
      - name: Check out the target
        run: git -C change worktree add --detach ../base HEAD^1
      - name: Lint
        run: outfitter lint -k change/fleet -f change/addons change/clusters
      - name: Diff
        run: |
          status=0
          outfitter diff --offline --base base -k change/fleet -f change/addons change/clusters -o markdown > diff.md || status=$?
          cat diff.md >> "$GITHUB_STEP_SUMMARY"
          # 1 means that something would change, and 2 that something failed.
          test "$status" -le 1
      - name: Comment
        # A fork's token may not comment. Its diff is in the job's summary.
        if: ${{ !cancelled() && github.event.pull_request.head.repo.full_name == github.repository }}
        env:
          GH_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.pull_request.html_url }}
        run: |
          test -s diff.md || echo 'The add-on diff failed. See the log of the job.' > diff.md
          gh pr comment "$PULL_REQUEST" --body-file diff.md --edit-last --create-if-none
