say() { echo "$(date '+%F %T') job $SLURM_JOB_ID: $*" >&2; }

# Becomes the launcher.
launch() {
  local line
  cd "$submitted_in" 2>/dev/null || say "$submitted_in is gone, so set-up lines run in $PWD"
  for line in "${setup[@]}"; do
    eval "$line" || { say "this set-up line failed: $line" && exit 1; }
  done
  # Else the ranks of a job with --export=NONE would lose what was just set up.
  export SLURM_EXPORT_ENV=ALL
  exec "${launcher[@]}" "${heddle[@]}"
}
