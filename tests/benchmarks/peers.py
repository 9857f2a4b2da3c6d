"""Run R in its own process, on frames that Python made."""

import json
import subprocess
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
SHARED_DATA = HERE.parents[2] / "shared" / "data"


def run_r(script, frames, **arguments):
    """The script finds each frame as NAME.csv and the arguments as arguments.json, and prints JSON."""
    with tempfile.TemporaryDirectory() as folder:
        for name, frame in frames.items():
            frame.to_csv(Path(folder, f"{name}.csv"), index=False)
        Path(folder, "arguments.json").write_text(json.dumps(arguments))
        done = subprocess.run(["Rscript", HERE / script], cwd=folder, stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout)


def markdown_table(header, rows):
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in [header, ["---"] * len(header), *rows])
