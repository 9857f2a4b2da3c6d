"""Run R in its own process, on frames that Python made."""

import hashlib
import json
import os
import subprocess
import tempfile
from pathlib import Path

import pandas as pd

HERE = Path(__file__).parent
SHARED_DATA = HERE.parents[2] / "shared" / "data"
CACHE = Path(os.environ.get("PEER_CACHE", HERE.parents[1] / "build" / "peer-cache"))


def run_r(script, frames, *, blas_threads=None, **arguments):
    """The script finds each frame as NAME.csv and the arguments as arguments.json, and prints JSON."""
    environment = os.environ | ({"OPENBLAS_NUM_THREADS": str(blas_threads)} if blas_threads else {})
    with tempfile.TemporaryDirectory() as folder:
        for name, frame in frames.items():
            frame.to_csv(Path(folder, f"{name}.csv"), index=False)
        Path(folder, "arguments.json").write_text(json.dumps(arguments))
        done = subprocess.run(
            ["Rscript", HERE / script], cwd=folder, env=environment, stdout=subprocess.PIPE, check=True
        )
    return json.loads(done.stdout)


def cached_r(script, frames, **arguments):
    """As `run_r`, but R runs only once for the same script, frames and arguments. Not for timings."""
    key = hashlib.sha256((HERE / script).read_bytes() + json.dumps(arguments).encode())
    for name, frame in frames.items():
        key.update(repr([name, *frame]).encode() + pd.util.hash_pandas_object(frame).to_numpy().tobytes())
    path = CACHE / f"{key.hexdigest()}.json"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(f".{os.getpid()}")
        unfinished.write_text(json.dumps(run_r(script, frames, blas_threads=1, **arguments)))
        unfinished.replace(path)
    return json.loads(path.read_text())


def markdown_table(header, rows):
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in [header, ["---"] * len(header), *rows])
