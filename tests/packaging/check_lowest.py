"""A telling part of the tests, on the lowest version of each dependency. Only .ci/run runs this."""

import subprocess

from packaging.version import Version

from tests.packaging.environments import PYPROJECT, ROOT, environment, lower_bounds, uv

TESTS = {
    "start": [
        "api/test_examples.py",
        "api/test_operations.py::test_several_workers_share_the_demo_and_add_up_their_metrics",
        "api/test_protocol.py",
        "store/test_settings.py",
    ],
    "readers": ["api/test_datasets.py", "tables/test_formats.py", "tables/test_typing.py", "tables/test_output.py"],
    "kinds": [
        "models/test_kinds.py",
        "reference/test_global_against_r.py",
        "local/test_against_r.py",
        "additive/test_curves.py",
        "shipping/test_scoring.py::test_each_library_gets_its_own_kind_of_frame_back",
    ],
    "plots": ["plots/test_plots.py"],
    "client": ["client/test_calls.py", "client/test_data.py", "client/test_proxies.py"],
    "command line": ["client/test_command_line.py"],
    "store": ["store/test_formats.py", "store/test_resources.py"],
}


def test_the_lowest_versions_work(tmp_path):
    extras = ("--extra=postgres", "--extra=test")
    programs = environment(tmp_path, "--resolution=lowest-direct", "--requirements=pyproject.toml", *extras)
    into = ("pip", "install", "--python", tmp_path)
    uv(*into, "--resolution=lowest-direct", *PYPROJECT["build-system"]["requires"])
    uv(*into, "--no-deps", "--no-build-isolation", "--compile-bytecode", ".")  # or each server would compile it

    # A bound that was yanked, or that another package pushes up, would go untried.
    installed = dict(line.partition("==")[::2] for line in uv("pip", "freeze", "--python", tmp_path).splitlines())
    bounds = lower_bounds("postgres")
    assert {name: Version(installed[name]) for name in bounds} == bounds

    files = [f"tests/{name}" for names in TESTS.values() for name in names]
    subprocess.run(
        [programs / "pytest", "--quiet", "--numprocesses=2", "--dist=loadfile", *files], cwd=ROOT, check=True
    )
