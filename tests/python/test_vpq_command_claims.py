"""A header that claims more than its file holds is refused before any memory is taken for it."""

import functools
import io
import os
import resource
import struct
import subprocess
import zlib
from pathlib import Path

import numpy as np
import pytest

from vpq_command_support import CPU, PROGRAM, in_an_empty_folder, vpq  # noqa: F401

CAP = functools.partial(resource.setrlimit, resource.RLIMIT_AS, (256 << 20, 256 << 20))
MOST_ROWS = 2**31 - 1


def npy(shape, fortran_order=False):
    file = io.BytesIO()
    header = {"descr": "<f4", "fortran_order": fortran_order, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)
    return file.getvalue()


def vpq_file(dim=16, n_centers=1, rows=0, codes_bytes=0, file_bytes=None):
    """Zeros with right checksums: one centre of 16 values, and no rows, whatever it claims."""
    shape = struct.pack("<6IQ32x", dim, 16, 4, n_centers, 0, 1, rows)
    sections = [(b"shape", 32, shape), (b"centers", 64, bytes(64)), (b"codebook", 64, bytes(64))]
    table = b"".join(
        struct.pack("<8sQQII", name, 192 + 64 * i, length, 0, zlib.crc32(data))
        for i, (name, length, data) in enumerate([*sections, (b"codes", codes_bytes, b"")])
    ) + bytes(32)
    magic = b"\x89VPQ\r\n\x1a\n"
    header = struct.pack("<8sIIQI", magic, 1, 4, file_bytes or 384, zlib.crc32(table))
    return header + struct.pack("<I", zlib.crc32(header)) + table + shape + bytes(128)


VECTORS = [
    *[
        (extension, header, message)
        for extension in ("fvecs", "bvecs", "ivecs")
        for header, message in [
            (struct.pack("<i", 2**31 - 1), "row 0 has 2147483647 values"),
            (struct.pack("<i", 65536), "row 0 is truncated"),
        ]
    ],
    *[
        (extension, struct.pack("<II", rows, dim), message)
        for extension in ("fbin", "u8bin", "i8bin", "ibin")
        for rows, dim, message in [
            (2**32 - 1, 65536, "claims 4294967295 rows of 65536 values, but the file is truncated"),
            (2**32 - 1, 2**32 - 1, "row 0 has 4294967295 values"),
        ]
    ],
    ("npy", npy((MOST_ROWS, 8)), "truncated at row 2"),
    ("npy", npy((2**62, 4), fortran_order=True), "truncated at row 16 of column 0"),
    ("npy", npy((2**40,)), f"row 0 has {2**40} values"),
    ("npy", b"\x93NUMPY\x02\0\xff\xff\xff\xff", "claims a header of 4294967295 bytes"),
    ("vec", b"2000000000 2\nword 1 2\n", "claims 2000000000 rows, but the file has 1"),
    ("vec", b"1 2000000000\nword 1 2\n", "more than 65536 values"),
]


@pytest.mark.parametrize(
    ("extension", "header", "message"), VECTORS, ids=[case[0] for case in VECTORS]
)
def test_vectors(extension, header, message):
    Path(f"x.{extension}").write_bytes(header + bytes(0 if extension == "vec" else 64))
    refused = vpq("build", f"x.{extension}", "-o", "x.vpq", *CPU, status=1, preexec_fn=CAP)
    assert message in refused.stderr


@pytest.mark.parametrize(
    ("claims", "message"),
    [
        ({"file_bytes": 2**40}, f"it has 384 bytes, but its header says {2**40}"),
        ({"rows": MOST_ROWS}, f'"codes" has 0 bytes, but should have {12 * MOST_ROWS}'),
        ({"rows": MOST_ROWS, "codes_bytes": 12 * MOST_ROWS}, "but there is room for 0"),
        ({"dim": 8192, "n_centers": 2**20}, f'"centers" has 64 bytes, but should have {2**35}'),
    ],
)
def test_a_vpq_file(claims, message):
    Path("x.vpq").write_bytes(vpq_file(**claims))
    assert message in vpq("info", "x.vpq", status=1, preexec_fn=CAP).stderr


def test_the_cap_admits_a_small_file_and_stops_a_large_one():
    Path("x.vpq").write_bytes(vpq_file())
    assert vpq("info", "x.vpq", preexec_fn=CAP).stdout.startswith("rows: 0\ndim: 16\n")
    rows = 2**25
    Path("x.vpq").write_bytes(
        vpq_file(rows=rows, codes_bytes=12 * rows, file_bytes=384 + 12 * rows)
    )
    os.truncate("x.vpq", 384 + 12 * rows)
    words = [PROGRAM, "vpq", "info", "x.vpq"]
    done = subprocess.run(words, capture_output=True, text=True, preexec_fn=CAP, check=False)
    assert done.returncode == 1
    assert "out of host memory" in done.stderr
