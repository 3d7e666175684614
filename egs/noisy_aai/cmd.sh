# shellcheck shell=bash disable=SC2034
# The job runner, unless --cmd names another. run.sh, from utils/, uses this machine's cores.
# Anything with Kaldi's `JOB=1:N log command` interface will do, such as "queue.pl --mem 4G".
cmd=run.sh
