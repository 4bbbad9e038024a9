name: test

on:
  pull_request:
  workflow_call:
    inputs:
      commit:
        type: string
        required: true

permissions:
  contents: read

jobs:
  test:
    runs-on: ${{ vars.AMD64_RUNNER || 'ubuntu-24.04' }}
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
        with:
          ref: ${{ inputs.commit }}
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
      - name: Install the Rust version that Cargo.toml names
        run: rustup default "$(sed -n 's/^rust-version = "\(.*\)"$/\1/p' Cargo.toml)"
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cargo/registry
            ~/.cache/tenon
          key: test-${{ hashFiles('Cargo.lock', 'Cargo.toml', '.ci/run', 'scripts/control-plane') }}
      - run: .ci/run
