"""Jinja's sandbox, with limits on what a template may make and on how long it may take."""

import re
import time
from collections.abc import Callable, Generator, Iterator, MappingView, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import wraps
from inspect import isroutine
from itertools import permutations
from typing import Any

from jinja2 import StrictUndefined, nodes, pass_context
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment, SandboxedFormatter
from jinja2.utils import Namespace
from jinja2.visitor import NodeTransformer

MOST_CHARACTERS = 1_000_000
PER_CHARACTER_GIVEN = 50
STEP = 20
MOST_WIDTH = 10_000
MOST_SECONDS = 3
LIMITS = (
    f"Filling in one row may make {MOST_CHARACTERS:,} characters, plus {PER_CHARACTER_GIVEN} for each one in the "
    f"template and the cells, in {MOST_SECONDS} seconds. Each step of a loop or an expression counts as {STEP} "
    f"characters, and a width may be {MOST_WIDTH:,}."
)
# The filters, tests and methods of which a single call can pass the limits, by the way in which it does.
_WIDENING = {"center", "ljust", "rjust", "zfill", "expandtabs", "indent", "wordwrap", "tojson", "to_bytes", "round"}
_WIDENING |= {"batch", "slice"}
_MULTIPLYING = {"join", "translate", "trim", "strip", "lstrip", "rstrip"}
_QUADRATIC = {"wordwrap", "striptags", "sum", "encode", "decode", "rfind", "rindex", "rsplit", "rpartition"}
_PERCENT = {"%", "format", "odd", "even", "divisibleby"}
_PERCENT_FIELD = re.compile(r"[%)][-+ #]*([\d.*]*)")


class TooLarge(Exception):
    """The template passed one of the limits."""


@dataclass
class _Allowance:
    characters: int
    deadline: float


_allowance: ContextVar[_Allowance] = ContextVar("stepdial_template_allowance")


@contextmanager
def limited(given: int) -> Iterator[None]:
    """Templates render only inside this, and share its limits. `given` counts their characters and their values'."""
    # The thread's own processor time, so that a busy machine changes nothing.
    token = _allowance.set(_Allowance(MOST_CHARACTERS + PER_CHARACTER_GIVEN * given, time.thread_time() + MOST_SECONDS))
    try:
        yield
    finally:
        _allowance.reset(token)


class LimitedSandbox(ImmutableSandboxedEnvironment):
    """Counts every value that a template makes. Nothing is worked out ahead, while it compiles."""

    intercepted_binops = frozenset(("+", "*", "**", "%"))

    def __init__(self) -> None:
        super().__init__(undefined=StrictUndefined, keep_trailing_newline=True, optimized=False)
        # No prompt needs filler text or HTML links, and neither can be bounded.
        del self.globals["lipsum"], self.filters["urlize"]
        self.globals["namespace"] = _OpaqueNamespace
        self.filters = {name: _counting(name, each) for name, each in self.filters.items()} | {"_spend": _spender}
        self.tests = {name: _counting(name, each) for name, each in self.tests.items()}

    def counted(self, text: str) -> nodes.Template:
        """The parsed template, made to count its loops' steps and all that it writes or puts together."""
        tree = self.parse(text)
        for node in list(tree.find_all(nodes.Node)):
            if isinstance(node, nodes.Output | nodes.Concat):
                node.nodes = list(map(_spending, node.nodes))
            elif isinstance(node, nodes.List) or (isinstance(node, nodes.Tuple) and node.ctx == "load"):
                node.items = list(map(_spending, node.items))
            elif isinstance(node, nodes.Pair):
                node.value = _spending(node.value)
            elif isinstance(node, nodes.For):
                node.test = _spending(node.test or nodes.Const(True))
        tree = _FieldsAsItems().visit(tree)
        tree.set_lineno(1).set_environment(self)
        return tree

    def getitem(self, obj: Any, argument: Any) -> Any:
        """Filters that take an `attribute` come here for each item. A method is no field."""
        found = super().getitem(obj, _spend(argument))
        return self.undefined(obj=obj, name=argument) if isroutine(found) else found

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        _foresee(operator, left, right)
        return _spend(super().call_binop(context, operator, left, right))

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        named = {name: value for name, value in kwargs.items() if name not in ("_loop_vars", "_block_vars")}
        method = getattr(function, "__wrapped__", function)
        if isinstance(subject := getattr(method, "__self__", None), str | bytes | int):
            args = tuple(map(_whole, args)) if method.__name__ == "join" else args
            if method.__name__ in ("format", "format_map"):
                _CountingFormatter(self).vformat(str(subject), args, args[0] if "map" in method.__name__ else named)
            else:
                _foresee(method.__name__, subject, *args, *named.values())
        _spend([*args, *named.values()])
        return _spend(super().call(context, function, *args, **kwargs))


class _FieldsAsItems(NodeTransformer):
    """Reads `job.title` as `job["title"]` unless it is called. Jinja would first look for a Python method."""

    def visit_Getattr(self, node: nodes.Getattr) -> nodes.Node:
        return nodes.Getitem(self.visit(node.node), nodes.Const(node.attr), node.ctx)

    def visit_Call(self, call: nodes.Call) -> nodes.Node:
        method = call.node
        self.generic_visit(call)
        if isinstance(method, nodes.Getattr) and isinstance(call.node, nodes.Getitem):
            call.node = nodes.Getattr(call.node.node, method.attr, method.ctx)
        return call


class _OpaqueNamespace(Namespace):
    """Its contents can change after it was counted, so it does not print them."""

    def __repr__(self) -> str:
        return "<Namespace>"


class _CountingFormatter(SandboxedFormatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        _require(all(int(width) <= MOST_WIDTH for width in re.findall(r"\d+", format_spec)))
        return _spend(super().format_field(value, format_spec))


def _counting(name: str, function: Any) -> Callable[..., Any]:
    first = int(hasattr(function, "jinja_pass_arg"))

    @wraps(function)
    def counting(*args: Any, **kwargs: Any) -> Any:
        if name == "join":
            args = tuple(map(_whole, args))
        _foresee(name, *args[first:], *kwargs.values())
        result = function(*args, **kwargs)
        return map(_spend, result) if isinstance(result, Generator) else _spend(result)

    return counting


@pass_context
def _spender(context: Context, value: Any) -> Any:
    """Jinja leaves a filter that takes the context until the template runs."""
    return _spend(value)


def _spending(node: nodes.Node) -> nodes.Expr:
    return nodes.Filter(node, "_spend", [], [], None, None)


def _spend(value: Any) -> Any:
    """Take the value's size out of the allowance, and give the value back."""
    allowance, size = _allowance.get(), 0
    if isinstance(value, list | tuple | set | dict | MappingView):
        for item in value.items() if isinstance(value, dict) else value:  # type: ignore[union-attr]
            _spend(item)
    else:
        size = _size(value)
    allowance.characters -= STEP + size
    _require(allowance.characters >= 0 and time.thread_time() < allowance.deadline)
    return value


def _foresee(name: str, subject: Any, *arguments: Any) -> None:
    """Stop a call that would pass the limits before its result could be counted."""
    left = _allowance.get().characters
    # These are worst cases, which real calls stay far below.
    room = PER_CHARACTER_GIVEN * left
    if name == "**" and isinstance(subject, int) and isinstance(arguments[0], int):
        _require((subject.bit_length() - 1) * arguments[0] <= MOST_CHARACTERS)
    if name == "*":
        for items, times in permutations((subject, *arguments)):
            _require(not (isinstance(items, Sequence) and isinstance(times, int)) or len(items) * times <= left)
    if name in _QUADRATIC:
        _require(_size(subject) ** 2 <= 10_000 * left)
    if name in _WIDENING:
        width = max((abs(each) if isinstance(each, int) else _size(each) for each in arguments), default=0)
        _require(width <= MOST_WIDTH and _size(subject) * width <= room)
    if name in _MULTIPLYING:
        _require(_size(subject) * _size(arguments) <= room)
    if name == "replace":
        places = (
            sum(str(subject).count(str(each)) for each in arguments) if isinstance(subject, str) else _size(subject)
        )
        _require(places * _size(arguments) <= room)
    if name in _PERCENT and (name == "format" or isinstance(subject, str | bytes)):
        fields = _PERCENT_FIELD.findall(str(subject))
        # A star takes its width from the arguments.
        widths = str((fields, arguments) if "*" in "".join(fields) else fields)
        width = max(map(int, re.findall(r"\d+", widths)), default=0)
        _require(width <= MOST_WIDTH and len(fields) * (width + _size(arguments)) <= room)


def _whole(value: Any) -> Any:
    """A lazy sequence as a list, so that its size is known."""
    return list(value) if isinstance(value, Iterator | range) else value


def _size(value: Any) -> int:
    return len(value if isinstance(value, str | range) else repr(value))


def _require(is_within_limits: bool) -> None:
    if not is_within_limits:
        raise TooLarge
