"""Runs the code blocks of the README and the docs. docs/development.md gives the rules."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import rafter

ROOT = Path(__file__).resolve().parents[2]
PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in ROOT.glob("docs/*.md"))]
# Any other missing module is a fault of the page.
OPTIONAL = "torch|cupy|mrinufft|dask|distributed|faiss|finufft|sklearn|matplotlib|ml_dtypes"
NOT_CODE = ("text", "diff")
BLOCK = re.compile(
    r"^(?: *<!-- (?P<mark>not run: .+|needs a GPU) -->\s*\n)?"
    r"(?P<indent> *)```(?P<language>.*)\n(?P<code>(?s:.*?))^ *```$",
    re.MULTILINE,
)
# As in a notebook, there is no main module for a spawned process to import again.
RUN_PYTHON = "exec(compile(open('.snippets').read(), {page!r}, 'exec'))"
C_START = """\
#include <rafter/rafter.h>
#include <stdio.h>
#include <stdlib.h>
#define ZEROS(dtype, ...) \\
    zeros(dtype, sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), (int64_t[]){__VA_ARGS__})
rafter_array zeros(rafter_dtype dtype, int64_t rank, const int64_t *shape) {
    rafter_array array = rafter_array_view(NULL, RAFTER_CPU, dtype, rank, shape);
    array.data = calloc(shape[0] * array.strides[0], rafter_dtype_size(dtype));
    return array;
}
int main(void) {
    rafter_queue *queue = NULL;
    if (rafter_queue_create(RAFTER_CPU, NULL, &queue)) return 1;
#line 1
"""


def programs(text, has_gpu):
    """Each language's blocks as one program, in which a line has its number in the page."""
    found = {}
    for block in BLOCK.finditer(text):
        mark, language = block["mark"], block["language"]
        if language in NOT_CODE or (mark and not (mark == "needs a GPU" and has_gpu)):
            continue
        lines = [line.removeprefix(block["indent"]) for line in block["code"].splitlines()]
        if language == "console":
            language, lines = "sh", [line[2:] if line.startswith("$ ") else "" for line in lines]
        before = text.count("\n", 0, block.start("code"))
        assert language in ("python", "c", "sh"), f'line {before}: "{language}" cannot be run'
        program = found.setdefault(language, [])
        program += [""] * (before - len(program)) + lines
    return {language: "\n".join(lines) + "\n" for language, lines in found.items()}


def run_page(page, folder, build):
    for target in (ROOT / "examples", ROOT / "bench"):
        (folder / target.name).symlink_to(target)
    (folder / "build").symlink_to(build)
    given_path = filter(None, [os.environ.get("PYTHONPATH")])
    environment = os.environ | {
        "PATH": os.pathsep.join([str(build), os.path.dirname(sys.executable), os.environ["PATH"]]),
        "PYTHONPATH": os.pathsep.join([os.path.dirname(rafter.__path__[0]), *given_path]),
    }

    def run(*words):
        done = subprocess.run(words, cwd=folder, env=environment, capture_output=True, text=True)
        if done.returncode and (
            absent := re.search(f"No module named '({OPTIONAL})'", done.stderr)
        ):
            pytest.skip(f"{page.name} needs {absent[1]}")
        assert done.returncode == 0, f"{page}:\n{done.stdout}{done.stderr}"
        return done

    found = programs(page.read_text(), len(rafter.devices()) > 1)
    for language, program in found.items():
        source = folder / ".snippets"
        source.write_text(C_START + program + "}\n" if language == "c" else program)
        if language == "python":
            run(sys.executable, "-c", RUN_PYTHON.format(page=str(page)))
        elif language == "sh":
            run("bash", "-exo", "pipefail", source)
        else:
            linking = f"-I{ROOT}/include", f"-L{build}", f"-Wl,-rpath,{build}", "-lrafter", "-lm"
            run("cc", "-std=c11", "-Wall", "-Werror", "-xc", source, *linking, "-o", ".program")
            complaints = run("./.program").stderr
            assert not complaints, f"{page}:\n{complaints}"


@pytest.mark.parametrize("page", [page for page in PAGES if "```" in (ROOT / page).read_text()])
def test_a_pages_code_runs(page, tmp_path, build):
    run_page(ROOT / page, tmp_path, build)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("```python\nx = 1\n```\n\n```python\nassert x == 2\n```", 'page.md", line 6'),
        ("<!--\n```python\nimport torchrex\n```\n-->", "No module named 'torchrex'"),
        ("- A list\n  ```sh\n  false | true\n  true\n  ```", r"\+ false"),
        ("```console\n$ rafter fly\noutput\n```", "no command called"),
        ("```c\nrafter_fly(queue);\n```", ":2:1: error"),
        ('```c\nif (rafter_addmm(queue, NULL))\n    fputs("refused", stderr);\n```', "refused"),
        ("```py\npass\n```", '"py" cannot be run'),
        ("<!-- not run: why -->\n```sh\nexit\n```\n```sh\nfalse\n```", r"\+ false"),
    ],
)
def test_a_broken_block_fails(text, message, tmp_path, build):
    (tmp_path / "page.md").write_text(text)
    with pytest.raises(AssertionError, match=message):
        run_page(tmp_path / "page.md", tmp_path, build)


def test_a_block_that_needs_a_gpu_runs_only_with_one():
    text = "<!-- needs a GPU -->\n```python\npass\n```\n"
    assert programs(text, has_gpu=False) == {}
    assert programs(text, has_gpu=True) == {"python": "\n\npass\n"}
