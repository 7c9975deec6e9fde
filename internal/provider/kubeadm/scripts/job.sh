# Starts the job $id if $steps is given and the host has never had it. Prints its state, its latest step, and the end
# of its output.
#
#   absent       not started                  busy        not started, because another job is at work
#   running      at work                      exited N    ended by itself
#   rebooting    has asked for a reboot       rebooted    and the host has a new boot id
#   interrupted  the host restarted under it  lost        its processes are gone, and it left no status
job=$state/jobs/$id
mask=$(umask)
umask 077
mkdir -p "$state/jobs"

# The job inherits the lock, and so do its children: it stays held for as long as any of them could be at work.
# One command both records the start and makes it, so no lost connection can come between the two.
start() {
	mkdir -p "$job"
	printf '%s\n' "$steps" >"$job/steps"
	: >"$job/output"
	exec 9>>"$state/lock"
	flock 9
	echo "$id" >"$state/current"
	setsid sh -c '
		job=$1
		echo "$2" >"$job/boot" && sync "$job/boot" "$job" || exit
		exec 8>&-
		umask "$3"
		cd /
		job=$job sh "$job/steps"
		echo $? >"$job/status.new" && mv "$job/status.new" "$job/status"
		flock -u 9
	' refit-job "$job" "$boot_id" "$mask" >>"$job/output" 2>&1 &
	exec 9>&-
}

# The lock is read before the status, which a job writes before it lets go.
state_of_job() {
	at_work=false
	if busy; then at_work=true; fi
	if [ ! -s "$job/boot" ]; then
		if $at_work; then echo busy; else echo absent; fi
	elif [ -e "$job/rebooting" ]; then
		if [ "$(cat "$job/boot")" = "$boot_id" ]; then echo rebooting; else echo rebooted; fi
	elif [ -s "$job/status" ]; then
		echo "exited $(cat "$job/status")"
	elif [ "$(cat "$job/boot")" != "$boot_id" ]; then
		echo interrupted
	elif $at_work && [ "$(cat "$state/current")" = "$id" ]; then
		echo running
	else
		echo lost
	fi
}

# The gate lets one connection at a time decide. A job that is starting keeps it until its start is on record.
enter() { exec 8>>"$state/gate" && flock 8; }
leave() { exec 8>&-; }

enter
now=$(state_of_job)
if [ "$now" = absent ] && [ -n "$steps" ]; then
	start
	now=running
fi
leave
case $now in running | busy)
	flock -s -w 5 "$state/lock" true || true
	enter
	now=$(state_of_job)
	leave
	;;
esac
if [ "$now" = absent ] && [ -n "$steps" ]; then now=busy; fi
echo "$now"

# A mirror's address may hold a password, and this goes into the history.
without_logins() { sed -E 's#://[^/ ]+@#://...@#g'; }
# Steps are refit's own lines and kubeadm's, and never those of a package manager or an install command.
phases='upgrade|preflight|control-plane|apiclient|certs|etcd|patches|upload-config|kubelet|bootstrap-token|addon'
printf '%s\n' "$(grep -asE "^(refit:|\[($phases)[a-z/-]*\]) " "$job/output" | tail -n 1 | without_logins)"
tail -n 20 "$job/output" 2>/dev/null | without_logins | tail -c 2000
