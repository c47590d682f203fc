#!/bin/sh
# Installs the Debian 12 packages that are missing for any of: build, test, kernel, lint, robustness.
set -eu

wanted=
for purpose; do
	case $purpose in
	build)
		wanted="$wanted autoconf automake libtool make gcc libc6-dev pkg-config protobuf-c-compiler
			libopencsd-dev libprotobuf-c-dev zlib1g-dev libzstd-dev libelf-dev libdw-dev
			libiberty-dev libarchive-dev libxxhash-dev libutf8proc-dev"
		;;
	test)
		wanted="$wanted python3 python3-pytest python3-pytest-xdist python3-distributed
			qemu-user gcc-aarch64-linux-gnu g++-aarch64-linux-gnu libc6-dev-arm64-cross g++
			clang-22 lld-22 llvm-22 bolt-16 bolt-19 bolt-22 autofdo linux-perf libopencsd-bin
			golang-go golang-github-google-pprof-dev libdebuginfod1 lcov
			zstd xz-utils bzip2 dwz elfutils binutils git dpkg-dev time strace ca-certificates"
		command -v npm >/dev/null || wanted="$wanted nodejs npm"
		;;
	kernel)
		wanted="$wanted qemu-system-arm cpio flex bison bc"
		;;
	lint)
		wanted="$wanted clang-format clang-tidy shellcheck mypy python3-flake8 groff-base"
		;;
	robustness)
		wanted="$wanted clang libclang-rt-dev llvm valgrind gcovr"
		;;
	*)
		echo "usage: $0 build|test|kernel|lint|robustness..." >&2
		exit 2
		;;
	esac
done

missing=
for package in $wanted; do
	[ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] ||
		missing="$missing $package"
done
[ -n "$missing" ] || exit 0

as_root=
[ "$(id -u)" = 0 ] || as_root=sudo
$as_root apt-get update -q
# shellcheck disable=SC2086 # a list of words
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends $missing
