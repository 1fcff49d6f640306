# shellcheck shell=bash disable=SC2154 # ./dev sources this, and sets the variables that it reads.
# ./dev carry: the libraries, for a GPU machine that cannot install them.

carried=$root/build-carried
# As NAME:LIBRARY, from the table in the top meson.build.
mapfile -t libraries < <(
    sed -nE "s/^  '\w+': \['([^']+)', '([^']+)'\],$/\1:\2/p" "$root/meson.build"
)

command_carry() {
    (($# == 0)) || die_of_usage "carry takes no arguments"
    install_packages "${build_packages[@]}"
    rm -rf "$carried"
    mkdir -p "$carried/include" "$carried/lib"
    local entry file name
    dpkg-query -L "${library_packages[@]}" | while read -r file; do
        [[ $file == /usr/include/* && -f $file ]] || continue
        install -D -m 644 "$file" "$carried/include/${file#/usr/include/}"
    done
    for entry in "${libraries[@]}"; do
        file=$(cc -print-file-name="lib${entry#*:}.so")
        name=$(objdump -p "$file" | awk '$1 == "SONAME" { print $2 }')
        cp "$file" "$carried/lib/$name"
        ln -s "$name" "$carried/lib/lib${entry#*:}.so"
    done
    # What those need in turn, but for the C and C++ libraries, which must be the machine's own.
    ldd "$carried"/lib/*.so | awk '$2 == "=>" && $3 ~ /^\// { print $1, $3 }' | sort -u |
        grep -vE '^lib(c|m|dl|rt|pthread|resolv|gcc_s|stdc\+\+)\.so' | while read -r name file; do
        [[ -e $carried/lib/$name ]] || cp "$file" "$carried/lib/$name"
    done
    say "build-carried/ holds $(du -sh "$carried" | cut -f 1); take it along with the tree"
}
