# In the clone: docker build -f cluster/Dockerfile -t MY-REGISTRY/ifckt-ray:0.2.0 .
# torch's wheels bring CUDA, so a node needs only NVIDIA's driver, 580 or later.
FROM python:3.11-slim-bookworm

# KubeRay's health checks call wget.
RUN apt-get update && apt-get install --yes --no-install-recommends wget && rm -rf /var/lib/apt/lists/*

COPY constraints.txt pyproject.toml LICENSE README.md /src/
COPY ifckt_ray /src/ifckt_ray
RUN pip install --no-cache-dir -c /src/constraints.txt '/src[all]'

RUN useradd --create-home --uid 1000 ray
USER 1000
WORKDIR /home/ray
RUN python -c "import timm; [timm.create_model(name, pretrained=True) for name in ('vit_small_patch14_reg4_dinov2.lvd142m', 'resnet18.a1_in1k')]"
RUN python -c "from huggingface_hub import snapshot_download; snapshot_download('facebook/detr-resnet-50', allow_patterns=['*.json', '*.safetensors'])"
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility LD_LIBRARY_PATH=/usr/local/nvidia/lib64
