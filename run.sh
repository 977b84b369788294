#!/usr/bin/env bash
# ./run.sh          quantify a simulated mouse and print the report's path
# ./run.sh test     run the tests; further arguments go to pytest
# ./run.sh ARGS...  run `petif ARGS...`
# Each sets up .venv first. PYTHON names the interpreter to build it with.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
bin=$root/.venv/bin

extras=test
if nvidia-smi -L >/dev/null 2>&1; then extras=test,cuda12; fi
wanted="$root $extras $(cat "$root/requirements.txt" "$root/pyproject.toml" | cksum)"
if [[ $(cat "$root/.venv/installed" 2>/dev/null) != "$wanted" ]]; then
    python=${PYTHON:-python3}
    if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
        echo "run.sh: Python 3.11 or later is needed; name one with PYTHON=python3.12 ./run.sh" >&2
        exit 1
    fi
    echo "Setting up .venv; this happens once." >&2
    "$python" -m venv "$root/.venv"
    "$bin/python" -m pip install --quiet --requirement "$root/requirements.txt" --editable "$root[$extras]" >&2
    echo "$wanted" >"$root/.venv/installed"
fi

if [[ $# -eq 0 ]]; then
    mkdir -p "$root/out"
    demo=$(mktemp -d "$root/out/demo-XXXX")
    "$bin/petif" simulate --species=mouse --images --subjects=1 --out="$demo/simulated" >/dev/null
    exec "$bin/petif" quantify "$demo"/simulated/sub-*/pet/*_pet.nii.gz --species=mouse --glucose=8 \
        --blood="$demo/simulated/derivatives/truth/mouse-001_blood.tsv" --out="$demo/result"
elif [[ $1 == test ]]; then
    cd "$root"
    # Each of the two processes has a core, so BLAS threads would only spin.
    OPENBLAS_NUM_THREADS=1 exec "$bin/python" -m pytest --numprocesses=2 --dist=loadfile "${@:2}"
else
    exec "$bin/petif" "$@"
fi
