#!/usr/bin/env bash
# Installs this checkout on a node, into ~/ifckt-venv, with the encoders' weights. Arguments are further packages.
set -euo pipefail
cd "$(dirname "$0")/.."

if ! python3 -c 'import ensurepip' 2>/dev/null; then
    sudo apt-get -o DPkg::Lock::Timeout=600 update
    sudo apt-get -o DPkg::Lock::Timeout=600 install --yes python3-venv
fi
python3 -m venv ~/ifckt-venv
~/ifckt-venv/bin/pip install --quiet -c constraints.txt '.[all]' "$@"
~/ifckt-venv/bin/python -c "import timm; [timm.create_model(name, pretrained=True) for name in ('vit_small_patch14_reg4_dinov2.lvd142m', 'resnet18.a1_in1k')]" ||
    echo "The weights could not be downloaded. Set model.weights to a file on S3." >&2
~/ifckt-venv/bin/python -c "from huggingface_hub import snapshot_download; snapshot_download('facebook/detr-resnet-50', allow_patterns=['*.json', '*.safetensors'])" ||
    echo "The detector could not be downloaded. Copy it to every node, and set teacher.detector to its folder." >&2

# The launcher runs every command in an interactive shell, so this is where it finds ray.
line='export PATH="$HOME/ifckt-venv/bin:$PATH"'
grep -qsxF "$line" ~/.bashrc || echo "$line" >>~/.bashrc
