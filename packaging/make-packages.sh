#!/usr/bin/env bash
# make-packages.sh BUILD OUT: turns a finished build into a .deb and a relocatable tarball in OUT.
set -euo pipefail
umask 022

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
build=$(realpath "$1")
mkdir -p "$2"
out=$(realpath "$2")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

root=$scratch/debian/gtrain
meson install -C "$build" --no-rebuild --quiet --strip --destdir "$root"
prefix=$(dirname "$(dirname "$(find "$root" -path '*/bin/gtraind')")")
version=$("$prefix/bin/gtraind" --version | cut -d ' ' -f 2)

# In the tarball the libraries are in lib/, and pkg-config finds everything from its own files' place.
# shellcheck disable=SC2016 # pkg-config and the loader expand these.
relocate_libraries() {
    local tree=$1 folder
    folder=$(dirname "$(find "$tree" -name libgtrain-client.so)")
    if [[ $folder != "$tree/lib" ]]; then
        cp -a "$folder/." "$tree/lib/"
        rm -r "$folder"
    fi
    find "$tree" -name '*.pc' -exec sed -i -e 's|^prefix=.*|prefix=${pcfiledir}/../..|' \
        -e 's|^libdir=.*|libdir=${prefix}/lib|' -e 's|-L${libdir}|& -Wl,-rpath,${libdir}|' {} +
    patchelf --force-rpath --set-rpath '$ORIGIN/gtrain' "$(realpath "$tree/lib/libgtrain-client.so")"
}

# Any Linux has its own C library, and the GPU's driver must get the system's C++ one.
make_tarball() {
    local name tree library package
    name=gtrain-$version-linux-$(uname -m)
    tree=$scratch/$name
    cp -a "$prefix" "$tree"
    rm -rf "${tree:?}/etc" "$tree/lib/systemd" "$tree/lib/sysusers.d" # They name absolute paths.
    mkdir -p "$tree/lib/gtrain"
    while read -r library; do
        [[ $library =~ /lib(c|m|dl|rt|pthread|resolv|stdc\+\+|gcc_s)\.so ]] && continue
        install -m 644 "$library" "$tree/lib/gtrain/"
        echo "*/$(basename "$(realpath "$library")")"
    done < <(ldd "$tree"/bin/* | awk '$2 == "=>" { print $3 }' | sort -u) >"$scratch/bundled"
    for package in $(xargs -d '\n' dpkg-query -S <"$scratch/bundled" | cut -d : -f 1 | sort -u); do
        install -D -m 644 "/usr/share/doc/$package/copyright" \
            "$tree/share/doc/gtrain/bundled/$package" || true # Slim systems keep no such files.
    done
    # Unlike a RUNPATH, an RPATH also serves the libraries' own dependencies.
    # shellcheck disable=SC2016 # The loader expands it.
    patchelf --force-rpath --set-rpath '$ORIGIN/../lib/gtrain' "$tree"/bin/*
    relocate_libraries "$tree"
    tar -C "$scratch" --owner=0 --group=0 -c "$name" | gzip -2 >"$out/$name.tar.gz"
    echo "$out/$name.tar.gz"
}

make_deb() {
    local architecture depends
    architecture=$(dpkg --print-architecture)
    install -D -t "$root/DEBIAN" "$here"/debian/{postinst,prerm,postrm}
    echo 'activate-noawait ldconfig' >"$root/DEBIAN/triggers"
    echo "libgtrain-client 0 gtrain (>= $version)" >"$root/DEBIAN/shlibs"
    mkdir -p "$root/usr/lib/python3/dist-packages"
    cp -a "$prefix/share/gtrain/python/gtrain" "$root/usr/lib/python3/dist-packages/"
    gzip -9n "$prefix"/share/man/man1/*
    mv "$prefix/share/doc/gtrain/"{LICENSE,copyright}
    (cd "$root" && find . -name gtraind.conf | cut -c 2-) >"$root/DEBIAN/conffiles"
    touch "$scratch/debian/control"
    depends=$(cd "$scratch" && dpkg-shlibdeps --warnings=0 -O "$prefix"/bin/* | cut -d = -f 2-)
    cat >"$root/DEBIAN/control" <<CONTROL
Package: gtrain
Version: $version
Architecture: $architecture
Maintainer: ${DEBFULLNAME:-gtrain} <${DEBEMAIL:-root@localhost}>
Installed-Size: $(du -sk "$root" | cut -f 1)
Depends: $depends, init-system-helpers
Recommends: colmap, ffmpeg, libheif-examples
Suggests: libnccl2, openmpi-bin, libcjson-dev, python3-numpy
Section: graphics
Priority: optional
Description: training daemon for 3D Gaussian Splatting
 gtraind queues scenes and trains them on GPUs or the CPU, with checkpoints.
 gtrainctl submits, watches and fetches jobs.
CONTROL
    dpkg-deb --root-owner-group -Zgzip -z2 --build "$root" "$out/gtrain_${version}_$architecture.deb" >&2
    echo "$out/gtrain_${version}_$architecture.deb"
}

make_tarball
make_deb
