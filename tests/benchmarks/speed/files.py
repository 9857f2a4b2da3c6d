"""Large files in and out."""

from io import BytesIO

from tests.benchmarks.peers import markdown_table
from tests.benchmarks.speed.timing import PARQUET, as_parquet, compared, generated, post, python_peer, seconds, store
from tests.support.server import fit, upload


def uploads_and_bulk_predictions(server):
    """1,000,000 rows of 10 terms, through HTTP."""
    client, frame = server.client, generated(1_000_000, 10, curved=False)
    text, queries = frame.to_csv(index=False).encode(), as_parquet(frame.drop(columns="y"))
    path = f"/v1/models/{fit(client, store(client, frame), 'y ~ .')}/predict?format=parquet"
    # Sent as files: given bytes, httpx copies all that remain after each write, which takes longer than the service.
    predicted = seconds(lambda: post(client, path, BytesIO(queries), accept=PARQUET))
    stored = seconds(lambda: upload(client, BytesIO(text)))
    rows = [
        ["CSV upload, stored durably", "`pandas.read_csv`", *compared(stored, python_peer("read_csv", frame))],
        [
            "Global predictions, Parquet in and out",
            "statsmodels' `summary_frame`",
            *compared(predicted, python_peer("statsmodels_predictions", frame)),
        ],
    ]
    return markdown_table(["Work", "Peer", "locallogit", "Peer's time", "Speed"], rows)
