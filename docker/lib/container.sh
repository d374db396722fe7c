# Runs hadoop, yarn or pig in a throwaway container on the cluster's network. `docker exec` would neither
# see the user's folders nor pass signals on. It must run on macOS's bash 3.2.
# shellcheck shell=bash disable=SC2154

readonly SCRATCH=/scratch

physical() {
  (CDPATH='' cd -- "$1" 2>/dev/null && pwd -P)
}

# Usage: bind_mount SOURCE TARGET  Docker reads this as CSV, so the quotes let a path hold any character.
bind_mount() {
  local quote='"'
  echo "type=bind,\"source=${1//$quote/$quote$quote}\",\"target=${2//$quote/$quote$quote}\""
}

# Sets $sees and $rootless, and finds the engine, from what the launcher wrote down. An engine named in the
# environment wins over the remembered one.
recall_engine() {
  local name value named=${DOCKER_HOST:-}${DOCKER_CONTEXT:-}
  [[ -f $home/engine ]] || die "the cluster is not set up for Docker in $home. Run: $docker_dir/cluster fetch"
  while IFS= read -r value; do
    name=${value%%=*} value=${value#*=}
    case $name in
      sees | rootless) printf -v "$name" %s "$value" ;;
      docker) PATH=$PATH:${value%/*} ;;
      DOCKER_HOST | DOCKER_CONTEXT) [[ -n $named || -z $value ]] || export "$name=$value" ;;
      # Another user's settings are not readable.
      DOCKER_CONFIG) [[ -n ${DOCKER_CONFIG:-} || ! -O $value ]] || export "$name=$value" ;;
    esac
  done <"$home/engine"
}

is_mounted() {
  local target
  for target in ${targets[@]+"${targets[@]}"}; do
    [[ $1/ != "$target"/* ]] || return 0
  done
  return 1
}

# Shows a folder to the container, both at the given path and at the one without symbolic links.
share() {
  local source target
  source=$(physical "$1") || return 0
  for target in "$source" "${1%/}"; do
    case $target in
      # These would hide the container's own programs and jars.
      / | /bin | /dev | /etc | /lib | /lib64 | /opt | /proc | /proc/* | /run | /sbin | /sys | /sys/* | /usr | /usr/bin | \
        /usr/lib | /usr/lib/* | /usr/sbin | /usr/share | /var | /var/lib | "$SYSTEM_HOME" | /opt/floodmark-cluster | \
        "$SCRATCH") ;;
      /*) is_mounted "$target" || { targets+=("$target") && options+=(--mount "$(bind_mount "$source" "$target")"); } ;;
    esac
  done
}

share_folders() {
  local targets=() folders folder here
  IFS=: read -ra folders <<<"${FLOODMARK_CLUSTER_MOUNTS:-}"
  folders+=(~ "$shared")
  # An engine in a virtual machine would mount that machine's own folders, and what is written there is lost.
  [[ $sees != all ]] || folders+=(/tmp "${TMPDIR:-/tmp}" "${docker_dir%/*}" "$PWD")
  for folder in "${folders[@]}"; do
    share "$folder"
  done
  here=$(pwd -P)
  if ! is_mounted "$here"; then
    echo "${0##*/}: the container does not see the current folder, $here. To use local files, work in your" \
      "home folder, or in one that Docker shares and FLOODMARK_CLUSTER_MOUNTS names." >&2
    here=/unshared
  fi
  # With a read-only root, a write to a folder that is not shared fails instead of vanishing.
  options+=(--workdir "$here" --read-only --volume "$SCRATCH")
}

act_as_user() {
  local ids=0:0 group passwd=${shared%/*}/passwd entry
  if [[ $rootless != yes ]]; then
    ids=$EUID:$(id -g)
    for group in $(id -G); do options+=(--group-add "$group"); done
  fi
  # Hadoop takes the user's name from the id, and refuses an id that has none.
  entry="$(id -un):x:$ids::$SCRATCH:/bin/bash"
  if [[ ! -f $passwd || $(<"$passwd") != "$entry" ]]; then
    echo "$entry" >"$passwd.$$"
    mv "$passwd.$$" "$passwd"
  fi
  options+=(--user "$ids" --mount "$(bind_mount "$(physical "${passwd%/*}")/passwd" /etc/passwd),readonly")
}

# `docker run` cannot pass SIGKILL on. So a watcher waits on a pipe that closes when this process ends,
# and then removes the container. `set -m` gives it a process group of its own, so that it survives a
# signal to ours. The pipe has a name, because opening such a pipe waits until the watcher is in place.
# It tries twice, because the engine may still have been creating the container.
remove_when_gone() {
  local pipe
  pipe=$(physical "$shared")/$1
  mkfifo "$pipe"
  (
    cd /
    trap '' HUP INT TERM
    set -m
    {
      read -r _ || true
      docker rm --force --volumes "$1" || true
      sleep 3
      docker rm --force --volumes "$1"
    } <"$pipe" &
  ) </dev/null >/dev/null 2>&1
  exec 9>"$pipe"
  rm "$pipe"
}

# Docker drains standard input whether or not the command reads it. That would swallow the rest of a
# `while read` loop's list, or of some pasted lines, so only a command that may read it gets it.
reads_input() {
  case "$* " in
    "hadoop fs "*" - "* | "hadoop fs "*"/dev/stdin "*) ;;
    "hadoop jar "*hadoop-streaming* | "pig "*".pig ") return 1 ;;
    "hadoop jar "*) ;;
    "pig "*) [[ ! "$* " =~ \ -(f|file|e|execute|version|help)\  ]] ;;
    *) return 1 ;;
  esac
}

# Usage: exec_in_container COMMAND ARGUMENT...
exec_in_container() {
  local sees='' rootless='' name=floodmark-$1-$$-$RANDOM$RANDOM options
  recall_engine
  docker image inspect "$IMAGE" >/dev/null || die "cannot find the image $IMAGE. Run: $docker_dir/cluster fetch"
  mkdir -p "$shared"
  options=(--rm --init --no-healthcheck --name "$name" --label floodmark-client)
  options+=(--env HOME --env HADOOP_USER_NAME --env HADOOP_CLASSPATH --env "FLOODMARK_CLUSTER_SCRATCH=$SCRATCH")
  options+=(--env "TMPDIR=$SCRATCH" --env "HADOOP_CLIENT_OPTS=-Djava.io.tmpdir=$SCRATCH ${HADOOP_CLIENT_OPTS:-}")
  if [[ $(docker container inspect --format '{{.State.Running}}' "$CONTAINER" 2>/dev/null) == true ]]; then
    options+=(--network "container:$CONTAINER")
  fi
  ! reads_input "$@" || options+=(--interactive)
  act_as_user
  share_folders
  remove_when_gone "$name"
  exec docker run "${options[@]}" "$IMAGE" "/opt/floodmark-cluster/bin/$1" "${@:2}"
}
