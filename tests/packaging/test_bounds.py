"""pyproject.toml names all that the service imports, each with a lower bound. check_lowest.py tries those."""

import ast
import sys
from importlib.metadata import packages_distributions

from packaging.utils import canonicalize_name

from tests.packaging.environments import EXTRAS, ROOT, lower_bounds


def test_every_dependency_has_a_lower_bound():
    assert [name for name, bound in lower_bounds(*EXTRAS).items() if bound is None] == []


def test_the_service_imports_just_what_it_declares():
    nodes = [node for path in (ROOT / "service").rglob("*.py") for node in ast.walk(ast.parse(path.read_bytes()))]
    imported = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    imported += [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    modules = {name.partition(".")[0] for name in imported} - {*sys.stdlib_module_names, "locallogit", "_typeshed"}
    homes = packages_distributions()
    used = {canonicalize_name(homes[module][0]) for module in modules}
    assert used - {"pydantic-core"} == lower_bounds("postgres").keys()  # pydantic pins its core
