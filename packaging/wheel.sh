#!/bin/sh
# Runs Python's wheel tool. Debian's package of it serves only Debian's Python, which may not be first in PATH.
for python in python3 /usr/bin/python3; do
    if "$python" -c 'import wheel.wheelfile' 2> /dev/null; then exec "$python" -m wheel "$@"; fi
done
echo "cudaguard needs Python's wheel tool to make a wheel. Run: python3 -m pip install wheel" >&2
exit 1
