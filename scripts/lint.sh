#!/usr/bin/env bash
# Checks the format of the Rust and lints it and the shell scripts.
source "$(dirname "$0")/setup.sh"
need_packages shellcheck

cargo fmt --all --check
scripts/cargo.sh clippy --all-targets -- --deny warnings
cargo clippy --workspace --exclude loyalty --all-targets -- --deny warnings
shellcheck --external-sources --source-path=SCRIPTDIR scripts/*.sh
