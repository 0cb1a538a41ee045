#!/bin/sh
# Deletes the directory that an object had under $SCRATCH_ROOT.
set -eu

# A root that is missing proves nothing about what was in it.
cd "${SCRATCH_ROOT:?}"
rm -rf -- "./${LASTRITES_OBJECT_UID:?}"
printf '{"resources": [{"type": "directory", "id": "%s"}]}\n' "$LASTRITES_OBJECT_UID"
