#!/usr/bin/env bash
# Unpacks Debian's arm64 libraries, tools and kernel, and its cross compiler, into a folder.
# Installing that compiler would remove gcc-multilib, which other tests need.
set -euo pipefail

mkdir -p "$1"/{apt/lists/partial,apt/cache/archives/partial,bin,cross,kernel,root}
cd "$1"
touch apt/status
arm64=(-qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Debug::NoLocking=1
	-o "APT::Sandbox::User=$(id -un)" -o "Dir::State::lists=$PWD/apt/lists"
	-o "Dir::State::status=$PWD/apt/status" -o "Dir::Cache=$PWD/apt/cache")

apt-get "${arm64[@]}" update || echo "unpack.sh: going on with the lists at hand" >&2
apt-get "${arm64[@]}" install --yes --download-only --no-install-recommends \
	libglib2.0-dev libdw-dev libelf-dev liblz4-dev libxxhash-dev libyajl-dev libiberty-dev \
	libcapstone-dev zlib1g-dev libstdc++-12-dev libjemalloc-dev libmimalloc2.0 \
	libgoogle-perftools-dev libunwind-dev \
	busybox-static dash bash coreutils grep sed util-linux libc-bin python3 sqlite3
for package in apt/cache/archives/*.deb; do
	dpkg-deb --extract "$package" root
done
# The linker would follow these out of the folder.
find root -type l -lname '/*' -printf '%l %p\n' | while read -r target link; do
	ln -sfnr "root$target" "$link"
done

kernel=$(apt-cache "${arm64[@]:1}" depends linux-image-cloud-arm64 | awk '/Depends/ { print $2 }')
(cd kernel && apt-get "${arm64[@]}" download "$kernel" &&
	dpkg-deb --fsys-tarfile "$kernel"_*.deb | tar -xO --wildcards './boot/vmlinuz-*' >image)

(cd cross && apt-get -qq -o "APT::Sandbox::User=$(id -un)" download \
	{cpp,gcc,g++}-12-aarch64-linux-gnu {libgcc,libstdc++}-12-dev-arm64-cross)
for package in cross/*.deb; do
	dpkg-deb --extract "$package" cross
done
# The libraries themselves are those of the folder that the tests run in.
find cross/usr/lib/gcc-cross -xtype l -delete

wrap() {
	printf '#!/bin/sh\nexec %s --sysroot=%s -mbranch-protection=standard "$@"\n' \
		"$2" "$PWD/root" >"bin/$1"
	chmod +x "bin/$1"
}
gcc_options="-B/usr/aarch64-linux-gnu/bin -L$PWD/root/usr/lib/gcc/aarch64-linux-gnu/12"
wrap cc "$PWD/cross/usr/bin/aarch64-linux-gnu-gcc-12 $gcc_options"
wrap c++ "$PWD/cross/usr/bin/aarch64-linux-gnu-g++-12 $gcc_options"
wrap clang "$(command -v clang) --target=aarch64-linux-gnu"
for tool in ar strip objcopy; do
	ln -sf "/usr/bin/aarch64-linux-gnu-$tool" "bin/$tool"
done
ln -sf "$(command -v ld.lld)" bin/aarch64-linux-gnu-ld.lld
# This machine's would build for this machine.
ln -sf /bin/false bin/musl-gcc
