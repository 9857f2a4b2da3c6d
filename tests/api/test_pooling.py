"""Predictions that wait for the short lane are answered together, and each must get what it would get alone."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from locallogit.api.pooling import Pool, Ticket
from locallogit.schemas.predictions import PredictOptions
from tests.local.support import draw, local, take
from tests.support.frames import table_of
from tests.support.server import answer


def test_a_pool_joins_only_requests_of_one_model_with_the_same_options():
    data, pool = draw(500), Pool()
    first, second = (local(data, "y ~ x", span=span) for span in (0.3, 0.6))

    def ticket(model, rows, **options):
        return Ticket(model, model.encoding.queries(table_of(take(data, rows))), PredictOptions(**options))

    too_many, left = ticket(first, slice(8)), ticket(first, [9])
    tickets = [
        ticket(first, [0]),
        ticket(second, [1]),
        ticket(first, [2], conf_level=0.5),
        too_many,
        ticket(first, [3, 4]),
    ]
    with ExitStack() as held:
        with pool.holding(left):
            pass
        for one in tickets:
            held.enter_context(pool.holding(one))
        pool.redeem(tickets[0])
    assert [one.predictions and len(one.predictions) for one in [*tickets, left]] == [1, None, None, None, 2, None]


@pytest.mark.parametrize("options", [{}, {"explain": True}, {"interval": "sandwich", "threshold": 0.2}], ids=str)
def test_a_crowd_changes_no_answer(client, options):
    path = "/v1/models/pima-local/predict"
    rows = [{"age": 18 + index, "bmi": None if index % 7 == 0 else 50 - index / 2} for index in range(64)]
    bodies = [{"rows": rows[index : index + 1 + index % 3], **options} for index in range(len(rows))]
    alone = [answer(client.post(path, json=body)) for body in bodies]
    with ThreadPoolExecutor(16) as callers:
        assert list(callers.map(lambda body: answer(client.post(path, json=body)), bodies)) == alone
