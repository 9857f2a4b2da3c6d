"""Writes formats/N.tar.xz: a model file of each sort in today's format, with the answers that each must always give.

Run it once for a new FORMAT_VERSION, as `python -m tests.shipping.make_fixture`. An earlier fixture never changes.
"""

import io
import json
import tarfile
import warnings
from pathlib import Path

from locallogit.client import Client, ServiceWarning
from locallogit.model_files.layout import FORMAT_VERSION
from tests.shipping.support import cohort, fit_all
from tests.support.server import Server

FOLDER = Path(__file__).with_name("formats")
KEPT = {"probability", "conf_low", "conf_high", "status", "flags"}


def main():
    warnings.simplefilter("ignore", ServiceWarning)
    rows = json.loads(cohort(12, seed=2).to_json(orient="records", date_format="iso", date_unit="s"))
    rows += [rows[0] | {"age": 140}, rows[1] | {"age": None}]
    with Server() as server, Client(server.url, "") as client:
        models, _ = fit_all(client, cohort(300), cohort(300, seed=1))
        contents = {f"{kind}.json": client.export_model(model, include_rows=True) for kind, model in models.items()}
        answers = {
            f"{kind}.json": [one.model_dump(include=KEPT) for one in client.predict(model, rows).predictions]
            for kind, model in models.items()
        }
    contents["expected"] = json.dumps({"rows": rows, "answers": answers}).encode()
    FOLDER.mkdir(exist_ok=True)
    with tarfile.open(FOLDER / f"{FORMAT_VERSION}.tar.xz", "x:xz") as archive:
        for name, content in contents.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))


if __name__ == "__main__":
    main()
