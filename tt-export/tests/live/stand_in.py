#!/usr/bin/env python3
"""Stands in for the worker, with no ttnn. The name that it is started under says what goes wrong, if anything.

A launch copies its first tensor to its last. Each request is logged beside the program.
"""

import json
import os
import struct
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

PROGRAM = Path(sys.argv[0])
FAULT = PROGRAM.name
tensors: dict[int, bytes] = {}


def log(line: str) -> None:
    with (PROGRAM.parent / "log").open("a") as file:
        print(line, file=file)


def send(head: dict[str, Any], data: bytes = b"") -> None:
    text = json.dumps(head).encode()
    sys.stdout.buffer.write(struct.pack("<QQ", len(text), len(data)) + text + data)
    sys.stdout.flush()


def launch(head: dict[str, Any], data: bytes) -> None:
    if FAULT == "dies":
        print("the simulator has given up", file=sys.stderr, flush=True)
        os._exit(3)
    elif FAULT == "hangs":
        log(f"child {subprocess.Popen(['sleep', '600']).pid}")
        time.sleep(600)
    elif FAULT == "refuses_once" and not (PROGRAM.parent / "refused").exists():
        (PROGRAM.parent / "refused").touch()
        print("read.cpp:3: expected `;`", file=sys.stderr, flush=True)
        return send({"error": "the kernel does not compile"})
    for tensor in head["tensors"]:
        if (size := tensor["upload"]) is not None:
            tensors[tensor["key"]], data = data[:size], data[size:]
            log("upload")
    result = bytearray(tensors[head["tensors"][0]["key"]])
    if FAULT == "differs":
        result[2048 + 2 * 3] ^= 1
    tensors[head["tensors"][-1]["key"]] = bytes(result)
    log(f"launch {head['function']}")
    return send({})


def main() -> None:
    log(f"process {os.getpid()}")
    if FAULT.startswith("lacks_"):
        return send({"lacks": FAULT.removeprefix("lacks_")})
    if FAULT == "babbles":
        print("this is no message of the protocol", flush=True)
    send({"arch": "WORMHOLE_B0", "columns": 8, "rows": 7, "banks": 12})
    if FAULT == "never_reads":
        time.sleep(600)
    while lengths := sys.stdin.buffer.read(16):
        text, data = (sys.stdin.buffer.read(length) for length in struct.unpack("<QQ", lengths))
        head = json.loads(text)
        for key in head["free"]:
            tensors.pop(key, None)
            log("free")
        if head["request"] == "launch":
            launch(head, data)
        else:
            log("read")
            send({}, tensors[head["key"]][: head["len"]])
    return log("closed")


main()
