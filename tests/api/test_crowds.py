"""Predictions that wait for the short lane each get what they would get alone."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.server import answer


@pytest.mark.parametrize("options", [{}, {"explain": True}, {"interval": "sandwich", "threshold": 0.2}], ids=str)
def test_a_crowd_changes_no_answer(client, options):
    path = "/v1/models/pima-local/predict"
    rows = [{"age": 18 + index, "bmi": None if index % 7 == 0 else 50 - index / 2} for index in range(64)]
    bodies = [{"rows": rows[index : index + 1 + index % 3], **options} for index in range(len(rows))]
    alone = [answer(client.post(path, json=body)) for body in bodies]
    with ThreadPoolExecutor(16) as callers:
        assert list(callers.map(lambda body: answer(client.post(path, json=body)), bodies)) == alone
