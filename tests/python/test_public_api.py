"""The package's promises, which public_api.txt records. A line there may be added, never changed.

What is not there is private, whatever its name, and so are the dataclasses' constructors.
"""

import ast
import dataclasses
import importlib
import inspect
from pathlib import Path

import pytest

import rafter
from nufft_support import signature

RECORD = Path(__file__).with_name("public_api.txt").read_text().strip().split("\n\n")
SECTIONS = {lines[0].strip("[]"): lines[1:] for lines in map(str.splitlines, RECORD)}
NEEDS = {"rafter.dask": "dask.array", "rafter.mri": "mrinufft", "rafter.torch": "torch"}
SPECIAL_METHODS = ("__bool__", "__len__", "__str__")

each_module = pytest.mark.parametrize("name", [name for name in SECTIONS if name[:6] == "rafter"])


def load(name):
    pytest.importorskip(NEEDS.get(name, "numpy"))
    return importlib.import_module(name)


def members(kind):
    """Those that Rafter defines, and not another package's base class."""
    own = [base for base in kind.__mro__[::-1] if base.__module__.startswith("rafter")]
    names = {name for base in own for name in vars(base)}
    return sorted(name for name in names if name[0] != "_" or name in SPECIAL_METHODS)


def described(name, thing):
    if inspect.isclass(thing):
        if dataclasses.is_dataclass(thing):
            yield from (f"{name}.{field.name}" for field in dataclasses.fields(thing))
        else:
            yield f"{name}({signature(thing)})"
        for member in members(thing):
            yield from described(f"{name}.{member}", getattr(thing, member))
    elif callable(thing):
        yield f"{name}({signature(thing)})"
    else:
        yield name + ", which can be set" * bool(getattr(thing, "fset", None))


def surface(module):
    names = sorted([*module.__all__, *{"__version__"} & vars(module).keys()])
    return [line for name in names for line in described(name, getattr(module, name))]


@each_module
def test_a_module_has_the_names_and_signatures_on_record(name):
    assert surface(load(name)) == SECTIONS[name]


@each_module
def test_a_module_defines_nothing_else_that_looks_public(name):
    module = load(name)
    defined = set()
    for statement in ast.parse(inspect.getsource(module)).body:
        if isinstance(statement, ast.FunctionDef | ast.ClassDef):
            defined.add(statement.name)
        elif isinstance(statement, ast.Assign | ast.AnnAssign):
            names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
            defined |= {node.id for node in names if isinstance(node.ctx, ast.Store)}
    assert {name for name in defined if name[0] != "_"} <= set(module.__all__)


def test_every_other_module_is_private():
    package = Path(rafter.__path__[0])
    files = (
        file.relative_to(package) for depth in ("*", "*/*") for file in package.glob(f"{depth}.py")
    )
    names = {".".join(("rafter", *file.with_suffix("").parts)) for file in files}
    public = {name.removesuffix(".__init__") for name in names}
    assert {name for name in public if "._" not in name} == SECTIONS.keys() - {"torch.ops.rafter"}


def test_pytorchs_operators_have_the_schemas_on_record(torch):
    """The private ones too, since an exported program names them."""
    load("rafter.torch")
    schemas = map(str, torch._C._jit_get_all_schemas())
    found = sorted(one.removeprefix("rafter::") for one in schemas if one.startswith("rafter::"))
    assert found == SECTIONS["torch.ops.rafter"]
