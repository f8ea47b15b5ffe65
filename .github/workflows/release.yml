# A tag like v0.1.0 makes a draft release, with a tarball and a .deb of the default and the full build for each target.
# A run by hand only builds them. With a key in the secret RELEASE_KEY, the draft is signed for `pinward self-upgrade`.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  package:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      matrix:
        target: [armv6, armv7, aarch64, riscv64gc, x86-64]
        build: [default, full]
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
      - name: Check that the tag is the crate's version
        if: github.ref_type == 'tag'
        run: grep -qxF "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - name: Install the Rust that the builds are tested with
        run: rustup toolchain install 1.95.0 --profile minimal --component rust-src && rustup default 1.95.0
      - name: Package the default build
        if: matrix.build == 'default'
        run: scripts/package --out dist --binary "$(scripts/build "$TARGET" --with source)"
      - name: Package the full build
        if: matrix.build == 'full'
        run: scripts/package --out dist --label full --binary "$(scripts/build "$TARGET" --features full --with source)"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}-${{ matrix.build }}
          path: dist/pinward*
          if-no-files-found: error

  release:
    if: github.ref_type == 'tag'
    needs: package
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - name: Sign the full builds
        env:
          RELEASE_KEY: ${{ secrets.RELEASE_KEY }}
        run: |
          if [ -z "$RELEASE_KEY" ]; then
            echo "::warning::There is no secret RELEASE_KEY, so sign the draft by hand, as docs/guides/upgrading.md says."
            exit 0
          fi
          (umask 077 && printenv RELEASE_KEY >"$RUNNER_TEMP/key.pem")
          scripts/sign-release sign "$RUNNER_TEMP/key.pem" dist
      - name: Draft the release
        working-directory: dist
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum pinward* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes ./*
