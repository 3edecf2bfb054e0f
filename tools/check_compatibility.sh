#!/usr/bin/env bash
# Installs the wheel beside transformers, datasets and datatrove, and runs the demo and some tests in that environment.
# datatrove's fastText wheel installs the same files as ours, so both orders of installation are checked.
set -euo pipefail
python_version=$1
uv=${UV:-uv}
repository=$(cd "$(dirname "$0")/.." && pwd)
directory=$(mktemp -d)
trap 'rm -rf "$directory"' EXIT

"$uv" build -q --wheel --python "$python_version" --out-dir "$directory" "$repository"
wheel=$(echo "$directory"/*.whl)
if python3 -m zipfile --list "$wheel" | tail -n +2 | grep -v '^vernacorpus'; then
    echo "The wheel installs the files above, whose names do not start with vernacorpus."
    exit 1
fi

# A user's own modules must not shadow ours.
cd "$directory"
mkdir crawler
echo 'raise ImportError("the user'\''s crawler package was imported")' >crawler/__init__.py
echo 'raise ImportError("the user'\''s curation module was imported")' >curation.py

our_packages=("${wheel}[tokenizers]" pytest)
user_packages=('transformers>=4.50' datasets 'datatrove[io,processing]')
for order in ours-first ours-last; do
    "$uv" venv -q --clear --python "$python_version" environment
    install=("$uv" pip install -q --python environment/bin/python)
    if [ "$order" = ours-first ]; then
        "${install[@]}" "${our_packages[@]}"
        "${install[@]}" "${user_packages[@]}"
    else
        "${install[@]}" "${user_packages[@]}"
        "${install[@]}" "${our_packages[@]}"
    fi
    "$uv" pip check -q --python environment/bin/python
    environment/bin/python -m vernacorpus demo --workspace "demo-$order" >/dev/null
    environment/bin/pytest -q -o pythonpath="$repository/tests" -k '(tokenizer or test_models) and not dask' \
        "$repository/tests/mix/test_export.py" "$repository/tests/language/test_models.py"
done
