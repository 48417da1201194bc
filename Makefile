# The short way in. CMakeLists.txt is the build itself.

BUILD ?= build
CMAKE_FLAGS ?=
KERNELS ?=
WHEEL ?= dist/rafter_kernels-*.whl
PYTHON ?= $(shell [ -x .venv/bin/python ] && echo $(CURDIR)/.venv/bin/python || echo python3)

.PHONY: run test test-gpu sanitize-gpu wheel test-wheel-gpu lint clean
.PHONY: build setup compile compile-unless-moved
.NOTPARALLEL:

run: build
	$(BUILD)/rafter info
	$(BUILD)/rafter bench --quick
	PYTHONPATH=$(BUILD)/python $(PYTHON) scripts/run_examples.py $(BUILD)

test: build
	scripts/test.sh $(BUILD) $(PYTHON)

test-gpu: compile-unless-moved
	scripts/test.sh --gpu $(BUILD) $(PYTHON)

sanitize-gpu: compile-unless-moved
	scripts/sanitize-gpu.sh $(BUILD)

wheel:
	scripts/setup.sh --wheel
	scripts/build-wheel.sh dist $(KERNELS)

test-wheel-gpu:
	scripts/test-wheel.sh --gpu $(WHEEL) $(PYTHON)

lint: build
	scripts/setup.sh --lint
	scripts/lint.sh $(BUILD)

build: setup compile

setup:
	scripts/setup.sh

compile:
	cmake -S . -B $(BUILD) -G Ninja -DRAFTER_TESTS=ON -DRAFTER_PYTHON=ON \
	    -DPython_EXECUTABLE="$$(command -v $(PYTHON))" $(CMAKE_FLAGS)
	cmake --build $(BUILD)

# A build that was copied from another machine is tested as it is.
compile-unless-moved:
	@if [ -x $(BUILD)/rafter ] && \
	    ! grep -qsx 'CMAKE_HOME_DIRECTORY:INTERNAL=$(CURDIR)' $(BUILD)/CMakeCache.txt; \
	then echo "Using $(BUILD) as it was built elsewhere"; else $(MAKE) compile; fi

clean:
	rm -rf $(BUILD)
