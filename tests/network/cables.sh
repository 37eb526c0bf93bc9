# shellcheck shell=bash
# Moves the script that sources it into a network namespace of its own, with a second one beside it.

if [[ -z ${HEDDLE_TEST_OWN_NAMESPACE-} ]]; then
  if ! command -v nsenter > /dev/null || ! unshare -rn ip link add name near type veth peer name far; then
    echo "Skipped: this machine does not let a test make network namespaces."
    exit 77
  fi
  # UCX finds its devices in /sys, which shows the namespace of whoever mounted it.
  if ! unshare -rnm mount -t sysfs sysfs /sys; then
    echo "Skipped: this machine does not let a test mount /sys."
    exit 77
  fi
  HEDDLE_TEST_OWN_NAMESPACE=1 exec unshare -rn "$0" "$@"
fi

folder=$(mktemp -d)
unshare -n sleep infinity &
holder=$!
# shellcheck disable=SC2046 # one word per job
trap 'kill $(jobs -p) 2> /dev/null; rm -rf "$folder"' EXIT
until [[ $(< "/proc/$holder/comm") == sleep ]]; do sleep 0.01; done

# Prefixes for a command: to run in the second namespace, and to see its own namespace's devices.
far_away=(nsenter -t "$holder" -n)
# shellcheck disable=SC2016,SC2034 # the inner shell expands it; for the script that sources this
with_own_sys=(unshare -m sh -c 'mount -t sysfs sysfs /sys && exec "$@"' sh)

# lay_cables NAME...: the first joins 10.0.1.1 here to 10.0.1.2 there, the second has 10.0.2.*, and so on.
lay_cables() {
  local link subnet=0
  for link; do
    subnet=$((subnet + 1))
    ip link add name "$link" type veth peer name "$link" netns "$holder"
    ip address add "10.0.$subnet.1/24" dev "$link"
    "${far_away[@]}" ip address add "10.0.$subnet.2/24" dev "$link"
  done
  for link in "$@" lo; do
    ip link set dev "$link" up
    "${far_away[@]}" ip link set dev "$link" up
  done
  for link; do
    until ip link show dev "$link" | grep -q 'state UP'; do sleep 0.01; done
    until "${far_away[@]}" ip link show dev "$link" | grep -q 'state UP'; do sleep 0.01; done
  done
}
