#!/usr/bin/env bash
# Submit a study to Slurm: an array of participant jobs, then a group job that runs even if some of them failed.
# Usage: slurm.sh BIDS_DIR OUTPUT_DIR [options for both levels, except --participant-label]
set -euo pipefail

BIDSCLF=${BIDSCLF:-bidsclf}          # The command, such as "apptainer run --cleanenv --bind /study bidsclf.sif".
PEOPLE_PER_JOB=${PEOPLE_PER_JOB:-20} # A scan takes seconds, too little for a job of its own.

if [ $# -lt 2 ]; then
    echo "Usage: $0 BIDS_DIR OUTPUT_DIR [options]" >&2
    exit 64
fi
shopt -s nullglob
people=()
for folder in "$1"/sub-*/; do
    people+=("$(basename "$folder")")
done
if [ ${#people[@]} -eq 0 ]; then
    echo "$1 has no sub-* folder." >&2
    exit 66
fi

folders=$(printf '%q ' "$1" "$2")
shift 2
options=""
[ $# -eq 0 ] || options=$(printf '%q ' "$@")

# Each grant is also given as an option, since a container may not see Slurm's variables.
array=$(
    sbatch --parsable --job-name bidsclf-participant --output "bidsclf-participant-%A_%a.log" \
        --array "0-$(((${#people[@]} - 1) / PEOPLE_PER_JOB))" --cpus-per-task 2 --mem 8G --time 1:00:00 <<JOB
#!/usr/bin/env bash
people=($(printf '%q ' "${people[@]}"))
exec $BIDSCLF $folders participant --nprocs 2 --mem 8G $options \\
    --participant-label "\${people[@]:SLURM_ARRAY_TASK_ID * $PEOPLE_PER_JOB:$PEOPLE_PER_JOB}"
JOB
)

# afterany, not afterok: a failed scan ends its job with code 1, and the study then lists it as left out.
sbatch --job-name bidsclf-group --output "bidsclf-group-%j.log" --dependency "afterany:${array%%;*}" \
    --cpus-per-task 8 --mem 16G --time 4:00:00 <<JOB
#!/usr/bin/env bash
exec $BIDSCLF $folders group --nprocs 8 --mem 16G $options
JOB
