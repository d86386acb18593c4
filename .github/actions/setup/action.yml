name: Set up
description: Rust, the installers that scripts/tool uses, and the build cache.

inputs:
  cache:
    description: Whether to keep the build between runs.
    default: "true"

runs:
  using: composite
  steps:
    - name: Make room for the SDKs, whose build takes 9 GiB of memory and more of disk
      shell: bash
      run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet /opt/ghc
    - shell: bash
      run: |
        rustup toolchain install stable --profile minimal --component clippy,rustfmt
        rustup default stable
        echo "CARGO_TARGET_DIR=$GITHUB_WORKSPACE/target" >>"$GITHUB_ENV"
    - uses: mamba-org/setup-micromamba@v2
      with:
        init-shell: none
    - if: inputs.cache == 'true'
      uses: Swatinem/rust-cache@v2
