# Triages bug reports with reprobisect, and keeps one comment on each.
# To use it elsewhere: copy this file, and set the repository variables REPROBISECT_REPOSITORY (owner/name of
# reprobisect or your fork of it) and REPROBISECT_REF (the full hash of a commit of it).
name: Triage

# A comment starts a triage only if a maintainer wrote it, and the job that runs the report has no permissions.
on: # zizmor: ignore[dangerous-triggers]
  issues:
    types: [opened, edited, labeled]
  issue_comment:
    types: [created]

permissions: {}

jobs:
  # Without a token, GitHub often refuses a shared runner, and hides who is a member. This job has one, so it runs no report.
  read:
    name: Read the issue
    if: >-
      !github.event.issue.pull_request && (
        (github.event_name == 'issues' && (github.event.action != 'labeled' || github.event.label.name == 'reprobisect'))
        || (github.event_name == 'issue_comment' && startsWith(github.event.comment.body, '/reprobisect')))
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    cache-mode: none
    permissions:
      issues: read # To read the comments.
      pull-requests: read # To read the one that `/reprobisect verify` names.
      contents: read # Its diff needs this too, in a private repository.
    outputs:
      wanted: ${{ steps.read.outputs.wanted }}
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
      - id: read
        uses: ./ # zizmor: ignore[self-repository] The checkout above may be of another repository.
        with:
          step: read
          token: ${{ github.token }}
      - uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6.0.0
        with:
          name: issue
          path: ${{ steps.read.outputs.folder }}
          overwrite: true

  # Runs a stranger's code, so it has no permissions and no secrets.
  triage:
    name: Run the report
    needs: read
    if: needs.read.outputs.wanted == 'true'
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    cache-mode: none
    permissions: {}
    concurrency:
      group: triage-${{ github.event.issue.number }}
      cancel-in-progress: true
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          repository: ${{ vars.REPROBISECT_REPOSITORY || github.repository }}
          ref: ${{ vars.REPROBISECT_REF }}
          persist-credentials: false
      - uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7.0.0
        with:
          name: issue
          path: ${{ runner.temp }}/issue
      - id: triage
        uses: ./ # zizmor: ignore[self-repository] The checkout above may be of another repository.
        with:
          issues: ${{ runner.temp }}/issue
          budget: "1800"
      - uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6.0.0
        with:
          name: reprobisect
          path: ${{ steps.triage.outputs.folder }}
          overwrite: true

  # On a fresh runner, and runs nothing that the job before it made.
  comment:
    name: Post the result
    needs: triage
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    cache-mode: none
    permissions:
      issues: write # To post and edit the comment.
    concurrency:
      group: comment-${{ github.event.issue.number }}
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          repository: ${{ vars.REPROBISECT_REPOSITORY || github.repository }}
          ref: ${{ vars.REPROBISECT_REF }}
          persist-credentials: false
      - uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7.0.0
        with:
          name: reprobisect
          path: ${{ runner.temp }}/untrusted
      - uses: ./ # zizmor: ignore[self-repository] The checkout above may be of another repository.
        with:
          step: comment
          result: ${{ runner.temp }}/untrusted/result.json
          token: ${{ github.token }}
