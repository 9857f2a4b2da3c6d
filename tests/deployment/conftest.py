from tests.store.support import place, postgres  # noqa: F401
