name: reprobisect
description: Reproduce, locate, minimize and bisect a PyTorch bug report, and keep one comment on its issue.

inputs:
  step:
    description: >-
      `triage` runs the event's report, and `recheck` the labelled issues: give those jobs no permissions.
      `read` saves the event's issue, `fetch` saves the labelled issues, and `comment` posts a result: run each in a
      job of its own.
    default: triage
  stages:
    description: The stages to run after reproducing, from matrix, minimize and bisect.
    default: matrix,minimize,bisect
  budget:
    description: Seconds after which the triage stops, and reports what it knows.
    default: "1800"
  package:
    description: The package under test.
    default: torch
  version:
    description: The version to start from; by default the report's. For `recheck`, the build to try.
    default: ""
  cache-gb:
    description: The size limit of the environments, which must fit the runner's disk.
    default: "8"
  label:
    description: For `fetch`, and for a `recheck` with no `issues`, the label of the issues to take.
    default: reprobisect
  issues:
    description: >-
      For `triage`, the folder that `read` made; for `recheck`, that of `fetch`. Without it, GitHub is asked with no token.
    default: ""
  result:
    description: For `comment`, the result.json to post, or the folder `changed` of a recheck.
    default: ""
  token:
    description: For `read` and `fetch`, a token that may read issues. For `comment`, one that may write them.
    default: ""
  labels:
    description: For `comment`, `true` also labels the issue with the status and the suggested layer.
    default: "false"

outputs:
  status:
    description: reproduced, not_reproduced, different_failure, cannot_run or no_code.
    value: ${{ steps.run.outputs.status }}
  result:
    description: The path of result.json.
    value: ${{ steps.run.outputs.result }}
  folder:
    description: The folder that holds it, with the repro and the cells. For `read` and `fetch`, that of the issues.
    value: ${{ steps.run.outputs.folder }}
  wanted:
    description: For `read`, `false` if the event is a comment by somebody who is no maintainer, and else `true`.
    value: ${{ steps.run.outputs.wanted }}

runs:
  using: composite
  steps:
    - name: Install reprobisect
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/setup"'
    - name: Set up the sandbox
      if: inputs.step == 'triage' || inputs.step == 'recheck'
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action" sandbox'
    - name: Run reprobisect
      id: run
      shell: bash
      # Through variables, never in the script's text: an input may hold a stranger's words.
      env:
        STEP: ${{ inputs.step }}
        STAGES: ${{ inputs.stages }}
        BUDGET: ${{ inputs.budget }}
        PACKAGE: ${{ inputs.package }}
        VERSION: ${{ inputs.version }}
        LABEL: ${{ inputs.label }}
        ISSUES: ${{ inputs.issues }}
        RESULT: ${{ inputs.result }}
        LABELS: ${{ inputs.labels }}
        REPROBISECT_CACHE_GB: ${{ inputs.cache-gb }}
        GITHUB_TOKEN: ${{ (inputs.step == 'comment' || inputs.step == 'fetch' || inputs.step == 'read') && inputs.token || '' }}
      run: '"$GITHUB_ACTION_PATH/scripts/action" "$STEP"'
