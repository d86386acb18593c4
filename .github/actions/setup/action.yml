name: Set up
description: Rust and the build cache.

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
        rustup toolchain install 1.95.0 --profile minimal --component clippy,rustfmt
        rustup default 1.95.0
        echo "CARGO_TARGET_DIR=$GITHUB_WORKSPACE/target" >>"$GITHUB_ENV"
    - if: inputs.cache == 'true'
      uses: Swatinem/rust-cache@v2
