# Sourced by scripts that need a real server. At most one runs at a time.

# start_server ollama|llama.cpp SIZE: returns once it is ready, with its URL in $server_url.
start_server() {
  local port log
  port=$(python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')
  log=$(mktemp)
  set -m # a process group of its own, so that the server's children stop with it
  "$(dirname "${BASH_SOURCE[0]}")/serve" "$1" "$port" "$2" >"$log" 2>&1 </dev/null &
  server_pid=$!
  set +m
  server_url=http://127.0.0.1:$port/v1
  for _ in {1..1800}; do
    [[ $(curl -sf "$server_url/models") == *smol* ]] && return
    kill -0 "$server_pid" 2>/dev/null || break
    sleep 1
  done
  cat "$log" >&2
  echo "$1 did not start" >&2
  return 1
}

stop_server() {
  [[ -z ${server_pid:-} ]] || kill -- "-$server_pid" 2>/dev/null || true
  server_pid=
}

trap stop_server EXIT
