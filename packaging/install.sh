#!/bin/sh
# `install.sh install` or `install.sh uninstall`, with PREFIX, DESTDIR and BUILD in the environment.
set -eu
action=$1
PATH=$PATH:/sbin:/usr/sbin

fail() {
    printf 'cudaguard: %s\n' "$1" >&2
    exit 1
}

case $PREFIX in
*[[:space:]:]*) fail "PREFIX \"$PREFIX\" has a space or a colon, which LD_PRELOAD does not allow in a path" ;;
/*) ;;
*) fail "PREFIX \"$PREFIX\" is not an absolute path" ;;
esac
prefix=${PREFIX%/}
root=$DESTDIR$prefix

each_file() {
    "$1" 755 "$BUILD/cudaguard" bin
    "$1" 755 "$BUILD/libcudaguard.so" lib
    "$1" 644 "$BUILD/cudaguard.pc" lib/pkgconfig
    "$1" 644 include/cudaguard.h include
    if [ "$action" = uninstall ] || [ -f "$BUILD/cudaguard.1" ]; then
        "$1" 644 "$BUILD/cudaguard.1" share/man/man1
    fi
}

install_file() {
    install -D -m "$1" -t "$root/$3" -- "$2" || fail "cannot install in $root: choose another PREFIX, or use sudo"
}

uninstall_file() {
    rm -f -- "$root/$3/${2##*/}" || fail "cannot uninstall from $root: use sudo"
}

loader_cache_covers_library() {
    ldconfig -vNX 2> /dev/null | sed -n 's|^\(/[^:]*\):.*|\1|p' | xargs -r realpath |
        grep -qxF "$(realpath -m "$root/lib")"
}

# A staged tree is for another machine, whose package manager does the rest.
each_file "${action}_file"
[ -z "$DESTDIR" ] || exit 0

if loader_cache_covers_library; then
    ldconfig -X 2> /dev/null || echo "The loader's cache is out of date. Run: sudo ldconfig"
elif [ "$action" = install ]; then
    echo "The loader does not search $root/lib. For LD_PRELOAD=libcudaguard.so to work, set:"
    echo "    export LD_LIBRARY_PATH=$root/lib\${LD_LIBRARY_PATH:+:\$LD_LIBRARY_PATH}"
fi
if [ "$action" = install ] && [ -z "${SUDO_USER:-}" ] && [ "$(command -v cudaguard)" != "$root/bin/cudaguard" ]; then
    echo "For the cudaguard command to be this one, set:"
    echo "    export PATH=$root/bin:\$PATH"
fi
