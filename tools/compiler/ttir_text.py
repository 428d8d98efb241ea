"""Reads well-formed TTIR for the NumPy evaluator. It shares nothing with the compiler's parser."""

import json
import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

TYPE = re.compile(r"tensor<((?:\d+x)*)(\w+)>")
NAME = re.compile(r"%[\w#]+")
STATEMENT = re.compile(
    r"""(?:(?P<results>%[\w:,%\s]+?)\s*=\s*)?
        (?:"ttir\.(?P<op>\w+)"|(?P<empty>ttir\.empty)|(?:func\.)?call\s*@(?P<callee>\w+))
        \s*\((?P<operands>[^)]*)\)(?P<attributes>(?:\s*<?\s*\{[^}]*\}\s*>?)*)
        \s*:\s*(?:\([^)]*\)\s*->\s*)?(?P<types>\([^)]*\)|tensor<\w+>)""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Type:
    shape: tuple[int, ...]
    element: str

    @property
    def is_float(self) -> bool:
        return "f" in self.element

    @property
    def bits(self) -> int:
        return int(self.element.lstrip("bfsui"))

    @property
    def dtype(self) -> np.dtype[Any]:
        """That of a `.npy` file. NumPy has no bf16, and tt-mlir computes f64 as f32."""
        if self.is_float:
            return np.dtype(np.float16 if self.element == "f16" else np.float32)
        return np.dtype(bool if self.bits == 1 else f"{'u' * self.element.startswith('u')}int{self.bits}")

    @property
    def bytes(self) -> int:
        return math.prod(self.shape) * max(self.bits // 8, 1)


@dataclass
class Operation:
    name: str
    operands: list[str]
    results: list[str]
    types: list[Type]
    attributes: dict[str, Any]


@dataclass
class Function:
    arguments: dict[str, Type]
    body: list[Operation]
    returned: list[str]


def types(text: str) -> list[Type]:
    return [Type(tuple(map(int, sides.split("x")[:-1])), element) for sides, element in TYPE.findall(text)]


def from_bytes(data: bytes, ty: Type) -> Array:
    if ty.element == "bf16":
        return (np.frombuffer(data, "<u2").astype(np.uint32) << 16).view(np.float32)
    return np.frombuffer(data, np.float64 if ty.element == "f64" else ty.dtype)


def number(text: str, ty: Type) -> Any:
    if text.startswith("0x"):
        return from_bytes(int(text, 16).to_bytes(ty.bits // 8, "little"), ty)[0].item()
    return json.loads(text) if text in ("true", "false") else float(text) if ty.is_float else int(text)


def dense(text: str, ty: Type) -> Array:
    if text.startswith('"'):
        values = from_bytes(bytes.fromhex(text[3:-1]), ty)
    else:
        values = np.array([number(item, ty) for item in re.findall(r"[\w.+-]+", text)])
    return np.broadcast_to(values[0], ty.shape) if values.size == 1 else values.reshape(ty.shape)


def attribute(text: str) -> Any:
    if match := re.fullmatch(r"dense<(.*)>\s*:\s*(tensor<\w+>)", text, re.DOTALL):
        return dense(match[1], types(match[2])[0])
    if text.startswith(("array", "[")):
        return [int(item) for item in re.findall(r"(?<!\w)-?\d+", text)]
    if text.startswith("#"):
        return text
    if text.startswith('"'):
        return text[1:-1]
    literal, _, element = (part.strip() for part in text.partition(":"))
    return number(literal, Type((), element or ("f64" if "." in literal else "i64")))


def attributes(text: str) -> dict[str, Any]:
    pair = r"([\w.]+)\s*=\s*((?:<[^<>]*>|\[[^\]]*\]|\"[^\"]*\"|[^,}<\[\"])+)"
    return {name: attribute(value.strip()) for name, value in re.findall(pair, text)}


def operation(match: re.Match[str]) -> Operation:
    results = []
    for name, count in re.findall(r"(%\w+)(?::(\d+))?", match["results"] or ""):
        results += [f"{name}#{index}" for index in range(int(count))] if count else [name]
    name = "@" + match["callee"] if match["callee"] else match["op"] or "empty"
    stated = types(match["types"])
    return Operation(name, NAME.findall(match["operands"]), results, stated, attributes(match["attributes"]))


def parse(text: str) -> dict[str, Function]:
    """Every function, by its name. In a body, a call is an operation whose name starts with `@`."""
    text = re.sub(r'("[^"\n]*")|//.*', lambda match: match[1] or "", text)
    functions = {}
    for part in text.split("func.func")[1:]:
        match = re.match(r"[\w\s]*@(\w+)(.*?)\breturn\b([^:}]*)", part, re.DOTALL)
        assert match, "a function has a name and a return"
        name, definition, returned = match.groups()
        arguments = {name: types(ty)[0] for name, ty in re.findall(r"(%\w+)\s*:\s*(tensor<\w+>)", definition)}
        body = [operation(statement) for statement in STATEMENT.finditer(definition)]
        assert len(body) == len(re.findall(r'"ttir\.|ttir\.empty\(|call\s*@', definition)), "an operation was missed"
        functions[name] = Function(arguments, body, NAME.findall(returned))
    return functions


def inlined(functions: dict[str, Function], name: str) -> Function:
    """A function whose calls are replaced by their bodies."""
    body: list[Operation] = []

    def expand(function: Function, arguments: list[str], prefix: str) -> list[str]:
        names = dict(zip(function.arguments, arguments, strict=True))
        for position, op in enumerate(function.body):
            operands = [names[operand] for operand in op.operands]
            if op.name.startswith("@"):
                results = expand(functions[op.name[1:]], operands, f"{prefix}{position}/")
            else:
                results = [prefix + result for result in op.results]
                body.append(Operation(op.name, operands, results, op.types, op.attributes))
            names.update(zip(op.results, results, strict=True))
        return [names[result] for result in function.returned]

    returned = expand(functions[name], list(functions[name].arguments), "")
    return Function(functions[name].arguments, body, returned)
