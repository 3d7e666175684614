#!/usr/bin/env bash
# Import HPRC's normal-rate speech, split 80/10/10 by sentence. DATA_ROOT/{train,dev,test} hold
# the nine tract variables, and DATA_ROOT/sensors/{all,train,dev,test} the sensors.
#
# Usage: local/prepare_hprc.sh [--config FILE] [--speakers "A B"] [--fix] CORPUS DATA_ROOT
#   --config FILE   options of corpus-import
#
# Example: local/prepare_hprc.sh ~/HPRC work/data
set -euo pipefail

config=
speakers=
fix=false
. "$(dirname "$0")/../utils/parse_options.sh"
[ $# -eq 2 ] || usage
sensors=$2/sensors

options=(${config:+"--config=$config"} ${speakers:+"--speakers=$speakers"})
if $fix; then options+=(--fix=true); fi
corpus-import ${options[@]+"${options[@]}"} hprc "$1" "$sensors"
for set in train dev test; do
  "$(dirname "$0")/../steps/make_tract_variables.sh" --train "$sensors/train" "$sensors/$set" "$2/$set"
done
