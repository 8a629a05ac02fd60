#!/usr/bin/env bash
# The whole loop over plain HTTP, with curl 7.76 or newer and jq. It reads ASKTELL_URL and ASKTELL_TOKEN.
set -euo pipefail

call() { # ROUTE [JSON]: a POST if there is a body
    local reply
    # The token goes through a pipe, since anybody can read a command line.
    reply=$(curl --silent --show-error --fail-with-body "${ASKTELL_URL:-http://127.0.0.1:8000}$1" \
        --header @<(printf '%s' "${ASKTELL_TOKEN:+Authorization: Bearer $ASKTELL_TOKEN}") \
        --header 'Content-Type: application/json' ${2:+--data-binary "$2"}) || {
        echo "$reply" >&2
        return 1
    }
    echo "$reply"
}

experiment() { # stands in for yours: it reads the params, and prints the yield
    jq '90 - pow(.temperature - 72; 2) / 70 - (if .solvent == "water" then 8 else 0 end)'
}

call /studies '{"name": "from-shell", "budget": 8,
  "parameters": [{"name": "temperature", "type": "float", "low": 20, "high": 120},
                 {"name": "solvent", "type": "categorical", "values": ["water", "ethanol"]}],
  "objectives": [{"name": "yield", "goal": "maximize"}]}' >/dev/null

while true; do
    asked=$(call /studies/from-shell/ask '{}')
    case $(jq --raw-output .status <<<"$asked") in
    done) break ;;
    wait) sleep "$(jq .retry_after <<<"$asked")" ;;
    ok)
        yield=$(jq '.trials[0].params' <<<"$asked" | experiment)
        call /studies/from-shell/tell "{\"trial\": $(jq '.trials[0].id' <<<"$asked"), \"value\": $yield}" >/dev/null
        ;;
    esac
done

call /studies/from-shell/best | jq --compact-output '.recommended[0].params'
