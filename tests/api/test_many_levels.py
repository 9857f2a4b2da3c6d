"""Half a million rows and 900 levels, from the upload to the model's file, on a server under a memory cap."""

import io
import sys

import numpy as np
import pandas as pd
import pytest

from tests.deployment.sizing import resident_bytes, with_levels
from tests.support.server import Server, answer, cap_memory, fit, upload

ROWS, LEVELS = 500_000, 900


@pytest.mark.skipif(sys.platform != "linux", reason="caps another process, and reads its memory in /proc")
def test_a_model_is_fitted_and_used_in_a_fraction_of_the_memory_of_its_design():
    content = with_levels(ROWS, LEVELS)
    with Server() as server:
        client, dataset = server.client, upload(server.client, content)
        cap_memory(server)
        before = resident_bytes(server.pid)
        path = f"/v1/models/{fit(client, dataset, 'y ~ age + zip')}"
        scored = client.post(f"{path}/predict", content=content, headers={"Accept": "text/csv"})
        tests = answer(client.get(f"{path}/tests"))["tests"]
        answer(client.get(f"{path}/residuals"))
        answer(client.post(f"{path}/evaluate", json={"in_sample": True}))
        answer(client.post(f"{path}/effects", json={"vary": ["zip"]}))
        risks = answer(client.post(f"{path}/contrasts", json={"set": {"age": [40, 60]}}))["risks"]
        answer(client.post("/v1/models/import", content=client.get(f"{path}/export").content), 201)
        assert resident_bytes(server.pid, "VmHWM") - before < 8 * ROWS * LEVELS / 5

    # At the maximum of the likelihood, each level's risks add up to its events.
    frame = pd.read_csv(io.BytesIO(content)).assign(risk=pd.read_csv(io.BytesIO(scored.content)).probability)
    totals = frame.groupby("zip")[["y", "risk"]].sum()
    np.testing.assert_allclose(totals.risk, totals.y, rtol=1e-6)
    assert [test["df"] for test in tests] == [1, LEVELS - 1] and risks[0]["probability"] < risks[1]["probability"]
