import dagster as dg
from sqlalchemy import Engine, event

from pipelines.launch import open_instance


def test_a_run_keeps_its_engines_and_leaves_dagster_as_it_was(store):
    used = []

    def note(connection):
        used.append(connection.engine)

    def engines_of_three_queries(instance):
        used.clear()
        for _ in range(3):
            instance.get_runs(), instance.get_asset_records([dg.AssetKey("objects")])
        return len(set(used))

    event.listen(Engine, "engine_connect", note)
    try:
        with open_instance(store.workspace) as instance:
            assert engines_of_three_queries(instance) == 2
        assert engines_of_three_queries(instance) >= 6
    finally:
        event.remove(Engine, "engine_connect", note)
