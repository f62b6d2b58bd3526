#!/usr/bin/env bash
# Build the image with buildah, run every level in it as a cluster would, and convert it to a SIF with apptainer.
# Needs root, but no Docker engine and no image registry. Usage: check_container.sh [base] [image] [run] [sif]
#   WORK  a folder for images and results (default: build/container); it needs about 8 GB
#   BASE  a base image to pull, in place of the one that the `base` step makes with debootstrap
set -euo pipefail
cd "$(dirname "$0")/.."
WORK=$(realpath -m "${WORK:-build/container}")
BASE=${BASE:-bidsclf-base}
mkdir -p "$WORK"

# These two need no kernel features, so they also work inside another container.
export BUILDAH_ISOLATION=chroot CONTAINERS_STORAGE_CONF="$WORK/storage.conf"
printf '[storage]\ndriver = "vfs"\ngraphroot = "%s"\nrunroot = "%s"\n' "$WORK/images" "$WORK/state" >"$WORK/storage.conf"

step_base() {
    [ "$BASE" = bidsclf-base ] || return 0
    rm -rf "$WORK/rootfs"
    debootstrap --variant=minbase --include=python3,python3-venv,ca-certificates bookworm "$WORK/rootfs"
    rm -rf "$WORK"/rootfs/var/cache/apt/archives/*.deb "$WORK"/rootfs/var/lib/apt/lists/*
    container=$(buildah from scratch)
    buildah add --quiet "$container" "$WORK/rootfs" /
    buildah config --env PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin "$container"
    buildah commit --quiet --rm "$container" "$BASE"
    rm -rf "$WORK/rootfs"
}

step_image() {
    # pip trusts what this machine trusts while it builds, which a site's proxy may need. The image keeps none of it.
    buildah build --format docker --build-arg "BASE=$BASE" --tag bidsclf \
        --volume /etc/ssl/certs/ca-certificates.crt:/etc/ssl/certs/ca-certificates.crt:ro \
        --build-arg PIP_CERT=/etc/ssl/certs/ca-certificates.crt .
    buildah images bidsclf
}

# A user that the image does not know, and so can write nowhere in it, with no home and no network.
inside() {
    unshare --net buildah run --user 1234:1234 --env HOME=/nowhere "${mounts[@]}" "$container" -- "$@"
}

step_run() {
    container=$(buildah from --pull-never bidsclf)
    trap 'buildah rm "$container" >/dev/null' EXIT
    # `buildah run` does not apply the entry point, so it is read from the image.
    entry_point=$(buildah inspect --type image --format '{{index .Docker.Config.Entrypoint 0}}' bidsclf)
    rm -rf "$WORK/run"
    install -d -o 1234 -g 1234 "$WORK"/run/{data,out,tmp}

    mounts=(--volume "$WORK/run/data:/data" --volume "$WORK/run/tmp:/tmp")
    inside python -c 'from pathlib import Path
from bidsclf.demo.cohort import Design, Workers, simulate_cohort
simulate_cohort(Path("/data/bids"), Design(control=5, dementia=5, converter=2, stable=2, dropout=0), 1, Workers())'

    mounts=(--volume "$WORK/run/data/bids:/data:ro" --volume "$WORK/run/out:/out" --volume "$WORK/run/tmp:/tmp")
    inside "$entry_point" /data /out participant
    inside "$entry_point" /data /out group --folds 3 --repeats 2
    inside "$entry_point" /data /out predict --model /out/group/main/models/contrast-ADvsCN_model-multikernel
    test -s "$WORK/run/out/group/main/report.html"
    test -s "$WORK/run/out/predict/main/predictions.tsv"

    # As with `docker run --read-only`, where there is no /tmp to write either.
    mounts=(--volume "$WORK/run/data/bids:/data:ro" --volume "$WORK/run/out:/out")
    for folder in /tmp /var/tmp; do
        mounts+=(--volume "$WORK/run/data:$folder:ro")
    done
    inside "$entry_point" /data /out group --folds 3 --repeats 2 --analysis multikernel --name no-tmp

    # Whatever a job compiles, it stores here.
    test -d "$WORK/run/tmp/bidsclf-1234"
    if find "$WORK/run/tmp/bidsclf-1234" -name 'bidsclf.*' | grep .; then
        echo "The kernels above were compiled again. Make scripts/precompile.py use them." >&2
        exit 1
    fi
    echo "Every level ran in the image, and no kernel was compiled."
}

step_sif() {
    rm -f "$WORK/bidsclf.tar"
    buildah push --quiet bidsclf "docker-archive:$WORK/bidsclf.tar"
    APPTAINER_CACHEDIR="$WORK/apptainer" apptainer build --force "$WORK/bidsclf.sif" "docker-archive:$WORK/bidsclf.tar"
    apptainer sif list "$WORK/bidsclf.sif"
    du -h "$WORK/bidsclf.sif"
}

[ $# -gt 0 ] || set -- base image run sif
for step in "$@"; do
    "step_$step"
done
