# Each start of this script is one try. $1 is the job that this one succeeds, if any.
predecessor=${1:-}
successor=
signalled=
launched=

# Either launcher passes SIGUSR1 on to the ranks, which then save.
pass_on() { [[ -z $signalled || -z $launched ]] || kill -USR1 "$launched" 2>/dev/null; }
trap 'signalled=yes; pass_on' TERM USR1

ask() { squeue --noheader --states=all --jobs="$1" --Format="$2" 2>/dev/null; }

# status STATE CAUSE [JOB]. The cause is put into JSON as it is.
status() {
  printf '{"state":"%s","cause":"%s","job":"%s"}\n' "$1" "$2" "${3:-$SLURM_JOB_ID}" >"$job/status.json" &&
    mv "$job/status.json" "$run/status.json"
}

# A string of the run's status, as it stands in the JSON.
recorded() {
  local pattern="\"$1\":"'"(([^"\]|\\.)*)"'
  [[ -f $run/status.json && $(<"$run/status.json") =~ $pattern ]] && printf %s "${BASH_REMATCH[1]}"
}

newest_step() {
  local path newest=0
  for path in "$run"/checkpoints/step-*; do
    [[ $path =~ /step-([1-9][0-9]*)$ ]] && ((BASH_REMATCH[1] > newest)) && newest=${BASH_REMATCH[1]}
  done
  echo "$newest"
}

# Each try notes the step that it starts from, so that one which dies with its node counts too.
stalled() { [[ -f $job/tries ]] && (($(tail -n "$tries" <"$job/tries" | grep -cx "$(newest_step)") == tries)); }

submit_successor() {
  successor=$(sbatch --parsable "${sbatch_options[@]}" --dependency="afterany:$SLURM_JOB_ID" "$job/job.sh" "$SLURM_JOB_ID")
  successor=${successor%%;*}
  [[ $successor ]] && echo "$successor" >>"$job/ids" && say "its successor is job $successor"
}

cancel_successor() {
  [[ -z $successor ]] || scancel "$successor"
  successor=
}

# end CODE MESSAGE: no try follows this one.
end() {
  cancel_successor
  say "$2"
  exit "$1"
}

give_up() {
  status failed "$2"
  end "$1" "giving up: $2"
}

end_if_run_is_over() {
  case $(recorded state):$(recorded cause) in
    done:*) end 0 "training is done" ;;
    diverged:*) end 1 "giving up: training has diverged" ;;
    "stopped:stop file") end 0 "stopped by the stop file" ;;
  esac
}

end_if_no_try_should_follow() {
  if [[ -e $run/STOP ]]; then
    rm -f "$run/STOP"
    status stopped "stop file"
    end 0 "stopped by the stop file"
  fi
  if stalled; then
    local cause="see the log"
    [[ $(recorded state) != failed ]] || cause=$(recorded cause)
    give_up 1 "$tries tries in a row saved no checkpoint: $cause"
  fi
}

# Sets `fate`: running, requeued by Slurm, evicted (time limit, pre-emption, a lost node) or cancelled.
# Slurm sends the same signal and shows the same state for the last three.
learn_fate() {
  local state reason restarts preempted
  read -r state reason restarts preempted < <(ask "$SLURM_JOB_ID" State,Reason,RestartCnt,PreemptTime)
  if [[ $state == RUNNING || -z $state$signalled ]]; then
    fate=running
  elif [[ $restarts_before && $restarts -gt $restarts_before ]]; then
    fate=requeued
  elif [[ $reason == TimeLimit || $reason == NodeDown || $preempted == [0-9]* ]]; then
    fate=evicted
  else
    fate=cancelled
  fi
}

# Sets `next` to the job that makes the next try, if one can be had.
queue_next_try() {
  next=$successor
  [[ -z $next ]] || return 0
  if [[ $fate == running ]]; then
    # Incomplete keeps a job that was cancelled a moment ago from coming back. scontrol succeeds even so.
    scontrol requeue Incomplete "$SLURM_JOB_ID" && next=$SLURM_JOB_ID
    learn_fate
  fi
  case $fate in
    requeued) next=$SLURM_JOB_ID ;;
    evicted) scontrol requeue "$SLURM_JOB_ID" && next=$SLURM_JOB_ID ;;
    cancelled) return ;;
  esac
  [[ $next ]] || { submit_successor && next=$successor; }
}

if [[ $predecessor && $(ask "$predecessor" State) == CANCELLED* ]]; then
  status stopped signal
  end 0 "job $predecessor was cancelled, and so is this one"
fi
[[ ! -f $job/tries ]] || end_if_run_is_over
end_if_no_try_should_follow
newest_step >>"$job/tries"
try=$(wc -l <"$job/tries")
say "try $try, from step $(newest_step), on $SLURM_JOB_NODELIST"

# Where Slurm will not requeue, the successor waits from the start, since this shell may die with its node.
read -r may_requeue restarts_before < <(ask "$SLURM_JOB_ID" Requeue,RestartCnt)
[[ $may_requeue != 0 ]] || submit_successor

# heddle saves and exits ahead of this time. Slurm before 23.02 does not set it.
deadline=$(SLURM_TIME_FORMAT=%s squeue --noheader --jobs="$SLURM_JOB_ID" --format=%e)
(
  [[ ! $deadline =~ ^[0-9]+$ ]] || export SLURM_JOB_END_TIME=$deadline
  # With this set, in a successor too, heddle waits for the lock of a node that has died.
  export SLURM_RESTART_COUNT=$((try - 1))
  launch
) &
launched=$!
pass_on
[[ $signalled ]] || wait "$launched"

# Slurm signals all processes of a job that it ends, the scontrol that requeues it included.
trap '' TERM USR1

# If Slurm is ending the job, it may kill this shell before the ranks have saved.
next=
learn_fate
case $fate in
  cancelled) cancel_successor ;;
  evicted | requeued) queue_next_try ;;
esac
if [[ $(recorded state) == running ]]; then
  [[ $fate != cancelled ]] || status stopped signal
  [[ -z $next ]] || status queued "" "$next"
fi
wait "$launched"
code=$?
[[ $fate != running || -z $signalled ]] || learn_fate

if ((code == 2)); then
  [[ $(recorded state) == failed ]] || status failed "bad input: see the log"
  end 2 "giving up: another try cannot mend bad input"
fi
end_if_run_is_over
# A launcher that is told to end may exit with 0 though its ranks did not.
[[ $code != 0 || $(recorded state) =~ running|stopped || $fate != running ]] || end 0 "training is done"
if [[ $fate != cancelled ]]; then
  end_if_no_try_should_follow
  [[ $next ]] || queue_next_try
fi
if [[ $fate == cancelled || ($successor && $(ask "$successor" State) == CANCELLED*) ]]; then
  status stopped signal
  end 0 "cancelled at step $(newest_step)"
fi
[[ $next ]] || give_up 1 "Slurm would neither requeue the job nor take a successor"
status queued "" "$next"
say "the launcher exited with $code; job $next goes on from step $(newest_step)"
exit "$code"
