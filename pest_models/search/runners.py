"""Where trials run: in this process, or on a Dask cluster."""

from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

from pest_models.errors import PestflowError

Point = dict[str, Any]
Outcome = tuple[float, float | None]  # the loss halfway, and at the end unless the trial stopped halfway
Objective = Callable[
    [Point, float], Outcome
]  # it stops halfway if its loss is then above the second argument
Runner = Callable[[list[Point], float], Iterator[tuple[Point, Outcome]]]  # in the order they finish

SECONDS_TO_CONNECT = 15
SECONDS_FOR_A_WORKER = 300


@contextmanager
def open_runner(objective: Objective, cluster: str | None) -> Iterator[Runner]:
    if cluster is None:
        yield lambda points, bar: ((point, objective(point, bar)) for point in points)
        return
    try:
        from distributed import Client, KilledWorker, as_completed
    except ImportError as error:
        raise PestflowError("model.search.cluster needs Dask: install pestflow[dask]") from error
    try:
        client = Client(cluster, timeout=SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise PestflowError(f"model.search.cluster: no Dask scheduler answers at {cluster}") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=SECONDS_FOR_A_WORKER)
        except TimeoutError as error:
            raise PestflowError(f"model.search.cluster: {cluster} has no workers") from error
        shared = client.scatter(objective, broadcast=True, hash=False)

        def run(points: list[Point], bar: float) -> Iterator[tuple[Point, Outcome]]:
            futures = [client.submit(run_trial, shared, point, bar, pure=False) for point in points]
            try:
                yield from (future.result() for future in as_completed(futures, loop=client.loop))
            except (CancelledError, KilledWorker) as error:
                raise PestflowError(
                    f"model.search.cluster: {cluster} lost its workers. Run again to resume the search."
                ) from error

        yield run


def run_trial(objective: Objective, point: Point, bar: float) -> tuple[Point, Outcome]:
    return point, objective(point, bar)
