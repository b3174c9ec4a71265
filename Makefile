# For a machine without ROS: each target sets up a venv with rclpy from PyPI.
PYTHON ?= python3
VENV ?= .venv
# The extras of pyproject.toml to install, and any more requirements to go with them.
EXTRAS ?= test,lint
PINS ?=
INSTALLED = $(VENV)/.installed-$(EXTRAS)

# The ROS wheels must not meet a sourced ROS install, or another venv's libraries.
unexport AMENT_PREFIX_PATH CMAKE_PREFIX_PATH COLCON_PREFIX_PATH LD_LIBRARY_PATH PYTHONPATH
unexport RMW_IMPLEMENTATION ROS_DISTRO _ROS_WHEELS_BOOTSTRAP_COMPLETE
export ROS_AUTOMATIC_DISCOVERY_RANGE = LOCALHOST

BUILD_INPUTS = pyproject.toml setup.py CMakeLists.txt package.xml \
	$(wildcard cmake/* vendor/*/*.* msg/* srv/* scripts/* launch/*.py config/*)

.PHONY: demo install test lint benchmark-tools clean

demo: $(INSTALLED)
	$(VENV)/bin/sdrn-memory demo

install: $(INSTALLED)

test: $(INSTALLED)
	$(VENV)/bin/python -m pytest

lint: $(INSTALLED)
	$(VENV)/bin/ruff check . scripts/*
	$(VENV)/bin/ruff format --check . scripts/*
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports --no-cache

benchmark-tools:
	$(MAKE) install EXTRAS=$(EXTRAS),benchmarks

clean:
	rm -rf $(VENV) build dist *.egg-info

$(INSTALLED): $(BUILD_INPUTS)
	@echo "Setting up $(VENV) and building the messages and kernels. This takes a few minutes, once."
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --editable '.[$(EXTRAS)]' $(PINS)
	$(VENV)/bin/python -m sdrn_memory.app.precompile
	touch $@
