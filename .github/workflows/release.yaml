# A tag such as v1.2.3 is a release. A push to main, or a commit that is asked for, is a snapshot.
name: release

on:
  push:
    branches: [main]
    tags: ["v*"]
  workflow_dispatch:
    inputs:
      commit:
        description: The branch, tag or full commit hash to take a snapshot of
        required: false

permissions:
  contents: read

env:
  DESTINATION: ${{ vars.REGISTRY }}/${{ vars.REGISTRY_PATH || github.repository_owner }}

jobs:
  version:
    runs-on: ubuntu-24.04
    outputs:
      commit: ${{ steps.name.outputs.commit }}
      version: ${{ steps.name.outputs.version }}
    steps:
      - uses: actions/checkout@v5
        with:
          ref: ${{ inputs.commit }}
          persist-credentials: false
      - id: name
        env:
          TAG: ${{ github.event_name == 'push' && github.ref_type == 'tag' && github.ref_name || '' }}
        run: |
          version=$(scripts/release version "$TAG")
          printf 'version=%s\ncommit=%s\n' "$version" "$(git rev-parse HEAD)" >>"$GITHUB_OUTPUT"

  test:
    needs: version
    uses: ./.github/workflows/test.yaml
    with:
      commit: ${{ needs.version.outputs.commit }}

  image:
    needs: [version, test]
    # A fork with no registry still tests its main branch. A tag or a request fails there, and says what is missing.
    if: vars.REGISTRY != '' || github.event_name != 'push' || github.ref_type == 'tag'
    strategy:
      matrix:
        include:
          # Each on its own kind of machine, as compiling the AWS SDK under emulation takes hours.
          - {architecture: amd64, runner: "${{ vars.AMD64_RUNNER || 'ubuntu-24.04' }}"}
          - {architecture: arm64, runner: "${{ vars.ARM64_RUNNER || 'ubuntu-24.04-arm' }}"}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 120
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v5
        with:
          ref: ${{ needs.version.outputs.commit }}
          persist-credentials: false
      - &login
        run: scripts/release login
        env:
          REGISTRY_USERNAME: ${{ vars.REGISTRY_USERNAME || github.actor }}
          # Only when asked, so that a forgotten secret does not send GitHub's token to another registry.
          REGISTRY_PASSWORD: ${{ vars.REGISTRY_LOGIN == 'github' && github.token || secrets.REGISTRY_PASSWORD }}
      - run: scripts/release image "$VERSION" "$ARCHITECTURE"
        env:
          VERSION: ${{ needs.version.outputs.version }}
          ARCHITECTURE: ${{ matrix.architecture }}
          SOURCE_URL: ${{ github.server_url }}/${{ github.repository }}

  publish:
    needs: [version, image]
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: read
      packages: write
      # cosign trades this identity for a signing certificate.
      id-token: write
    steps:
      - uses: actions/checkout@v5
        with:
          ref: ${{ needs.version.outputs.commit }}
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
      - name: Install helm, cosign and syft
        run: |
          micromamba create --yes --prefix "$RUNNER_TEMP/tools" --override-channels --channel conda-forge \
            kubernetes-helm=4.2 cosign=3.0 syft=1.44
          echo "$RUNNER_TEMP/tools/bin" >>"$GITHUB_PATH"
      - *login
      - run: scripts/release publish "$VERSION" "$RUNNER_TEMP/release"
        env:
          VERSION: ${{ needs.version.outputs.version }}
      - uses: actions/upload-artifact@v4
        with:
          name: tenon-${{ needs.version.outputs.version }}
          path: ${{ runner.temp }}/release
