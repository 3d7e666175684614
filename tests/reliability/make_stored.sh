#!/usr/bin/env bash
# Train a tiny model of each kind on simulated speech, and record its track for one sentence.
# Every later release must give the same tracks: add a directory, and never change one.
#
# Usage: tests/reliability/make_stored.sh DIR
# Example: tests/reliability/make_stored.sh tests/reliability/stored/format-2
set -euo pipefail

root=$(cd "$(dirname "$0")/../.." && pwd)
. "$root/utils/parse_options.sh"
[ $# -eq 1 ] || usage
mkdir "$1"
out=$(cd "$1" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
run_step() { "$root/steps/$1.sh" "${@:2}"; }

# Three channels and three cepstra keep the files small.
corpus-simulate --speakers 1 --train 12 --dev 2 --test 1 .
printf '%s\n' --num-ceps=3 >frontend.conf
for set in train dev; do
  feat-select 0,7-9 "scp:$set/ema.scp" "ark,scp:$set/few.ark,$set/ema.scp"
  sed -n 7,9p test/channels >"$set/channels"
  run_step make_feats --nj 1 --config frontend.conf "$set"
done
noise-generate noise

run_step train_hmm --nj 1 --states 6 --passes 1 train hmm
run_step train_hmm --nj 1 --use-text true --mono-passes 2 --passes 1 train triphones
run_step train_mr_hmm --nj 1 train hmm mr-hmm
run_step train_gvp --nj 1 --variance-order 1 train hmm gvp
run_step select_gvp_orders gvp gvp-bic

quick=(--epochs 3 --warmup-steps 2 --learning-rate 0.01)
small=("${quick[@]}" --hidden 8 --context 1)
nnet-train "${small[@]}" train dev "$out/dnn.aai"
nnet-train "${small[@]}" --system mdn-bn --output mixture --components 2 --bottleneck 3 \
  --delta-targets true --summary-columns 3 train dev "$out/mdn-bn.aai"
run_step make_bottleneck --nj 1 "$out/mdn-bn.aai" train .
run_step train_gvp --nj 1 --system mdn-bn-gvp --factors bottleneck.scp --factor-model "$out/mdn-bn.aai" \
  train hmm mdn-bn-gvp

nnet-se-train "${quick[@]}" --hidden 2 --context 0 --multi-task true train dev noise "$out/mt.se"
model-add-enhancer --name mt --enhancer "$out/mt.se" "$out/dnn.aai" "$out/mt+dnn.aai"
model-add-enhancer --name dsp-se "$out/dnn.aai" "$out/dsp-se+dnn.aai"

python3 - <<'PYTHON'
import torch, transformers
torch.manual_seed(0)
sizes = dict(d_model=8, encoder_layers=2, decoder_layers=0, encoder_ffn_dim=8, vocab_size=2)
sizes |= dict(encoder_attention_heads=2, decoder_attention_heads=2, max_target_positions=1)
tokens = dict.fromkeys(["pad_token_id", "bos_token_id", "eos_token_id", "decoder_start_token_id"], 0)
config = transformers.WhisperConfig(init_std=0.1, begin_suppress_tokens=None, **sizes, **tokens)
transformers.WhisperModel(config).half().save_pretrained("whisper")
sizes = dict(hidden_size=8, num_hidden_layers=2, num_attention_heads=2, intermediate_size=8)
config = transformers.Wav2Vec2BertConfig(**sizes)
transformers.Wav2Vec2BertModel(config).half().save_pretrained("conformer")
PYTHON
encoder=(--encoder whisper --layers "1,2" train dev)
head=("${quick[@]}" --epoch-steps 10 --crop-seconds 1 --width 8 --bottleneck 3 --dilations 1
  --lora-from 2 --lora-rank 1)
encoder-train "${head[@]}" "${encoder[@]}" "$out/encoder.aai"
encoder-train "${head[@]}" --encoder conformer --layers 1,2 train dev "$out/encoder-conformer.aai"
encoder-train --system probe --head linear "${encoder[@]}" "$out/probe.aai"
encoder-feats --model "$out/encoder.aai" train ark,scp:factors.ark,factors.scp
run_step train_gvp --nj 1 --system encoder-gvp --factors factors.scp --factor-model "$out/encoder.aai" \
  train hmm encoder-gvp
streaming-train "${quick[@]}" --epoch-steps 10 --batch-size 4 --crop-seconds 1 --width 8 \
  --hidden-units 8 --bottleneck 3 --dilations 1 train dev "$out/streaming.aai"

cp -R whisper conformer "$out/"
for name in hmm triphones mr-hmm gvp gvp-bic mdn-bn-gvp encoder-gvp; do
  cp "$name/final.aai" "$out/$name.aai"
done
cut -d ' ' -f 2- test/text >"$out/speech.txt"
python3 - "$out" test/wav/*.wav <<'PYTHON'
import sys, warnings
from pathlib import Path
import numpy, pyaai, soundfile


def invert(path, text):
    track = pyaai.load_model(path).invert(out / "speech.flac", text=text)
    deviations = [] if track.deviations is None else [track.deviations]
    return numpy.column_stack([track.times, track.values, *deviations])[::5].astype(numpy.float32)


warnings.simplefilter("ignore")
out, expected = Path(sys.argv[1]), {}
soundfile.write(out / "speech.flac", *soundfile.read(sys.argv[2], dtype="int16"))
for path in sorted(out.glob("*.aai")):
    text = (out / "speech.txt").read_text().strip() if path.stem == "triphones" else None
    expected[path.stem] = invert(path, text)
numpy.save(out / "triphones_without_text.npy", invert(out / "triphones.aai", None))
numpy.savez(out / "expected.npz", **expected)
PYTHON
