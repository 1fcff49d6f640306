#!/bin/sh
# Takes COLMAP's place in tests. It notes each call in $STAND_IN/calls, and its mapper gives the
# model in $STAND_IN/model, or in $STAND_IN/better from its second run on.
set -eu
echo "$*" >>"$STAND_IN/calls"
command=$1
case ${2:-} in
-h)
    printf '  --%s arg\n' log_to_stderr FeatureExtraction.use_gpu ImageReader.single_camera
    exit
    ;;
esac
while [ $# -gt 0 ]; do
    case $1 in
    --image_path) images=$2 ;;
    --match_list_path) cat "$2" >>"$STAND_IN/pairs" ;;
    --output_path) output=$2 ;;
    esac
    shift
done
case $command in
feature_extractor)
    cp -R "$images" "$STAND_IN/"
    echo 'Processed file [1/6]'
    ;;
mapper)
    sleep "${STAND_IN_SECONDS:-0}"
    if [ -p "$STAND_IN/stall" ]; then # A child of its own, as under a wrapper script.
        cat "$STAND_IN/stall" &
        wait
    fi
    if [ ! -d "$STAND_IN/model" ]; then
        echo 'ERROR: failed to create sparse model' >&2
        exit 1
    fi
    echo 'Registering image #5 (3)'
    cp -R "$STAND_IN/model" "$output/0"
    if [ -d "$STAND_IN/better" ]; then
        rm -r "$STAND_IN/model"
        mv "$STAND_IN/better" "$STAND_IN/model"
    fi
    ;;
esac
