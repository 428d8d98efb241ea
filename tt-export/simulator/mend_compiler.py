"""Mends the conda package's g++, which crashes: it has a read-only segment on the last page of a writable one.

usage: mend_compiler.py COMPILER_FOLDER
"""

import struct
import sys
from itertools import pairwise
from pathlib import Path

LOADED, WRITABLE, PAGE_BITS = 1, 2, 12


def mend(path: Path) -> None:
    image = bytearray(path.read_bytes())
    if image[:5] != b"\x7fELF\x02":
        return
    (table,) = struct.unpack_from("<Q", image, 0x20)
    size, count = struct.unpack_from("<HH", image, 0x36)
    headers = [table + index * size for index in range(count)]
    loads = [header for header in headers if struct.unpack_from("<I", image, header)[0] == LOADED]
    for first, second in pairwise(loads):
        _, flags, _, start, _, _, length = struct.unpack_from("<IIQQQQQ", image, first)
        _, next_flags, _, next_start = struct.unpack_from("<IIQQ", image, second)
        shares_page = (start + length - 1) >> PAGE_BITS == next_start >> PAGE_BITS
        if flags & WRITABLE and not next_flags & WRITABLE and shares_page:
            struct.pack_into("<I", image, second + 4, next_flags | WRITABLE)
            path.unlink()  # It is a hard link into the package cache.
            path.write_bytes(image)
            path.chmod(0o755)


if __name__ == "__main__":
    compiler = Path(sys.argv[1])
    for program in [*compiler.glob("bin/*"), *compiler.glob("libexec/gcc/*/*/*")]:
        if program.is_file():
            mend(program)
