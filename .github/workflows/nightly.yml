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
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        include:
          - name: contracts-in-processes
            command: ./run-all-live.sh --require-live --servers process --rig-seed "$GITHUB_RUN_NUMBER"
          - name: contracts-in-containers
            command: .venv/bin/python docker/build.py s3 && ./run-all-live.sh --require-live --servers container
          - name: oldest-python
            python: "3.11"
            command: .ci/run && scripts/try-install.sh
          - name: newest-python
            command: .ci/run && scripts/try-install.sh
          - name: long-tests
            command: ./run-tests.sh -m nightly --require-live --servers process
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python || '3.14' }}
      - uses: actions/setup-java@v4
        with:
          distribution: temurin
          java-version: "17"
      - run: scripts/venv.sh && .venv/bin/rig servers install
      - run: ${{ matrix.command }}
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: ${{ matrix.name }}
          path: rig-runs
          if-no-files-found: ignore
