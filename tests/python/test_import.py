import sys

IMPORT = """
import os, sys
import numpy

def state():
    with open("/proc/self/maps") as maps:
        files = {os.path.basename(line.split()[-1]) for line in maps if ".so" in line}
    libraries = {name.partition(".")[0] for name in files if name.startswith("lib")}
    packages = {name.partition(".")[0] for name in sys.modules} - sys.stdlib_module_names
    return libraries | packages | set(os.listdir("/proc/self/task"))

before = state()
import rafter
print(*sorted(state() - before))
"""


def test_importing_starts_no_thread_and_loads_no_other_library_or_package(run):
    assert run(sys.executable, "-c", IMPORT).stdout.split() == ["librafter", "rafter"]
