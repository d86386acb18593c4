name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  package:
    runs-on: ubuntu-24.04
    timeout-minutes: 240
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # `cargo install --git` cannot read a shallow clone
          persist-credentials: false
      # What is released is built from nothing that an earlier run left.
      - uses: ./.github/actions/setup
        with:
          cache: "false"
      - name: Check that the tag is the version
        run: |
          version=$(cargo metadata --no-deps --format-version 1 | jq -r '.packages[] | select(.name == "netmend").version')
          test "$GITHUB_REF_NAME" = "v$version"
      - run: scripts/test --no-skip
      - run: make test-package
      - name: Add a bill of materials for each package
        run: |
          scripts/sbom
          cd dist
          sha256sum netmend-*.cdx.json >>SHA256SUMS
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist/
          if-no-files-found: error

  # Apart, so that no dependency's build script runs beside a token that can write or sign.
  publish:
    needs: package
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
      id-token: write # for the certificate that signs the provenance
      attestations: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: dist
      - run: sha256sum --check SHA256SUMS
      - id: provenance
        uses: actions/attest-build-provenance@v3
        with:
          subject-path: netmend-*
      # A copy goes with the release, so that it can be checked without asking GitHub's API.
      - run: cp "$BUNDLE" provenance.sigstore.json
        env:
          BUNDLE: ${{ steps.provenance.outputs.bundle-path }}
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes netmend-* SHA256SUMS provenance.sigstore.json
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
