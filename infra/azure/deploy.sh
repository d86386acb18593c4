#!/usr/bin/env bash
# Sends the package to the app with the Azure CLI, and waits until its functions exist.
# Terraform runs it with SUBSCRIPTION, GROUP, APP and PACKAGE set.
set -euo pipefail

command -v az >/dev/null || { echo "Deploying the package needs the Azure CLI (az), logged in." >&2; exit 1; }
app=(--subscription "$SUBSCRIPTION" --resource-group "$GROUP" --name "$APP")

# A new role assignment can take ten minutes to reach storage.
patiently() {
  for _ in {1..20}; do
    "$@" && return
    sleep 30
  done
  echo "Gave up on: $*. Apply again once the cause above is dealt with." >&2
  exit 1
}

# Not being logged in is not worth waiting for.
az functionapp show "${app[@]}" --output none
patiently az functionapp deployment source config-zip "${app[@]}" --src "$PACKAGE" --build-remote false --output none
patiently az functionapp function show "${app[@]}" --function-name event --output none
