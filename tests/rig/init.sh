#!/bin/bash
# PID 1 of a box: `init.sh DIR UID VARIABLE=VALUE...`. Starts a journal and a user manager that see only DIR.
set -euo pipefail
dir=$1 uid=$2
shift 2
manager=/sys/fs/cgroup/user.slice/user-$uid.slice/user@$uid.service

for private in /run /home /root /var/log /var/lib/systemd; do mount -t tmpfs -o mode=755 none $private; done
mount -t tmpfs none /tmp
mount -t tmpfs none /sys/fs/cgroup # where that is cgroup2 already, the next mount would be refused
mount -t cgroup2 none /sys/fs/cgroup
mkdir -p /run/systemd/{system,journal} /var/log/journal /var/lib/systemd/linger /sys/fs/cgroup/init.scope "$manager"
install -d -m 700 -o "$uid" -g "$uid" "/run/user/$uid"
chown -R "$uid:$uid" "$manager"
touch /var/lib/systemd/linger/fleet
mount --bind "$dir/passwd" /etc/passwd
mount --bind "$dir/machine-id" /etc/machine-id
mount --bind "$dir/journal" /var/log/journal
touch /run/systemd/journal/flushed # the journal is persistent from the start
echo $$ >/sys/fs/cgroup/init.scope/cgroup.procs

mkdir /run/systemd/journald.conf.d
printf '[Journal]\nReadKMsg=no\nAudit=\n' >/run/systemd/journald.conf.d/box.conf
SYSTEMD_LOG_TARGET=null /lib/systemd/systemd-journald &
until [[ -S /run/systemd/journal/stdout ]]; do sleep 0.02; done
while :; do # as logind would, start another manager if this one is killed
  (
    echo $BASHPID >"$manager/cgroup.procs"
    exec setpriv --reuid "$uid" --regid "$uid" --clear-groups env -i "$@" SYSTEMD_LOG_TARGET=journal /lib/systemd/systemd --user
  ) 2>/dev/null &
  wait $! || true
  echo 1 >"$manager/cgroup.kill"
  until find "$manager" -mindepth 1 -depth -type d -delete 2>/dev/null; do sleep 0.05; done
  rm -rf "/run/user/$uid/systemd"
done
