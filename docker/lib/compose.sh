# The launcher's commands in Docker mode. It must run on macOS's bash 3.2.
# shellcheck shell=bash disable=SC2154

compose() {
  docker compose --file "$docker_dir/compose.yaml" "$@" </dev/null
}

in_container() {
  [[ -n $(compose ps --quiet --status running) ]] || die "the cluster is not running. Run: $docker_dir/cluster up"
  compose exec -T cluster cluster "$@"
}

# Shows a command's output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) || { echo "$output" >&2 && return 1; }
}

# Picks out the lines that the Dockerfile's stages print. BuildKit puts a step and a time before each.
show_stages() {
  local line stage='^(#[0-9]+ [0-9.]+ )?((Installing Java|Downloading the jars).*)'
  while IFS= read -r line; do
    [[ ! $line =~ $stage ]] || echo "${BASH_REMATCH[2]}"
  done
}

build_image() {
  local log=$home/build.log
  mkdir -p "$home" && [[ -w $home ]] ||
    die "cannot write to $home. Set FLOODMARK_CLUSTER_HOME to a folder that you can write to."
  docker image inspect "$IMAGE" >/dev/null 2>&1 || echo "Building the cluster's image. The first time takes some minutes."
  BUILDKIT_PROGRESS=plain compose build 2>&1 | tee "$log" | show_stages || {
    cat "$log" >&2
    die "Docker could not build the image, as it says above. That log is also in $log"
  }
}

# Makes a file in a folder, and prints the user id that owns it in a container. Fails if the container
# does not see it, as when the engine runs in a virtual machine that has a folder of its own at that path.
owner_in_container() {
  local file status=0
  file=$(mktemp "$1/floodmark-probe.XXXXXX") || return
  docker run --rm --network none --mount "$(bind_mount "$(physical "$1")" /probe)" "$IMAGE" \
    stat -c %u "/probe/${file##*/}" || status=$?
  rm -f "$file"
  return $status
}

# Writes down what the commands in bin/ must know of the engine, also under cron's bare environment.
remember_engine() {
  local owner sees=home
  mkdir -p "$home/shared"
  owner=$(owner_in_container "$home/shared") ||
    die "Docker's containers cannot see $home. Set FLOODMARK_CLUSTER_HOME to a folder that the engine shares," \
      "such as one in your home folder. An engine on another machine cannot be used."
  # Docker Desktop shares macOS's /tmp, but refuses to mount many other folders.
  if [[ $(uname) == Linux ]] && owner_in_container /tmp >/dev/null 2>&1; then
    sees=all
  fi
  {
    echo "sees=$sees"
    # In rootless Docker, the user is root inside a container, and any other id is a stranger to their files.
    ((owner != 0 || EUID == 0)) || echo "rootless=yes"
    echo "docker=$(type -P docker)"
    echo "DOCKER_HOST=${DOCKER_HOST:-}"
    echo "DOCKER_CONTEXT=${DOCKER_CONTEXT:-}"
    echo "DOCKER_CONFIG=${DOCKER_CONFIG:-}"
  } >"$home/engine.$$"
  mv "$home/engine.$$" "$home/engine"
  remember_mode docker
}

run_in_docker() {
  engine_answers || die "Docker with Compose does not answer. Start it, or set FLOODMARK_CLUSTER=native."
  # shellcheck source=container.sh
  source "$docker_dir/lib/container.sh"
  case $1 in
    up)
      build_image
      remember_engine
      echo "Starting HDFS, YARN and HBase"
      quietly compose up --no-build --detach ||
        die "Compose failed, as it says above. If a port is taken, stop what holds it."
      # The container's own launcher is at work too, and this one waits for it.
      in_container up | tail -n 1 || { compose logs --tail 40 && exit 1; }
      ;;
    fetch)
      build_image
      remember_engine
      ;;
    down) compose down ;;
    streaming-jar) docker run --rm "$IMAGE" cluster streaming-jar ;;
    serve) die "serve is for the container. Run: $docker_dir/cluster up" ;;
    *) in_container "$@" ;;
  esac
}
