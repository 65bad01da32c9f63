#!/bin/sh
# Makes sure that what a target needs is there: `setup.sh build`, `setup.sh test` or `setup.sh lint`.
# Installs Debian's or Ubuntu's packages where it may, and otherwise prints the command.
set -eu
missing=""
need_program() { command -v "$1" > /dev/null || missing="$missing $2"; }
need_archive() { [ -f "$(cc -print-file-name="$1" 2> /dev/null)" ] || missing="$missing $2"; }

need_program g++ g++
need_program awk mawk
need_archive libdw.a libdw-dev
need_archive libelf.a libelf-dev
need_archive libiberty.a libiberty-dev
need_archive libjansson.a libjansson-dev
need_archive libz.a zlib1g-dev
need_archive liblzma.a liblzma-dev
need_archive libbz2.a libbz2-dev
need_archive libzstd.a libzstd-dev
need_archive liblz4.a liblz4-dev
if [ "$1" != build ]; then
    need_archive libcheck_pic.a check
    need_program pkg-config pkg-config
    need_program python3 python3
    need_program git git
    "$(dirname "$0")/../packaging/wheel.sh" version > /dev/null 2>&1 || missing="$missing python3-wheel"
fi
if [ "$1" = lint ]; then
    need_program clang-format clang-format
    need_program clang-tidy clang-tidy
    # One of the tests includes mpi.h.
    pkg-config --exists ompi-c 2> /dev/null || pkg-config --exists mpich 2> /dev/null || missing="$missing libmpich-dev"
fi

if [ -n "$missing" ]; then
    install="apt-get update && apt-get install -y$missing"
    if command -v apt-get > /dev/null && [ "$(id -u)" = 0 ]; then
        DEBIAN_FRONTEND=noninteractive sh -c "$install"
    elif command -v apt-get > /dev/null && sudo -n true 2> /dev/null; then
        sudo -n sh -c "$install"
    else
        echo "cudaguard needs more packages. On Debian or Ubuntu, run:" >&2
        echo "    sudo sh -c '$install'" >&2
        exit 1
    fi
fi

if [ ! -x "${CUDA_HOME:-/usr/local/cuda}/bin/nvcc" ]; then
    echo "cudaguard needs the CUDA Toolkit 12 or 13. Set CUDA_HOME to its folder, or install it:" >&2
    echo "    https://developer.nvidia.com/cuda-downloads" >&2
    exit 1
fi
