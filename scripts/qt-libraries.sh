#!/bin/sh
# Installs the system libraries that Qt's wheels need on Linux, or names them in one line.
# Usage: qt-libraries.sh VENV
set -eu
[ "$(uname)" = Linux ] || exit 0

packages="libegl1 libgl1 libglib2.0-0 libdbus-1-3 libfontconfig1 fonts-dejavu-core \
libxkbcommon-x11-0 libx11-xcb1 libxcb-cursor0 libxcb-icccm4 libxcb-keysyms1 libxcb-randr0 \
libxcb-shape0 libxcb-sync1 libxcb-xfixes0"
missing=$(ldd "$1"/lib/python*/site-packages/PySide6/Qt/plugins/platforms/libqxcb.so |
  awk '/not found/ { print $1 }' | sort -u | xargs)
[ -n "$missing" ] || exit 0

if [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
  apt-get update -qq
  # shellcheck disable=SC2086
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq $packages >/dev/null
else
  echo "Qt needs $missing. On Debian or Ubuntu run: sudo apt-get install $packages" >&2
  exit 1
fi
