"""What the Python client and the command line add to each feature's time."""

import subprocess
import sys
import tempfile
from pathlib import Path

from locallogit.client import Client
from tests.benchmarks.peers import markdown_table
from tests.benchmarks.speed.timing import generated, pima, post, seconds, shown, size_of
from tests.support.server import fit, upload


def every_feature(server):
    """Each feature through plain HTTP, the client and the command line, whose time includes starting Python."""
    http, client = server.client, Client(server.url)

    def command(*arguments):
        program = Path(sys.executable).with_name("locallogit")
        subprocess.run([program, *arguments, "--url", server.url], stdout=subprocess.DEVNULL, check=True)

    def measure(frame, folder):
        frame.to_csv(file := Path(folder, "data.csv"), index=False)
        dataset, row = upload(http, file.read_bytes()), frame.drop(columns="y").iloc[0].to_dict()
        model, local, term = fit(http, dataset, "y ~ ."), fit(http, dataset, "y ~ .", kind="local"), frame.columns[0]
        features = {
            "Upload": (
                lambda: upload(http, file.read_bytes()),
                lambda: client.upload(file),
                lambda: command("upload", file),
            ),
            "Global fit": (
                lambda: fit(http, dataset, "y ~ ."),
                lambda: client.fit(dataset, "y ~ ."),
                lambda: command("fit", dataset, "y ~ ."),
            ),
            "Default local fit": (
                lambda: fit(http, dataset, "y ~ .", kind="local"),
                lambda: client.fit(dataset, "y ~ .", kind="local"),
                lambda: command("fit", dataset, "y ~ .", "--kind", "local"),
            ),
            "One local prediction": (
                lambda: http.post(f"/v1/models/{local}/predict", json={"rows": [row]}).raise_for_status(),
                lambda: client.predict(local, row),
                lambda: command("predict", local, *(f"{name}={value}" for name, value in row.items())),
            ),
            "Global predictions, CSV in and out": (
                lambda: post(http, f"/v1/models/{model}/predict", file.read_bytes(), accept="text/csv"),
                lambda: client.predict_bytes(model, file, "csv"),
                lambda: command("predict", model, file, "--csv"),
            ),
            "10-fold evaluation, global": (
                lambda: post(http, f"/v1/models/{model}/evaluate", b"{}"),
                lambda: client.evaluate(model),
                lambda: command("evaluate", model),
            ),
            "10-fold evaluation, local": (
                lambda: post(http, f"/v1/models/{local}/evaluate", b"{}"),
                lambda: client.evaluate(local),
                lambda: command("evaluate", local),
            ),
            "Local effect plot": (
                lambda: http.get(f"/v1/models/{local}/plots/effect.svg?vary={term}").raise_for_status(),
                lambda: client.plot(local, "effect", vary=term),
                lambda: command("plot", local, "effect", "--vary", term, "--output", Path(folder, "effect.svg")),
            ),
        }
        return [
            [name, size_of(frame), *(shown(seconds(work, 1 if "evaluation, local" in name else 3)) for work in ways)]
            for name, ways in features.items()
        ]

    with tempfile.TemporaryDirectory() as folder:
        rows = [row for frame in (pima(), generated(100_000, 2)) for row in measure(frame, folder)]
    return markdown_table(["Feature", "Rows × terms", "HTTP", "Client", "Command line"], rows)
