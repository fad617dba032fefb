cd "$submitted_in" 2>/dev/null || echo "warning: $submitted_in is gone, so set-up lines run in $PWD" >&2
for line in "${setup[@]}"; do
  eval "$line" || { echo "heddle: this set-up line failed: $line" >&2 && exit 1; }
done
# Else the ranks of a job with --export=NONE would lose what was just set up.
export SLURM_EXPORT_ENV=ALL
exec "${launcher[@]}" "${heddle[@]}"
