#!/bin/sh
# Prepares a self-hosted Temporal for the fabric. Both steps are safe to repeat.
set -eu

schema() {
  temporal-sql-tool --db "$1" create-database
  temporal-sql-tool --db "$1" setup-schema --version 0.0
  temporal-sql-tool --db "$1" update-schema --schema-dir "/etc/temporal/schema/postgresql/v12/$2/versioned"
}

namespace() {
  temporal operator namespace describe --namespace "$TEMPORAL_NAMESPACE" >/dev/null 2>&1 ||
    temporal operator namespace create --namespace "$TEMPORAL_NAMESPACE" --retention 30d || return
  temporal operator search-attribute create --namespace "$TEMPORAL_NAMESPACE" \
    --name PhoneAgent --type Keyword --name PhoneOwner --type Keyword --name PhoneDevice --type Keyword
}

case "${1:-}" in
  schema)
    schema temporal temporal
    schema temporal_visibility visibility
    ;;
  namespace)
    # The server opens its port before it serves, and takes some seconds to learn of a new namespace.
    tries=0
    until namespace; do
      tries=$((tries + 1))
      [ "$tries" -lt 30 ]
      sleep 2
    done
    ;;
  *)
    echo "usage: $0 schema|namespace" >&2
    exit 2
    ;;
esac
