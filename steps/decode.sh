#!/usr/bin/env bash
# Invert a data directory's audio with a model, and score the tracks against its EMA.
# Writes DIR/tracks.scp and DIR/scores.tsv.
#
# Usage: steps/decode.sh [options] MODEL DATA DIR
#   --label NAME=VALUE   a column of scores.tsv; may be repeated. By default, system and
#                        coefficients come from the model, and set is DATA's name
#   --use-text BOOL      give the model the transcripts in DATA/text (default: false)
#   --text FILE          give the model the transcripts in FILE instead
#   --realign BOOL       let an HMM system realign with its first track (default: true)
#   --speaker NAME       the speaker whose sensors to predict (default: each utterance's
#                        speaker, if the model was trained on them)
#   --score-config FILE  options of ema-score; may be repeated, and later files take precedence
#   --nj N               parallel jobs (default: 2)
#   --cmd CMD            job runner (default: run.sh)
#
# Example: steps/decode.sh models/hmm/DP.aai data/DP/test exp/hmm/DP/test
set -euo pipefail

label=()
use_text=false
text=
realign=true
speaker=
score_config=()
nj=2
cmd=run.sh
. "$(dirname "$0")/../utils/parse_options.sh"
[ $# -eq 3 ] || usage
model=$1 data=$2 dir=$3

for file in wav.scp utt2spk spk2utt ema.scp; do
  [ -f "$data/$file" ] || die "data directory $data has no $file"
done
if $use_text; then text=${text:-$data/text}; fi
if [ -n "$text" ]; then
  [ -s "$text" ] || die "the transcript file $text is missing or empty; omit --use-text and --text"
  # Every utterance gets a line, because aai-invert takes a file without its single input's key
  # to be that input's words.
  mkdir -p "$dir"
  awk 'NR == FNR { line[$1] = $0; next } NF { print ($1 in line) ? line[$1] : $1 }' \
    "$text" "$data/utt2spk" >"$dir/decode_text"
  text=$dir/decode_text
  untranscribed_count=$(awk 'NF == 1 { count++ } END { print count + 0 }' "$text")
  [ "$untranscribed_count" -eq 0 ] ||
    log_info "warning: $untranscribed_count utterances of $data have no text, so only their audio is used"
fi

rm -f "$dir/scores.tsv" "$dir/tracks.scp"
$cmd "$dir/log/model.log" model-info --get system --get coefficients --get speakers "$model" \
  '>' "$dir/model_fields.txt"
{ read -r system_name && read -r coefficient_count && read -r model_speakers; } <"$dir/model_fields.txt"
scp_files=()

# invert_data DATA NAME [SPEAKER]: write the tracks to $dir/NAME.<job>.
invert_data() {
  local split_dir=$1 job_count job options=("--realign=$realign")
  job_count=$(min "$nj" "$(grep -c '[^[:space:]]' "$1/utt2spk")")
  if [ "$job_count" -gt 1 ]; then
    data-split "$1" "$job_count" 2>"$dir/log/split.log" || die "$(cat "$dir/log/split.log")"
    split_dir=$1/split$job_count/JOB
  fi
  if [ -f "$1/segments" ]; then options+=(--segments "$split_dir/segments"); fi
  if [ -n "$text" ]; then options+=(--text "$text"); fi
  if [ -n "${3-}" ]; then options+=(--speaker "$3"); fi
  for ((job = 1; job <= job_count; job++)); do
    # aai-invert would add to the table of an earlier run.
    rm -rf "${dir:?}/$2.$job"
    scp_files+=("$dir/$2.$job/tracks.scp")
  done
  $cmd JOB=1:"$job_count" "$dir/log/$2.JOB.log" \
    aai-invert "${options[@]}" --format ark --out-dir "$dir/$2.JOB" "$model" "scp:$split_dir/wav.scp"
}

if [[ -n $speaker || $model_speakers != *" "* ]]; then
  invert_data "$data" tracks "$speaker"
else
  index=0
  while read -r -u 3 name _; do
    index=$((index + 1))
    $cmd "$dir/log/subset.log" data-subset --speaker "$name" "$data" "$dir/data.$index"
    [[ " $model_speakers " == *" $name "* ]] || name=
    invert_data "$dir/data.$index" "tracks.$index" "$name"
  done 3<"$data/spk2utt"
fi
LC_ALL=C sort -k1,1 "${scp_files[@]}" >"$dir/.tracks.scp"
mv "$dir/.tracks.scp" "$dir/tracks.scp"

# A later label replaces an earlier one of the same name.
labels=("system=$system_name" "set=$(basename "$data")" "coefficients=$coefficient_count")
if [ -n "$text" ]; then labels+=(alignment=forced); fi
labels+=(${label[@]+"${label[@]}"})
$cmd "$dir/log/score.log" ema-score ${score_config[@]+"${score_config[@]/#/--config=}"} \
  "${labels[@]/#/--label=}" "$data" "scp:$dir/tracks.scp" "$dir/scores.tsv"
