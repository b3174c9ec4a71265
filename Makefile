# For a machine without ROS: each target sets up a venv with rclpy from PyPI.
PYTHON ?= python3
VENV ?= .venv

# The ROS wheels must not meet a sourced ROS install, or another venv's libraries.
unexport AMENT_PREFIX_PATH CMAKE_PREFIX_PATH COLCON_PREFIX_PATH LD_LIBRARY_PATH PYTHONPATH
unexport RMW_IMPLEMENTATION ROS_DISTRO _ROS_WHEELS_BOOTSTRAP_COMPLETE
export ROS_AUTOMATIC_DISCOVERY_RANGE = LOCALHOST

BUILD_INPUTS = pyproject.toml setup.py CMakeLists.txt package.xml \
	$(wildcard cmake/* msg/* srv/* scripts/* launch/*.py config/*)

.PHONY: demo test lint benchmark-tools clean

demo: $(VENV)/.installed
	$(VENV)/bin/sdrn-memory demo

test: $(VENV)/.installed
	$(VENV)/bin/python -m pytest

lint: $(VENV)/.installed
	$(VENV)/bin/ruff check . scripts/*
	$(VENV)/bin/ruff format --check . scripts/*
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports --no-cache

benchmark-tools: $(VENV)/.installed
	$(VENV)/bin/pip install --quiet --editable '.[benchmarks]'

clean:
	rm -rf $(VENV) build dist *.egg-info

$(VENV)/.installed: $(BUILD_INPUTS)
	@echo "Setting up $(VENV) and building the messages. This takes a few minutes, once."
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --editable '.[test,lint]'
	touch $@
