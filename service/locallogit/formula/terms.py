"""The right side of a formula to its list of terms, in R's order.

A variable is a name or a call, and a term is a set of variables, held as the bits of an integer.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_

from locallogit.errors import Refusal, refuse_if_over
from locallogit.formula.syntax import Node, name_node

STEPS_PER_COLUMN = 2_000  # of expansion, for each column that a design may have


@dataclass(frozen=True)
class Terms:
    variables: list[Node]  # all that are mentioned, in order, those that were subtracted too
    terms: list[tuple[int, ...]]  # positions in `variables`
    offsets: list[Node]
    has_intercept: bool

    @property
    def used(self) -> list[Node]:
        positions = {position for term in self.terms for position in term}
        return [node for i, node in enumerate(self.variables) if i in positions or node in self.offsets]


def expand(predictors: Node, dot: Sequence[str], max_columns: int, *, is_stored: bool = False) -> Terms:
    """`dot` holds the columns that `.` stands for. A stored model's formula keeps the meaning that it had."""
    expansion = _Expansion(dot, max_columns)
    bit_sets = sorted(expansion.terms_of(predictors, added=True), key=int.bit_count)
    if expansion.idle_powers and not is_stored:
        node, power = expansion.idle_powers[0]
        why = f"because outside I() `{node.operators[0]}` crosses terms"
        detail = f"{node.label} gives no power, {why}. For a power, write I({power})."
        raise Refusal("invalid_formula", detail, hint=f"Write I({power}), or cross several terms as in (a + b)^2.")
    variables = expansion.variables
    offsets = [(1 << i, node) for i, node in enumerate(variables) if node.kind == "call" and node.value == "offset"]
    for bit, offset in offsets:
        if [term for term in bit_sets if term & bit] != [bit]:
            raise Refusal("invalid_formula", f"{offset.label} can only be added, as a term of its own.")
        bit_sets.remove(bit)
    refuse_if_wide(len(bit_sets) + expansion.has_intercept, max_columns)
    terms = [tuple(i for i in range(term.bit_length()) if term >> i & 1) for term in bit_sets]
    return Terms(variables, terms, [offset for _, offset in offsets], expansion.has_intercept)


def refuse_if_wide(columns: int, max_columns: int, cause: str = "The formula", column: str | None = None) -> None:
    what = f"{cause} needs {columns:,} columns or more in the design matrix"
    hint = "Use fewer terms, interactions or levels. Leave an identifier out with `. - id`."
    refuse_if_over(max_columns, columns, what, hint, column)


class _Expansion:
    def __init__(self, dot: Sequence[str], max_columns: int) -> None:
        self.variables: list[Node] = []
        self.has_intercept = True
        self.idle_powers: list[tuple[Node, str]] = []  # as age^2 and age * age, with the power that was meant
        self._bits: dict[str, int] = {}
        self._dot = [name_node(name) for name in dot]
        self._max_columns = max_columns
        self._steps_left = STEPS_PER_COLUMN * max(max_columns, 100)

    def terms_of(self, node: Node, added: bool) -> list[int]:
        match node.kind:
            case "name" | "call":
                return [self._bit(node)]
            case "dot":
                self._spend(10 * len(self._dot))
                return [self._bit(name) for name in self._dot]
            case "number" if float(node.value) in (0, 1):
                self.has_intercept = added == bool(float(node.value))
                return []
            case "group":
                return self.terms_of(node.children[0], added)
            case "prefix" if node.value == "+":
                return self.terms_of(node.children[0], added)
            case "prefix" if node.value == "-":
                self.terms_of(node.children[0], not added)
                return []
            case "chain" if node.operators == ("^",):
                return self._power(self.terms_of(node.children[0], added), node)
            case "chain" if set(node.operators) <= {"+", "-", "*", "/", ":", "%in%"}:
                if set(node.operators) <= {"*", ":"}:
                    uses = Counter(child.label for child in node.children if child.kind in ("name", "call"))
                    self.idle_powers += [(node, f"{label}^{count}") for label, count in uses.items() if count > 1]
                terms = dict.fromkeys(self.terms_of(node.children[0], added))
                for operator, child in zip(node.operators, node.children[1:], strict=True):
                    terms = self._combine(terms, operator, self.terms_of(child, added != (operator == "-")))
                return list(terms)
        hint = f"Write arithmetic and comparisons inside I(), as in I({node.label})."
        if node.kind == "text":
            hint = f"Put a column's name in backticks, not quotes: {name_node(node.value).label}."
        elif "|" in node.operators:
            hint = "There are no random effects. For repeated measures, name the subject's column in `cluster`."
        raise Refusal("invalid_formula", f"{node.label} is not a term.", hint=hint)

    def _combine(self, left: dict[int, None], operator: str, right: list[int]) -> dict[int, None]:
        """`left` is an ordered set, and is changed in place where that saves copying a long sum."""
        self._spend(len(right) if operator in "+-" else len(left) + len(right))
        if operator == "-":
            for term in right:
                left.pop(term, None)
            return left
        if operator == ":":
            return self._products(left, right)
        if operator == "%in%":
            return self._products(left, [reduce(or_, right, 0)])
        if operator == "/":
            right = list(self._products([reduce(or_, left, 0)], right))
        elif operator == "*":
            right = [*right, *self._products(left, right)]
        left.update(dict.fromkeys(right))
        return left

    def _power(self, base: list[int], node: Node) -> list[int]:
        exponent = node.children[1]
        if exponent.kind != "number" or not float(exponent.value).is_integer() or float(exponent.value) < 1:
            detail = f"The power in {node.label} must be a whole number, 1 or more."
            raise Refusal("invalid_formula", detail, hint=f"For arithmetic, write I({node.label}).")
        terms = base
        for _ in range(int(float(exponent.value)) - 1):
            previous, terms = terms, list(self._products(base, terms))
            if terms == previous:
                break
        has_dot = any(part.kind == "dot" for part in node.walk())  # nobody means a square by `.^2`
        if float(exponent.value) > 1 and set(terms) <= set(base) and not has_dot:
            self.idle_powers.append((node, node.label))
        return terms

    def _products(self, left: Iterable[int], right: list[int]) -> dict[int, None]:
        products: dict[int, None] = {}
        for term in left:
            self._spend(len(right) + 1)
            products.update(dict.fromkeys(term | other for other in right))
            if len(products) > 2 * self._max_columns:  # leaves room for terms that are subtracted later
                refuse_if_wide(len(products), self._max_columns)
        return products

    def _bit(self, node: Node) -> int:
        if node.label not in self._bits:
            self._bits[node.label] = 1 << len(self.variables)
            self.variables.append(node)
        return self._bits[node.label]

    def _spend(self, steps: int) -> None:
        self._steps_left -= steps
        if self._steps_left < 0:
            raise Refusal("limit_exceeded", "The formula takes too many steps to expand.", hint="Use fewer products.")
