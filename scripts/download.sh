#!/bin/sh
# For the Dockerfile: download URL SHA256_FOR_AMD64 SHA256_FOR_ARM64. It writes ./downloaded, and fails for another checksum.
set -eu
case "$(dpkg --print-architecture)" in
  amd64) checksum=$2 ;;
  arm64) checksum=$3 ;;
  *) echo 'Only amd64 and arm64 have pinned checksums.' >&2 && exit 1 ;;
esac
curl --fail --silent --show-error --location --output downloaded "$1"
echo "$checksum  downloaded" | sha256sum --check
