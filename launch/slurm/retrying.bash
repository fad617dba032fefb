# Each start of this script is one attempt. $1 is the job that this one succeeds, if any.
# $2 names a task of an array, since the last task's own id would stand for all of them.
predecessor=${1:-}
this_job=${2:-$SLURM_JOB_ID}
successor=
signalled=
launched=

# Either launcher passes SIGUSR1 on to the ranks, which then save.
forward_signal() { [[ -z $signalled || -z $launched ]] || kill -USR1 "$launched" 2>/dev/null; }
trap 'signalled=yes; forward_signal' TERM USR1

# A user's defaults for these commands may hide this job from them.
unset "${!SQUEUE_@}" "${!SCANCEL_@}"

# Runs one of Slurm's commands, for up to half an hour while its controller cannot be reached.
retry_slurm() {
  local said
  for _ in {1..180}; do
    { said=$("$@" 2>&1 >&3) && return; } 3>&1
    [[ ${said,,} =~ unable\ to\ contact|timed\ out|zero\ bytes ]] || break
    sleep 10
  done
  echo "$said" >&2
  return 1
}

job_fields() { retry_slurm squeue --noheader --states=all --jobs="$1" --Format="$2" 2>/dev/null; }

# status STATE CAUSE [JOB]. The cause is put into JSON as it is.
status() {
  printf '{"state":"%s","cause":"%s","job":"%s"}\n' "$1" "$2" "${3:-$this_job}" >"$job/status.json" &&
    mv "$job/status.json" "$run/status.json"
}

# A string of the run's status, as it stands in the JSON.
recorded() {
  local pattern="\"$1\":"'"(([^"\]|\\.)*)"'
  [[ -f $run/status.json && $(<"$run/status.json") =~ $pattern ]] && printf %s "${BASH_REMATCH[1]}"
}

# Why the latest attempt failed, as it may stand in JSON.
failure() {
  local line
  line=$(tac "$log" 2>/dev/null | sed -nE '/ job [0-9]+: attempt [0-9]+, from/q; s/^heddle: |.* job [0-9]+: (this set-up)/\1/p' | tail -n 1)
  if [[ $line ]]; then
    tr -d '[:cntrl:]' <<<"$line" | iconv -c -f UTF-8 -t UTF-8 | sed 's/["\]/\\&/g'
  elif [[ $(recorded state) == failed ]]; then
    recorded cause
  else
    echo "see slurm/log in the run"
  fi
}

newest_step() {
  local path newest=0
  for path in "$run"/checkpoints/step-*; do
    [[ $path =~ /step-([1-9][0-9]*)$ ]] && ((BASH_REMATCH[1] > newest)) && newest=${BASH_REMATCH[1]}
  done
  echo "$newest"
}

# Each attempt notes the step that it starts from, so that one which dies with its node counts too.
stalled() { [[ -f $job/tries ]] && (($(tail -n "$tries" <"$job/tries" | grep -cx "$(newest_step)") == tries)); }

submit_successor() {
  successor=$(retry_slurm sbatch --parsable "${sbatch_options[@]}" --dependency="afterany:$this_job" "$job/job.sh" "$this_job")
  successor=${successor%%;*}
  [[ $successor ]] && echo "$successor" >>"$job/ids" && say "its successor is job $successor"
}

cancel_successor() {
  [[ -z $successor ]] || retry_slurm scancel "$successor"
  successor=
}

# end CODE MESSAGE: no attempt follows this one.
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

end_if_no_attempt_should_follow() {
  if [[ -e $run/STOP ]]; then
    rm -f "$run/STOP"
    status stopped "stop file"
    end 0 "stopped by the stop file"
  fi
  if stalled; then give_up 1 "$tries attempts in a row saved no checkpoint: $(failure)"; fi
}

# What one rank alone refuses, or what this job has got past before, is more likely a node's fault.
end_if_input_is_bad() {
  local cause
  cause=$(failure)
  if [[ $cause =~ ^rank\ [0-9]+:\  || $(head -n 1 <"$job/tries") != "$(newest_step)" ]]; then return; fi
  status failed "bad input: $cause"
  end 2 "giving up: another attempt cannot mend bad input"
}

was_cancelled() { [[ $1 && $(job_fields "$1" State) == CANCELLED* ]]; }

# Sets `job_state`: running, requeued by Slurm, evicted (time limit, pre-emption, a lost node) or cancelled.
# Slurm sends the same signal and shows the same state for the last three.
read_job_state() {
  local state reason restarts preempted
  read -r state reason restarts preempted < <(job_fields "$this_job" State,Reason,RestartCnt,PreemptTime)
  if [[ $state == RUNNING || -z $state ]]; then
    job_state=running
  elif [[ $restarts_before && $restarts -gt $restarts_before ]]; then
    job_state=requeued
  elif [[ $reason == TimeLimit || $reason == NodeDown || $preempted == [0-9]* ]]; then
    job_state=evicted
  else
    job_state=cancelled
  fi
}

# Sets `next` to the job that makes the next attempt, if one can be had.
queue_next_attempt() {
  next=$successor
  [[ -z $next ]] || return 0
  if [[ $job_state == running ]]; then
    # Incomplete keeps a job that was cancelled a moment ago from coming back. scontrol succeeds even so.
    retry_slurm scontrol requeue Incomplete "$this_job" && next=$this_job
    read_job_state
  fi
  case $job_state in
    requeued) next=$this_job ;;
    evicted) retry_slurm scontrol requeue "$this_job" && next=$this_job ;;
    cancelled) return ;;
  esac
  [[ $next ]] || { submit_successor && next=$successor; }
}

if was_cancelled "$predecessor"; then
  status stopped signal
  end 0 "job $predecessor was cancelled, and so is this one"
fi
[[ ! -f $job/tries ]] || end_if_run_is_over
end_if_no_attempt_should_follow
newest_step >>"$job/tries"
attempt=$(wc -l <"$job/tries")
say "attempt $attempt, from step $(newest_step), on $SLURM_JOB_NODELIST"

# Where Slurm will not requeue, the successor waits from the start, since this shell may die with its node.
read -r may_requeue restarts_before < <(job_fields "$this_job" Requeue,RestartCnt)
[[ $may_requeue != 0 ]] || submit_successor

# heddle saves and exits ahead of this time. Slurm before 23.02 does not set it.
deadline=$(SLURM_TIME_FORMAT=%s retry_slurm squeue --noheader --jobs="$this_job" --format=%e)
(
  [[ ! $deadline =~ ^[0-9]+$ ]] || export SLURM_JOB_END_TIME=$deadline
  # With this set, in a successor too, heddle waits for the lock of a node that has died.
  export SLURM_RESTART_COUNT=$((attempt - 1))
  launch
) &
launched=$!
forward_signal
[[ $signalled ]] || wait "$launched" 2>/dev/null

# Slurm signals all processes of a job that it ends, the scontrol that requeues it included.
trap '' TERM USR1

# If Slurm is ending the job, it may kill this shell before the ranks have saved.
next=
read_job_state
case $job_state in
  cancelled) cancel_successor ;;
  evicted | requeued) queue_next_attempt ;;
esac
if [[ $(recorded state) == running ]]; then
  [[ $job_state != cancelled ]] || status stopped signal
  [[ -z $next ]] || status queued "" "$next"
fi
wait "$launched" 2>/dev/null
code=$?
if [[ $job_state == running && $signalled ]]; then read_job_state; fi

if ((code == 2)); then end_if_input_is_bad; fi
end_if_run_is_over
# A full disk may have had no room for the status.
if ((code == 0)) && [[ $run/model.h5 -nt $job/tries ]]; then end 0 "training is done"; fi
if [[ $job_state != cancelled ]]; then
  end_if_no_attempt_should_follow
  [[ $next ]] || queue_next_attempt
fi
if [[ $job_state == cancelled ]] || was_cancelled "$successor"; then
  status stopped signal
  end 0 "cancelled at step $(newest_step)"
fi
[[ $next ]] || give_up 1 "Slurm would neither requeue the job nor take a successor"
cause=
if ((code != 75)) && [[ $job_state == running ]]; then cause=$(failure); fi
status queued "$cause" "$next"
say "the launcher exited with $code; job $next goes on from step $(newest_step)"
exit "$code"
