#!/bin/bash
# Writes an archive of each of the node's images into result/.
set -eu
mkdir result tmp
mount -t tmpfs tmpfs /run
mount -t tmpfs tmpfs /var/lib

# buildah starts itself again with an empty environment, so LD_LIBRARY_PATH cannot lead it to the unpacked libraries.
ldconfig -X -C "$PWD/ld.so.cache" "$INPUTS"/debian/{usr/,}lib/*-linux-gnu 2>/dev/null
mount --bind ld.so.cache /etc/ld.so.cache

# With chroot isolation, buildah needs no runtime and makes no cgroup.
export BUILDAH_ISOLATION=chroot TMPDIR=$PWD/tmp CONTAINERS_REGISTRIES_CONF=/dev/null
buildah() {
  "$INPUTS/debian/usr/bin/buildah" \
    --root "$PWD/storage" --runroot /run/storage --storage-driver overlay --storage-opt overlay.mountopt=userxattr "$@"
}
# Only the images that are made here may be used.
echo '{"default":[{"type":"reject"}],"transports":{"containers-storage":{"":[{"type":"insecureAcceptAnything"}]}}}' >policy.json
policy=(--signature-policy "$PWD/policy.json")

# from_files IMAGE SOURCE SETTING...: an image of one folder or tar file.
from_files() {
  local container
  container=$(buildah from "${policy[@]}" scratch)
  buildah add --quiet "$container" "$2" /
  buildah config --env PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin "${@:3}" "$container"
  buildah commit "${policy[@]}" --quiet --rm "$container" "$1"
}
save() { buildah push "${policy[@]}" --quiet "$1" "docker-archive:result/${1//[\/:]/-}.tar:$1"; }

mkdir -p busybox/bin
cp "$INPUTS"/debian/{usr/,}bin/busybox busybox/bin/ 2>/dev/null || test -x busybox/bin/busybox
for applet in $(busybox/bin/busybox --list); do [ "$applet" = busybox ] || ln -s busybox "busybox/bin/$applet"; done
from_files "$BUSYBOX" busybox --cmd 'sleep infinity'
from_files "$CRASHING" busybox --cmd 'sh -c "sleep 1; echo crashing; exit 3"'
from_files localhost/base "$INPUTS/base/base.tar"

buildah build "${policy[@]}" --pull-never --jobs 2 --network host --tag "$OUTFITTER" \
  --build-arg BASE=localhost/base $BUILD_ARGS \
  --volume "$PWD/apt.conf:/etc/apt/apt.conf.d/99machine:ro" \
  --volume "$PWD/npmrc:/root/.npmrc:ro" \
  --volume "$PWD/ca.crt:$CA_FILE:ro" \
  "$INPUTS/context"

for image in "$BUSYBOX" "$CRASHING" "$OUTFITTER"; do save "$image"; done
