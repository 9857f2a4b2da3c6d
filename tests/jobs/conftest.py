from tests.store.support import open_store, place, postgres, store  # noqa: F401
