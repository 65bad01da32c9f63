#!/bin/sh
# `licences.sh FOLDER LIBRARY...` copies the licence texts of the static libraries that a release contains
# from the system's packages, which must be Debian's or Ubuntu's.
set -eu
folder=$1
shift
mkdir -p "$folder"
for library; do
    package=$(dpkg-query --search "$(realpath "$(${CC:-cc} -print-file-name="lib$library.a")")") || {
        echo "cudaguard: a release needs the licence of lib$library, and no Debian package holds that library" >&2
        exit 1
    }
    package=${package%%:*}
    cp "/usr/share/doc/$package/copyright" "$folder/$package.txt"
    dpkg-query --show --showformat='${source:Package} ${source:Version}\n' "$package" >> "$folder/SOURCES"
done
sort -u -o "$folder/SOURCES" "$folder/SOURCES"

# Those files only refer to the common licences.
for text in $(grep -oh '/usr/share/common-licenses/[A-Za-z0-9.-]*[A-Za-z0-9]' "$folder"/*.txt | sort -u); do
    [ ! -f "$text" ] || cp "$text" "$folder"
done
cp "$(dirname "$0")/RELINKING" "$folder"
