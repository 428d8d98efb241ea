#!/usr/bin/env bash
# shellcheck disable=SC2034
# Where the scripts of this folder are, and where they install TT-Metalium.
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
root=${XDG_CACHE_HOME:-$HOME/.cache}/tt-kernel/metalium-0.81
