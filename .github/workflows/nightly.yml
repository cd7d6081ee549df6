name: nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  run:
    name: ${{ matrix.name }}
    runs-on: ubuntu-24.04
    timeout-minutes: 300
    strategy:
      fail-fast: false
      matrix:
        include:
          - name: contracts-in-processes
            command: ./run-all-live.sh --require-live --servers process --rig-seed "$GITHUB_RUN_NUMBER"
          - name: contracts-in-containers
            command: .venv/bin/python docker/build.py s3 && ./run-all-live.sh --require-live --servers container
          - name: every-commit
            command: .ci/run && PYTHON=python3.15 scripts/try-install.sh
          - name: long-tests
            command: ./run-tests.sh -m nightly --require-live --servers process --ignore tests/subjects --ignore tests/qualify
          # A whole plan takes as many lanes as the machine has room for, so these run one by one.
          - name: whole-plans
            command: ./run-tests.sh -n 0 -m nightly --require-live --servers process tests/qualify -k "not test_ends and not test_power_loss"
          - name: whole-plans-of-each-store
            command: ./run-tests.sh -n 0 -m nightly --require-live --servers process tests/qualify -k "test_ends or test_power_loss"
          - name: real-subjects
            command: mkdir rig-runs && ./run-tests.sh -n 0 -m nightly --require-live --servers process tests/subjects -k "not java_and_go" --basetemp rig-runs/subjects
          - name: real-subjects-in-java-and-go
            command: mkdir rig-runs && ./run-tests.sh -n 0 -m nightly --require-live --servers process tests/subjects -k java_and_go --basetemp rig-runs/subjects
          - name: campaign-kafka
            command: .venv/bin/rig campaign --to kafka --duration 30m --faults 100 --seed "$GITHUB_RUN_NUMBER"
          - name: campaign-postgres
            command: .venv/bin/rig campaign --to postgres --duration 30m --faults 100 --seed "$GITHUB_RUN_NUMBER"
          - name: campaign-s3
            command: .venv/bin/rig campaign --to s3 --duration 30m --faults 100 --seed "$GITHUB_RUN_NUMBER"
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          # Old releases need the first two, and Bytewax the third. The last is the default.
          python-version: |
            3.8
            3.11
            3.12
            3.15
            3.14
      - uses: actions/setup-java@v4
        with:
          distribution: temurin
          java-version: "25"
      - uses: actions/setup-go@v5
        with:
          go-version: "1.27"
      - run: scripts/venv.sh && .venv/bin/rig servers install
      - run: ${{ matrix.command }}
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: ${{ matrix.name }}
          path: rig-runs
          if-no-files-found: ignore
