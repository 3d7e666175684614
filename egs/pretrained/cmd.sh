# shellcheck shell=bash disable=SC2034
# The job runners, unless --cmd or --train-cmd names others. See docs/clusters.md.
#   run.sh                             this machine's cores
#   "slurm.sh --mem 4G --time 4:00:00" a Slurm cluster
#   "queue.pl --mem 4G"                your site's runner from Kaldi, if it is on PATH
cmd=run.sh
# For training networks, such as "slurm.sh --num-threads 8 --mem 16G". Empty means the same.
train_cmd=
