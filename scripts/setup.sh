# shellcheck shell=bash
# Functions that install what the other scripts need: with apt on Debian and Ubuntu. Elsewhere
# they name what is missing and stop.

apt_install() {
    if ! command -v apt-get >/dev/null; then
        echo "Please install: $*" >&2
        exit 1
    fi
    local as_root=(env DEBIAN_FRONTEND=noninteractive)
    [ "$(id -u)" = 0 ] || as_root=(sudo "${as_root[@]}")
    echo "Installing $*" >&2
    [ -n "${apt_updated:-}" ] || "${as_root[@]}" apt-get update -qq
    apt_updated=yes
    "${as_root[@]}" apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}

# need PROGRAM PACKAGE...
need() {
    command -v "$1" >/dev/null || apt_install "${@:2}"
}

# need_from_conda PROGRAM PACKAGE, for one that older Debians lack. Without micromamba, it tries apt.
need_from_conda() {
    local folder
    folder=$(realpath -m "${CARGO_TARGET_DIR:-target}/$2")
    PATH=$PATH:$folder/bin
    if ! command -v "$1" >/dev/null && command -v micromamba >/dev/null; then
        micromamba create --yes --quiet --prefix "$folder" --channel conda-forge "$2"
    fi
    need "$1" "$2"
}

need_rust() {
    local wanted
    wanted=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
    need cc build-essential
    need make build-essential
    PATH=${CARGO_HOME:-$HOME/.cargo}/bin:$PATH
    if printf '%s\n' "$wanted" "$(rustc --version 2>/dev/null | cut -d' ' -f2 | grep . || echo 0)" | sort -VC; then
        return
    fi
    if ! command -v rustup >/dev/null; then
        need curl curl ca-certificates
        curl --proto '=https' -sSf https://sh.rustup.rs | sh -s -- -y --no-modify-path --default-toolchain none
    fi
    rustup toolchain install "$wanted" --profile default
    export RUSTUP_TOOLCHAIN=$wanted
}

# An X server, a session bus and a notification service.
need_desktop() {
    PATH=$PATH:/usr/sbin
    need Xvfb xvfb
    need dbus-daemon dbus-daemon
    need dunst dunst fonts-dejavu-core
}

# Debian keeps PostgreSQL's server programs off the PATH.
postgres_programs() {
    printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1
}
