# This workflow has been linted, and never run.
name: Dependencies

on:
  push:
    branches: [main]
  pull_request:
  # Advisories come without any change of ours.
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  deny:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: EmbarkStudios/cargo-deny-action@v2
        with:
          rust-version: stable
          arguments: --locked
          command: check advisories bans licenses sources
