#!/usr/bin/env python3
"""Stands in for the worker, with no ttnn. The name that it is started under says what goes wrong, if anything.

A launch copies its first tensor to its last. On a mesh, of two chips, that is the last of the next chip that takes
part. Each request is logged beside the program.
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
    if "chips" in head:
        return launch_on_mesh(head, data)
    upload(head["tensors"], data)
    result = bytearray(tensors[head["tensors"][0]["key"]])
    if FAULT == "differs":
        result[2048 + 2 * 3] ^= 1
    elif FAULT == "fails_midway" and not any(result):
        tensors[head["tensors"][-1]["key"]] = b"\x40" * len(result)
        return send({"error": "a core has stopped"})
    tensors[head["tensors"][-1]["key"]] = bytes(result)
    log(f"launch {head['function']}")
    return send({})


def launch_on_mesh(head: dict[str, Any], data: bytes) -> None:
    chips = [chip["tensors"] for chip in head["chips"]]
    upload([tensor for chip in chips for tensor in chip], data)
    if len({chip[-1]["footprint"] for chip in chips}) > 1:
        return send({"error": "the results do not share an address"})
    for number, chip in enumerate(chips):
        result = bytearray(tensors[chips[number - 1][0]["key"]])
        if FAULT == "differs" and number == 1:
            result[2 * 3 + 1] ^= 0x40
        tensors[chip[-1]["key"]] = bytes(result)
    log(f"launch {head['function']} on {[chip['chip'] for chip in head['chips']]}")
    return send({})


def upload(described: list[dict[str, Any]], data: bytes) -> None:
    for tensor in described:
        if (size := tensor["upload"]) is not None:
            tensors[tensor["key"]], data = data[:size], data[size:]
            log("upload")


def main() -> None:
    log(f"process {os.getpid()}")
    if FAULT.startswith("lacks_"):
        return send({"lacks": FAULT.removeprefix("lacks_")})
    if FAULT == "babbles":
        print("this is no message of the protocol", flush=True)
    device = {"arch": "WORMHOLE_B0", "columns": 8, "rows": 7, "banks": 12}
    if (path := Path(sys.argv[3], "mesh.json")).exists():
        mesh = json.loads(path.read_text())
        log(f"mesh {mesh['rows']}x{mesh['columns']} {mesh['fabric']}")
        if (wanted := mesh["rows"] * mesh["columns"]) > 2:
            return send({"lacks": "chips", "wanted": wanted, "found": 2})
        device |= {"chips": 2, "planes": 1}
    send(device)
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
