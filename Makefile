PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder
export PATH := $(CURDIR)/$(BIN):$(CURDIR)/.tools/seaweedfs/bin:$(CURDIR)/.tools/mediamtx/bin:$(PATH)
export PATH := $(PATH):$(CURDIR)/.tools/mosquitto/bin:$(CURDIR)/.tools/mosquitto/sbin:$(CURDIR)/.tools/prometheus/bin

.PHONY: setup demo test test-long faults lint

# The only target that needs the network. Tests that want the weights or a server say so if it is missing.
setup: .venv/ready

.venv/ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt -e '.[dev]'
	-$(BIN)/python -c "import timm; [timm.create_model(name, pretrained=True) for name in ('vit_small_patch14_reg4_dinov2.lvd142m', 'resnet18.a1_in1k', 'mobilenetv4_conv_small.e2400_r224_in1k')]"
	-$(BIN)/python -c "from ifckt_ray.model.detector import detector_folder; detector_folder('facebook/detr-resnet-50')"
	if command -v micromamba && ! command -v weed; then \
		micromamba create --yes --quiet -p "$(CURDIR)/.tools/seaweedfs" -c conda-forge seaweedfs; fi
	if command -v micromamba && ! command -v mediamtx; then \
		micromamba create --yes --quiet -p "$(CURDIR)/.tools/mediamtx" -c conda-forge mediamtx=1.17; fi
	if command -v micromamba && ! command -v mosquitto; then \
		micromamba create --yes --quiet -p "$(CURDIR)/.tools/mosquitto" -c conda-forge mosquitto; fi
	if command -v micromamba && ! command -v prometheus; then \
		micromamba create --yes --quiet -p "$(CURDIR)/.tools/prometheus" -c conda-forge prometheus; fi
	touch $@

demo: setup
	$(BIN)/ifckt demo

test: setup
	$(PYTEST) -m "not long" $(ARGS)

test-long: setup
	$(PYTEST) -m long $(ARGS)

faults: setup
	$(BIN)/pytest tests/faults --fault-table $(ARGS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
