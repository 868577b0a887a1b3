#!/usr/bin/env bash
# Usage: lint.sh [rust|shell|python|node]...
# Checks the format, the lints and the types of every language, or of those named.
source "$(dirname "$0")/setup.sh"

lint_rust() {
    cargo fmt --all --check
    scripts/cargo.sh clippy --all-targets -- --deny warnings
    cargo clippy --workspace --exclude loyalty --all-targets -- --deny warnings
    cargo clippy --workspace --exclude loyalty --test cluster --test upgrade -- --deny warnings
    cargo fmt --manifest-path fuzz/Cargo.toml --check
    CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$repo/target} \
        cargo clippy --manifest-path fuzz/Cargo.toml --all-targets -- --deny warnings
}

lint_shell() {
    need_packages shellcheck
    shellcheck --external-sources --source-path=SCRIPTDIR:scripts scripts/*.sh scripts/debian/*.sh .ci/*
}

lint_python() {
    need_python_packages examples/python/requirements.txt
    need_python_packages examples/python/requirements-lint.txt
    ruff format --no-cache --diff examples/python
    ruff check --no-cache examples/python
    mypy --config-file=examples/python/pyproject.toml --cache-dir=/dev/null examples/python
}

lint_node() {
    need_node_packages
    npm run --silent --prefix examples/node lint
}

(($#)) || set -- shell python node rust
for language; do
    has "lint_$language" || die "cannot lint $language: choose from rust shell python node"
    "lint_$language"
done
