#!/usr/bin/env bash
# Write WORK/report.html from a recipe's results.
#
# Usage: steps/make_report.sh [options] WORK
#   --title TEXT   the page's heading (default: WORK's name)
#   --noise DIR    the noises that the scores were made in
#   --cmd CMD      job runner (default: run.sh)
#
# Example: steps/make_report.sh egs/mandarin_ema/work/simulated
set -euo pipefail

title=
noise=
cmd=run.sh
. "$(dirname "$0")/../utils/parse_options.sh"
[ $# -eq 1 ] || usage

$cmd "$1/exp/log/report.log" report-html ${title:+"--title=$title"} ${noise:+"--noise=$noise"} \
  "$1" "$1/report.html"
