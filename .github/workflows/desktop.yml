# This workflow has been linted, and never run.
name: Desktop client

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    name: ${{ matrix.name }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: linux-x86_64, runner: ubuntu-24.04 }
          - { name: macos-arm64, runner: macos-15 }
          - { name: windows-x86_64, runner: windows-2025 }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    env:
      # Spares Windows an assembler.
      AWS_LC_SYS_PREBUILT_NASM: "1"
    steps:
      - name: Keep line ends as they are
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Install Rust
        run: |
          version=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
          rustup toolchain install "$version" --profile minimal --no-self-update
          rustup default "$version"
      - name: Link the C runtime in
        if: runner.os == 'Windows'
        run: echo 'RUSTFLAGS=-C target-feature=+crt-static' >>"$GITHUB_ENV"
      - name: Build
        run: |
          cargo build --profile tray --locked -p noroshi-desktop
          target/tray/noroshi-desktop --version
          mkdir noroshi-desktop upload
          cp LICENSE-APACHE LICENSE-MIT docs/desktop.md noroshi-desktop/
          packaging/third-party-licenses noroshi-desktop >noroshi-desktop/third-party-licenses.txt

      # An artifact loses its files' modes, so these two go in archives of their own.
      - name: Pack for Linux
        if: runner.os == 'Linux'
        run: |
          install --strip target/tray/noroshi-desktop noroshi-desktop/
          cp packaging/noroshi-desktop/noroshi-desktop.desktop noroshi-desktop/
          cp api/web/public/inbox/icon.svg noroshi-desktop/noroshi-desktop.svg
          tar -czf upload/noroshi-desktop.tar.gz noroshi-desktop
      - name: Pack for macOS
        if: runner.os == 'macOS'
        run: |
          app=noroshi-desktop/Noroshi.app
          mkdir -p "$app/Contents/MacOS"
          cp desktop-client/macos/Info.plist "$app/Contents/"
          cp target/tray/noroshi-desktop "$app/Contents/MacOS/"
          codesign --sign - --force "$app"
          codesign --verify --strict "$app"
          ditto -c -k --keepParent noroshi-desktop upload/noroshi-desktop.zip
      - name: Pack for Windows
        if: runner.os == 'Windows'
        run: cp target/tray/noroshi-desktop.exe noroshi-desktop/* upload/

      - uses: actions/upload-artifact@v6
        with:
          name: noroshi-desktop-${{ matrix.name }}
          path: upload/
          if-no-files-found: error
      - name: Test
        run: cargo test --locked -p noroshi-desktop
