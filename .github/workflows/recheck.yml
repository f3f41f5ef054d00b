# Each week: triages the open issues labelled `reprobisect`, runs their repros on the newest nightly, and updates the
# comment of each whose verdict has changed. It takes the same variables as triage.yml.
name: Recheck

on:
  schedule:
    - cron: "17 14 * * 1"
  workflow_dispatch:

permissions: {}

concurrency:
  group: recheck

jobs:
  # With no token GitHub answers 60 requests an hour. This job has one, so it runs no report.
  fetch:
    name: Fetch the issues
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    cache-mode: none
    permissions:
      issues: read # To read the labelled issues and their comments.
    steps:
      - name: Check that reprobisect is pinned
        if: vars.REPROBISECT_REPOSITORY || vars.REPROBISECT_REF
        env:
          REF: ${{ vars.REPROBISECT_REF }}
        run: |
          if [[ ! $REF =~ ^[0-9a-fA-F]{40}$ ]]; then
            echo "::error::REPROBISECT_REF is not a full commit hash; set it to all 40 digits."
            exit 1
          fi
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          repository: ${{ vars.REPROBISECT_REPOSITORY || github.repository }}
          ref: ${{ vars.REPROBISECT_REF }}
          persist-credentials: false
      - id: fetch
        uses: ./ # zizmor: ignore[self-repository] The checkout above may be of another repository.
        with:
          step: fetch
          token: ${{ github.token }}
      - uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6.0.0
        with:
          name: issues
          path: ${{ steps.fetch.outputs.folder }}
          overwrite: true

  # Runs strangers' code, so it has no permissions and no secrets.
  recheck:
    name: Run the stored repros
    needs: fetch
    runs-on: ubuntu-24.04
    timeout-minutes: 300
    cache-mode: none
    permissions: {}
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          repository: ${{ vars.REPROBISECT_REPOSITORY || github.repository }}
          ref: ${{ vars.REPROBISECT_REF }}
          persist-credentials: false
      - uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7.0.0
        with:
          name: issues
          path: ${{ runner.temp }}/issues
      - id: recheck
        uses: ./ # zizmor: ignore[self-repository] The checkout above may be of another repository.
        with:
          step: recheck
          issues: ${{ runner.temp }}/issues
          version: nightly
          stages: minimize
          budget: "7200"
      - uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6.0.0
        with:
          name: recheck
          path: ${{ steps.recheck.outputs.folder }}
          overwrite: true

  comment:
    name: Update the comments
    needs: recheck
    if: vars.REPROBISECT_RECHECK_COMMENTS == 'true'
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    cache-mode: none
    permissions:
      issues: write # To edit the comments.
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          repository: ${{ vars.REPROBISECT_REPOSITORY || github.repository }}
          ref: ${{ vars.REPROBISECT_REF }}
          persist-credentials: false
      - uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7.0.0
        with:
          name: recheck
          path: ${{ runner.temp }}/untrusted
      - uses: ./ # zizmor: ignore[self-repository] The checkout above may be of another repository.
        with:
          step: comment
          result: ${{ runner.temp }}/untrusted/changed
          token: ${{ github.token }}
