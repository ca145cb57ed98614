#!/bin/sh
# Publishes a notification and prints its id. Needs curl 7.71 or later.
#
#   NOROSHI_URL=http://127.0.0.1:8080 NOROSHI_KEY=… NOROSHI_SECRET=… ./publish.sh
set -eu

reply=$(mktemp)
trap 'rm -f "$reply"' EXIT

# Every try has the same Idempotency-Key, so the server acts on only one of them. curl tries again after a
# network error, 408, 429 or 5xx, and heeds Retry-After. The secret goes by standard input, where `ps`
# cannot see it.
status=$(
    printf 'user = "%s:%s"\n' "${NOROSHI_KEY:?}" "${NOROSHI_SECRET:?}" |
        curl --config - --silent --show-error --max-time 10 --retry 5 --retry-all-errors \
            --output "$reply" --write-out '%{http_code}' \
            --header "Idempotency-Key: $(od -An -N16 -tx1 /dev/urandom | tr -d ' ')" \
            --header 'Content-Type: application/json' \
            --data '{"to": {"id": "alice"}, "title": "Build finished", "body": "Sent with curl"}' \
            "${NOROSHI_URL%/}/v1/notifications"
)

if [ "$status" != 202 ]; then
    echo "Noroshi answered $status: $(cat "$reply")" >&2
    exit 1
fi
cut -d '"' -f 4 "$reply" # {"id":"…"}
