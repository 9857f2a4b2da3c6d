"""Formula text to a tree, with R's precedence. A formula is data: nothing here or later runs it as Python."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Literal

from locallogit.errors import Refusal, refuse_if_over
from locallogit.limits import Limits

if TYPE_CHECKING:
    from lark import Lark, Token, Tree, UnexpectedInput

# A run of operators of one rank is one flat node, so a sum of thousands of terms is no deeper than a sum of two.
GRAMMAR = r"""
    start: either "~" either
    condition: either
    ?either: both (OR both)*
    ?both: negation (AND negation)*
    ?negation: comparison | NOT negation -> prefix
    ?comparison: sum (COMPARE sum)?
    ?sum: product ((PLUS | MINUS) product)*
    ?product: special (TIMES special)*
    ?special: interaction (SPECIAL interaction)*
    ?interaction: signed (COLON signed)*
    ?signed: power | (PLUS | MINUS) signed -> prefix
    ?power: atom (POWER signed)?
    ?atom: NUMBER | NAME | QUOTED_NAME | TEXT | "(" either ")" -> group | NAME "(" _arguments? ")" -> call
    ?argument: either | NAME "=" either -> keyword
    _arguments: argument ("," argument)*

    OR: "|"
    AND: "&"
    NOT: "!"
    COMPARE: /[<>]=?|[=!]=/
    PLUS: "+"
    MINUS: "-"
    TIMES: /[*\/]/
    SPECIAL: /%(in|\/)?%/
    COLON: ":"
    POWER.2: /\^|\*\*/
    NUMBER.2: /([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?L?/
    NAME: /((splines|stats|base)::)?([^\W\d]|\.)[\w.]*/
    QUOTED_NAME: /`(\\.|[^`\\])+`/
    TEXT: /"(\\.|[^"\\])*"|'(\\.|[^'\\])*'/
    %ignore /\s+/
"""

MAX_HEIGHT = 200  # of the tree, whatever the nesting limit: this keeps every walk within Python's stack
UNSPACED = {":", "^", "/", "%%", "%/%"}
LITERALS = {"TRUE", "FALSE", "NULL", "Inf", "NaN", "NA"}
RESERVED = {"if", "else", "repeat", "while", "function", "for", "in", "next", "break", *LITERALS}
ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
TOO_SOON = "ends too soon"
EXAMPLE = "A formula looks like `diabetes ~ age + sex`. Put `backticks` around a name with spaces or punctuation."


@dataclass(frozen=True, slots=True)
class Node:
    kind: Literal["name", "dot", "number", "text", "group", "prefix", "chain", "call", "keyword"]
    label: str  # as R's deparse writes it
    value: str = ""  # a name, a literal, a function, a keyword or a prefix operator
    children: tuple["Node", ...] = ()
    operators: tuple[str, ...] = ()  # between the children of a chain, applied from the left

    def walk(self) -> Iterator["Node"]:
        pending = [self]
        while pending:
            yield (node := pending.pop())
            pending.extend(reversed(node.children))


@dataclass(frozen=True, slots=True)
class Formula:
    outcome: Node
    predictors: Node


def parse(text: str, limits: Limits | None = None) -> Formula:
    """`limits` is None only for a formula that has passed them before."""
    from lark import UnexpectedInput

    if limits:
        hint = "`.` stands for all other columns."
        refuse_if_over(limits.max_formula_length, len(text), f"The formula has {len(text):,} characters", hint)
    try:
        tree = _parser().parse(text, start="start")
    except UnexpectedInput as error:
        fault = _fault(text, error)
        detail = "The formula has no `~`." if fault == TOO_SOON and "~" not in text else f"The formula {fault}."
        raise Refusal("invalid_formula", detail, hint=EXAMPLE) from None
    deepest = limits.max_nesting if limits else MAX_HEIGHT
    return Formula(*(_node(side, deepest, 0, 0) for side in tree.children))


def parse_condition(text: str, limits: Limits | None = None) -> Node:
    """One expression, such as `age >= 40 & smoker`."""
    from lark import UnexpectedInput

    if limits:
        refuse_if_over(limits.max_formula_length, len(text), f"The condition has {len(text):,} characters")
    try:
        tree = _parser().parse(text, start="condition")
    except UnexpectedInput as error:
        raise Refusal("invalid_formula", f"The condition {_fault(text, error)}.") from None
    return _node(tree.children[0], limits.max_nesting if limits else MAX_HEIGHT, 0, 0)


def _fault(text: str, error: "UnexpectedInput") -> str:
    if getattr(getattr(error, "token", None), "type", None) == "$END":
        return TOO_SOON
    position = error.pos_in_stream or 0
    return f"cannot be read at character {position + 1}: {text[position : position + 20]!r}"


def name_node(name: str) -> Node:
    is_plain = re.fullmatch(r"([^\W\d_]|\.(?![0-9]|$))[\w.]*", name) and name not in RESERVED
    return Node("name", name if is_plain else _quote(name, "`"), name)


def format_number(number: float) -> str:
    """As R writes it: 15 significant digits, and scientific notation where that is shorter."""
    if not math.isfinite(number):
        return "NA" if math.isnan(number) else "Inf" if number > 0 else "-Inf"
    mantissa, exponent = f"{number + 0.0:.14e}".split("e")
    mantissa = mantissa.rstrip("0").rstrip(".")
    decimals = len(mantissa.partition(".")[2]) - int(exponent)
    return min(f"{number + 0.0:.{max(decimals, 0)}f}", f"{mantissa}e{exponent}", key=len)


@cache
def _parser() -> "Lark":
    from lark import Lark

    return Lark(GRAMMAR, parser="lalr", lexer="basic", start=["start", "condition"])


def _node(tree: "Tree[Token] | Token", deepest: int, nesting: int, height: int) -> Node:
    if nesting > deepest or height > MAX_HEIGHT:
        raise Refusal("limit_exceeded", f"The formula is nested too deeply: the limit is {deepest} levels.")
    if isinstance(tree, str):
        return _leaf(tree)
    nesting += tree.data in ("group", "call", "prefix", "power")
    if tree.data == "group":
        inner = _node(tree.children[0], deepest, nesting, height + 1)
        return Node("group", f"({inner.label})", children=(inner,))
    if tree.data in ("prefix", "keyword", "call"):
        height += 3 if tree.data == "call" else 1  # compiling a call takes more of the stack
        children = tuple(_node(child, deepest, nesting, height) for child in tree.children[1:])
        word, inside = str(tree.children[0]), ", ".join(child.label for child in children)
        if tree.data == "call":
            return Node("call", f"{word}({inside})", word.rpartition("::")[2], children)
        if tree.data == "keyword":
            return Node("keyword", f"{word} = {inside}", word, children)
        return Node("prefix", word + inside, word, children)
    children = tuple(_node(child, deepest, nesting, height + 1) for child in tree.children[::2])
    operators = tuple("^" if word == "**" else str(word) for word in tree.children[1::2])
    label = children[0].label + "".join(
        (operator if operator in UNSPACED else f" {operator} ") + child.label
        for operator, child in zip(operators, children[1:], strict=True)
    )
    return Node("chain", label, children=children, operators=operators)


def _leaf(token: "Token") -> Node:
    text = str(token)
    if token.type == "NUMBER":
        digits = text.removesuffix("L")
        return Node("number", format_number(float(digits)), digits)
    if token.type == "NAME":
        return Node("dot", ".") if text == "." else Node("name", text, text) if text in LITERALS else name_node(text)
    content = re.sub(r"\\(.)", lambda escape: ESCAPES.get(escape[1], escape[1]), text[1:-1])
    return Node("text", _quote(content, '"'), content) if token.type == "TEXT" else name_node(content)


def _quote(text: str, mark: str) -> str:
    escaped = {ord(character): f"\\{letter}" for letter, character in ESCAPES.items()}
    return mark + text.translate(escaped | {ord("\\"): "\\\\", ord(mark): "\\" + mark}) + mark
