#!/usr/bin/env bash
# usage: boot_systemd.sh ORCH
# Process 1 of the guest of systemd.bats. It installs orch as the package does, and becomes systemd.
set -e
export PATH=/usr/sbin:/usr/bin:/sbin:/bin
here=$(dirname "$0") unit=$(dirname "$1")/cmd/package/orch.service units=/run/units
installed=$(sed -n 's/^ExecStart=\([^ ]*\).*/\1/p' "$unit")

for folder in /etc /var/lib "${installed%/*}"; do
  mkdir -p "/run/layers$folder"/{upper,work}
  mount -t overlay overlay -o "lowerdir=$folder,upperdir=/run/layers$folder/upper,workdir=/run/layers$folder/work" "$folder"
done
rm -rf /etc/orch.d /var/lib/orch
ln -sf "$1" "$installed"
install -D "$here/../../cmd/package/orch.hcl" /etc/orch.d/orch.hcl
cat >/etc/orch.d/test.hcl <<'END'
client {
  options = { "driver.allowlist" = "exec,raw_exec" }
}
plugin "raw_exec" {
  config { enabled = true }
}
END

# Of this machine's own units, only the journal's.
mkdir "$units"
cp "$unit" /lib/systemd/system/systemd-journald.{service,socket} "$units"
for target in sysinit basic; do echo '[Unit]' >"$units/$target.target"; done
cat >"$units/trial.service" <<END
[Unit]
Wants=systemd-journald.service
After=systemd-journald.service
SuccessAction=poweroff-immediate
FailureAction=poweroff-immediate
[Service]
ExecStart=/bin/bash $here/under_systemd.sh
StandardOutput=append:/dev/console
END
SYSTEMD_UNIT_PATH=$units SYSTEMD_GENERATOR_PATH=/run/none exec /lib/systemd/systemd --unit=trial.service
