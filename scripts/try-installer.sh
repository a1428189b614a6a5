#!/bin/sh
# Installs the .deb in a scratch folder and uses it there, with no Python and no network.
# Usage: try-installer.sh DEB ARCHIVE
set -eu
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
root="$scratch/Hôpital St Jude"

mkdir -p "$root/var/lib/dpkg" "$scratch/portable" "$scratch/home"
dpkg_there() {
  PATH=$PATH:/usr/sbin:/sbin dpkg --root="$root" --log=/dev/null --force-not-root "$@"
}
# That root has no packages, so the dependencies are resolved against this system instead.
apt-get install --simulate --quiet=2 "$(realpath "$1")" >/dev/null
dpkg_there --force-depends --install "$1" >"$scratch/log" 2>&1 || { cat "$scratch/log"; exit 1; }
desktop-file-validate "$root/usr/share/applications/capsight.desktop"
tar -xf "$2" -C "$scratch/portable"
diff -r --no-dereference "$root/opt/capsight" "$scratch/portable/capsight"

.venv/bin/python -m scripts.installer.trial_studies "$scratch"

isolated="unshare --map-root-user --net"
if ! $isolated true; then
  echo "WARNING: this system refuses a network namespace, so the network stays reachable." >&2
  isolated=
fi
cat >"$scratch/use.sh" <<'END'
set -eu
installed() {
  echo "+ $*"
  "$TIMEOUT" 300 "$ENV" -i PATH="$ROOT/usr/bin" HOME="$PWD/home" LANG=C.UTF-8 \
    DISPLAY="$DISPLAY" XAUTHORITY="$XAUTHORITY" QT_QPA_PLATFORM=xcb "$@"
}
TIMEOUT=$(command -v timeout) ENV=$(command -v env)
installed capsight-cli selftest
for study in studies/*; do
  installed capsight "$study" --screenshot window.png
  # An empty window compresses to less.
  [ "$(wc -c <window.png)" -gt 60000 ] || { echo "The window is blank." >&2; exit 1; }
  rm window.png
done
installed capsight-cli train bleeding cases --out weights --set steps=2 --set folds=2 >/dev/null
installed capsight-cli train bleeding cases --from weights --out tuned --set steps=2 >/dev/null
installed capsight-cli evaluate bleeding cases --weights tuned --out plots | grep -c '"auc"' >/dev/null
[ -s plots/bleeding-roc.png ]
# Several patients make a cohort, which runs in worker processes.
installed capsight-cli analyze studies --out results
installed capsight results --screenshot window.png
END
(cd "$scratch" && ROOT=$root $isolated xvfb-run -a -s "-screen 0 1600x900x24" sh use.sh)

dpkg_there --purge "$(dpkg-deb --field "$1" Package)" >/dev/null
[ ! -e "$root/opt/capsight" ]
echo "The installed build works."
