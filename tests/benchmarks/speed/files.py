"""Large files in and out."""

from contextlib import closing
from http.client import HTTPConnection

import numpy as np

from tests.benchmarks.peers import markdown_table
from tests.benchmarks.speed.timing import PARQUET, as_parquet, compared, generated, python_peer, seconds, store
from tests.support.server import fit

FORM = {"Content-Type": "multipart/form-data; boundary=f3a9c1d27be04856"}
AS_FORM = (
    b'--f3a9c1d27be04856\r\nContent-Disposition: form-data; name="file"; filename="data.csv"\r\n\r\n'
    b"%s\r\n--f3a9c1d27be04856--\r\n"
)


def sent(server, path, body, headers):
    """The seconds until the whole answer is read. By `http.client`, since httpx would add its own copies of both."""

    def send():
        with closing(HTTPConnection("127.0.0.1", server.port)) as connection:
            connection.request("POST", path, body, headers)
            response = connection.getresponse()
            assert response.read() and response.status < 300, response.status

    return seconds(send)


def mixed(frame):
    """As records often are: with full-precision numbers, integers, quoted text and gaps."""
    random, rows = np.random.default_rng(0), len(frame)
    return frame.assign(
        x1=random.normal(size=rows),
        x2=random.integers(18, 90, rows),
        x3=(20_000 * np.exp(frame.x3)).round().astype("Int64").mask(random.random(rows) < 0.1),
        x4=frame.x4.mask(random.random(rows) < 0.1),
        x5=random.choice(["female", "male"], rows),
        x6=random.choice(["Leeds", "Paris, Texas", "Zürich"], rows),
    )


def uploads_and_bulk_predictions(server):
    """1,000,000 rows of 10 terms, through HTTP."""
    client, frame = server.client, generated(1_000_000, 10, curved=False)
    path = f"/v1/models/{fit(client, store(client, frame), 'y ~ .')}/predict?format=parquet"
    predicted = sent(server, path, as_parquet(frame.drop(columns="y")), {"Accept": PARQUET})
    times = compared(predicted, python_peer("statsmodels_predictions", frame))
    rows = [["Global predictions, Parquet in and out", "statsmodels' `summary_frame`", *times]]
    for name, data in {"numbers": frame, "mixed columns": mixed(frame)}.items():
        text, theirs = data.to_csv(index=False).encode(), python_peer("read_csv", data)
        for way, body, headers in (("the body", text, {}), ("a form", AS_FORM % text, FORM)):
            ours = sent(server, "/v1/datasets", body, headers)
            rows.append([f"CSV of {name} as {way}, stored durably", "`pandas.read_csv`", *compared(ours, theirs)])
    return markdown_table(["Work", "Peer", "locallogit", "Peer's time", "Speed"], rows)
